"""The page of a simulated population."""

from pathlib import Path
from typing import Any

from lensval.reporting.page import embed
from lensval.reporting.population_figures import sample_figure


def context(folder: Path, summary: dict[str, Any]) -> dict[str, Any]:
    return {"sample_figure": embed(sample_figure(folder / "catalogue.csv"))}
