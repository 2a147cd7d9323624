"""The page that goes with exported mocks."""

from pathlib import Path
from typing import Any


def context(folder: Path, summary: dict[str, Any]) -> dict[str, Any]:
    return {}
