"""All that was measured of one lens, but for its delays."""

from dataclasses import dataclass
from hashlib import sha256
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lensval.dynamics import Bins, Viewing
from lensval.imaging import Grid
from lensval.numerics.quadrature import Floats


class Spectra(NamedTuple):
    """V_rms in each bin, in km/s. Where it is only to be predicted, `vrms` is empty.

    Each bin has its own `error`, and all err together by the fraction `shared_error`.
    """

    bins: Bins
    viewing: Viewing
    vrms: Floats
    error: Floats
    shared_error: float


@dataclass(frozen=True)
class Observation:
    """An image, the standard deviation of its pixels (infinite where masked), and its PSF.

    `psf_variance` is that of the PSF scaled to unit sum. `zero_point` is the AB magnitude of a
    unit of flux.
    """

    image: Floats
    sigma: Floats
    psf: Floats
    grid: Grid
    psf_variance: Floats | None = None
    arc_mask: NDArray[np.bool_] | None = None
    zero_point: float | None = None
    spectra: Spectra | None = None

    @property
    def pixel_scale(self) -> float:
        return self.grid.pixel_scale

    @property
    def used(self) -> NDArray[np.bool_]:
        return np.isfinite(self.sigma)

    @property
    def digest(self) -> str:
        """Of everything that comes from imaging files."""
        arrays = self.image, self.sigma, self.psf, self.psf_variance, self.arc_mask
        content = b"".join(array.tobytes() for array in arrays if array is not None)
        return sha256(content + repr(self.grid).encode()).hexdigest()

    @property
    def sky_noise(self) -> float:
        return float(np.quantile(self.sigma[self.used], 0.25))
