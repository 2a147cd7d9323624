"""The page of a run of the benchmarks."""

from pathlib import Path
from typing import Any


def context(folder: Path, summary: dict[str, Any]) -> dict[str, Any]:
    return {"machine": summary["machine"]}
