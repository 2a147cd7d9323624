"""Several fits of one lens, gathered into one folder so that a page can compare them."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from lensval.io import InputError
from lensval.io.posterior import POSTERIOR, read_posterior, write_posterior
from lensval.io.results import claim_folder, write_summary
from lensval.models.parameters import HEADLINE
from lensval.models.stored import read_stored_fit

MAX_FITS = 8
_KEPT = (
    "passed",
    "parameters",
    "diagnostics",
    "comparison",
    "image",
    "points",
    "seconds",
    "epl",
    "imaging_key",
)


def gather_fits(folders: Mapping[str, Path], out: Path, force: bool) -> None:
    """`folders` are the fits by the names that they are to have."""
    if not 2 <= len(folders) <= MAX_FITS:
        raise InputError(f"give 2 to {MAX_FITS} fits, each with a different name")
    fits = {name: read_stored_fit(folder) for name, folder in folders.items()}
    settings = {name: fit.summary["provenance"]["configuration"] for name, fit in fits.items()}
    claim_folder(out, "fits", settings, force)
    for index, folder in enumerate(folders.values()):
        posterior = read_posterior(folder / POSTERIOR)
        draws = {name: posterior.draws[name] for name in HEADLINE if name in posterior.draws}
        write_posterior(out / f"{index}-{POSTERIOR}", replace(posterior, draws=draws, profiles={}))
    write_summary(
        out,
        "fits",
        passed=all(fit.summary["passed"] for fit in fits.values()),
        seconds=sum(fit.summary["seconds"] for fit in fits.values()),
        seed=None,
        configuration=settings,
        fits={name: {key: fit.summary.get(key) for key in _KEPT} for name, fit in fits.items()},
    )
