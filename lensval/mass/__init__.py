"""Mass profiles. Angles are in arcsec and densities in units of the critical surface density."""

from lensval.mass.accuracy import Accuracy
from lensval.mass.external import Shear, Sheet
from lensval.mass.gaussian import Gaussian, StellarMGE
from lensval.mass.gnfw import GNFW
from lensval.mass.gnfw_mge import GNFWMGE, PAPER_EXPANSION, Expansion
from lensval.mass.power_law import EPL, SIS
from lensval.mass.profile import Profile
from lensval.mass.sersic import Sersic

__all__ = [
    "EPL",
    "GNFW",
    "GNFWMGE",
    "PAPER_EXPANSION",
    "SIS",
    "Accuracy",
    "Expansion",
    "Gaussian",
    "Profile",
    "Sersic",
    "Shear",
    "Sheet",
    "StellarMGE",
]
