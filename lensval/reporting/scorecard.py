"""The page of `lensval scorecard`: codes side by side, by profile and check."""

from pathlib import Path
from typing import Any


def context(folder: Path, summary: dict[str, Any]) -> dict[str, Any]:
    """`profiles` maps each profile to its rows: one record for each code, where any code ran it."""
    profiles: dict[str, list[tuple[dict[str, Any], ...]]] = {}
    for row in zip(*(code["checks"] for code in summary["codes"]), strict=True):
        if any(record["status"] != "unsupported" for record in row):
            profiles.setdefault(row[0]["profile"], []).append(row)
    return {"profiles": profiles}
