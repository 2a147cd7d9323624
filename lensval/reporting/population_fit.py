"""The page of one population fit."""

from pathlib import Path
from typing import Any

from lensval.io.posterior import POSTERIOR, read_posterior
from lensval.reporting.population_figures import fit_figures


def context(folder: Path, summary: dict[str, Any]) -> dict[str, Any]:
    return fit_figures(folder, summary, {"hierarchical": read_posterior(folder / POSTERIOR)})
