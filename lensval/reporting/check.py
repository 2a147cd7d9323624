"""The page of `lensval check`. Its template needs only the summary."""

from pathlib import Path
from typing import Any


def context(folder: Path, summary: dict[str, Any]) -> dict[str, Any]:
    return {"ran": [record for record in summary["checks"] if record["status"] != "unsupported"]}
