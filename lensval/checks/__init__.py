"""Checks of any lens code. They know it only through `lensval.protocol`."""

from lensval.checks import (  # noqa: F401 (each adds its checks to the catalogue)
    accuracy,
    backend,
    crosscheck,
    delays,
    expansion,
    gradients,
    identities,
    images,
    likelihoods,
    limits,
    mass_sheet,
    rendering,
    seams,
    symmetries,
)
from lensval.checks.check import CATALOGUE
from lensval.checks.run import Record, passed, replay, run_checks

__all__ = ["CATALOGUE", "ESSENTIALS", "Record", "passed", "replay", "run_checks"]

# The selection of `lensval validate`: the profiles of its models, with lenstronomy as the peer.
ESSENTIALS = (
    *(
        f"{name}[{kind}]"
        for name in ("identity.gradient", "identity.laplacian", "mass_sheet.profile")
        for kind in ("epl", "stellarmge", "gnfw")
    ),
    *(f"mass_sheet.{name}" for name in ("images", "magnification", "delays", "image")),
    "expansion.map",
)
