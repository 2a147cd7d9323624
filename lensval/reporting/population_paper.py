"""The page that sets the fits of the paper's sample beside the published ones."""

from pathlib import Path
from typing import Any

from lensval.io.posterior import POSTERIOR, read_posterior
from lensval.io.results import read_summary
from lensval.reporting.population_figures import fit_figures

_TITLES = {
    "flat": "flat priors",
    "given-prior": "Paper I prior",
    "h0-prior": "H0 = 70 ± 0.7",
    "own-prior": "our 1,000-lens prior",
}


def context(folder: Path, summary: dict[str, Any]) -> dict[str, Any]:
    fits = {_TITLES[name]: read_posterior(folder / name / POSTERIOR) for name in summary["fits"]}
    flat = folder / "flat"
    return {"titles": _TITLES} | fit_figures(flat, read_summary(flat), fits, summary["truth"])
