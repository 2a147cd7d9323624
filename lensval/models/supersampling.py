"""How many rays a pixel needs."""

import math

from lensval.inference.priors import Marginal
from lensval.io import InputError
from lensval.models.priors import LIGHT_WIDTHS, stated_priors
from lensval.models.settings import MAX_SUPERSAMPLING, Analysis

# Rays further apart than this many widths miscount a Gaussian's flux, and leave a residual where
# the host's central image would be.
_SPACING = 1.5


def rays_to_resolve(width: float, pixel_scale: float) -> int:
    """Rays along a pixel's side for a Gaussian of this width. Both are in arcsec."""
    if pixel_scale > MAX_SUPERSAMPLING * _SPACING * width:
        raise InputError(
            f'lens light as narrow as {width:g}" needs over {MAX_SUPERSAMPLING} rays along the '
            f'side of a {pixel_scale:g}" pixel; widen light_sigma_1, or give supersampling'
        )
    return math.ceil(round(pixel_scale / (_SPACING * width), 2))


def fit_supersampling(analysis: Analysis, pixel_scale: float) -> int:
    """As configured, or enough for the narrowest lens light that the priors allow."""
    widths = [
        entry.limits[0] if isinstance(entry, Marginal) else entry
        for name, entry in stated_priors(analysis).items()
        if name.startswith("light_sigma")
    ]
    narrowest = min(widths, default=LIGHT_WIDTHS[0])
    return analysis.model.supersampling or max(2, rays_to_resolve(narrowest, pixel_scale))
