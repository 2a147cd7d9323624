"""The accuracy settings of elliptical profiles."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

# Axis ratios down to which a series length is compiled: few, so that shapes share compiled code.
_AXIS_RATIOS = (0.999, 0.66, 0.3, 0.2, 0.1)
_TRACED_AXIS_RATIO = 0.2
MAX_RADIAL_RANGE = 256  # Beyond it, one polynomial loses digits to round-off.


@dataclass(frozen=True)
class Accuracy:
    """How many series terms and interpolation nodes a profile uses.

    `tolerance` is the relative error aimed at in the deflection. `min_axis_ratio` is the flattest
    shape served; flatter ones are refused. Left as None it follows the profile's own shape, down to
    q = 0.1, or is 0.2 where the shape is unknown at compile time (under jit, vmap or grad).

    `radial_range` promises that in any one call the largest radius is at most so many times the
    smallest, so that a gNFW needs no table look-ups. Beyond it the error grows, and beyond its cube
    the result is NaN.
    """

    tolerance: float = 1e-10
    min_axis_ratio: float | None = None
    radial_range: float | None = None

    def __post_init__(self) -> None:
        if self.radial_range and not 1 < self.radial_range <= MAX_RADIAL_RANGE:
            raise ValueError(f"radial_range must lie between 1 and {MAX_RADIAL_RANGE}")

    @property
    def max_ellipticity(self) -> float:
        q = self.min_axis_ratio or _TRACED_AXIS_RATIO
        return (1 - q) / (1 + q) + 1e-12

    @property
    def terms(self) -> int:
        """M terms leave a relative error of about |e|^M."""
        return max(2, math.ceil(math.log(self.tolerance) / math.log(self.max_ellipticity)))

    @property
    def digits(self) -> int:
        return round(-math.log10(self.tolerance))

    def for_shape(self, e1: ArrayLike, e2: ArrayLike) -> Accuracy:
        """These settings with the shortest series that serves a known shape."""
        if self.min_axis_ratio is not None:
            return self
        ellipticity = np.hypot(e1, e2).max()
        q = (1 - ellipticity) / (1 + ellipticity) + 1e-13
        floor = next((floor for floor in _AXIS_RATIOS if floor <= q), _AXIS_RATIOS[-1])
        return replace(self, min_axis_ratio=floor)
