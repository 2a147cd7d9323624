"""PSF kernels as people have them: oversampled, off centre, or with empty pixels."""

import numpy as np
from scipy import ndimage
from scipy.interpolate import make_interp_spline

from lensval.numerics.quadrature import Floats


def rebinned(kernel: Floats, oversampling: float) -> Floats:
    """Its flux in pixels `oversampling` times as wide, of which one is on the array's centre."""
    for _ in range(2):
        count, pixels = len(kernel), int(len(kernel) / oversampling + 1e-6)
        pixels -= 1 - pixels % 2
        enclosed = np.cumsum(np.pad(kernel, ((1, 0), (0, 0))), axis=0)
        spline = make_interp_spline(np.arange(count + 1) - count / 2, enclosed, k=5)
        kernel = np.diff(spline((np.arange(pixels + 1) - pixels / 2) * oversampling), axis=0).T
    return kernel


def centring_pads(kernel: Floats) -> list[tuple[int, int]]:
    """The zeros to add on each side, to put the array's centre within a quarter pixel of the core.

    Cropping a kernel to an even size, as for an FFT, would otherwise shift every position.
    """
    core = np.maximum(kernel - kernel.max() / 5, 0)
    surplus = np.round(2 * np.array(ndimage.center_of_mass(core)) - np.array(kernel.shape) + 1)
    return [(int(max(-side, 0)), int(max(side, 0))) for side in surplus]


def filled(kernel: Floats) -> Floats:
    """Pixels that are not positive get a third of the local mean, which a factor can correct."""
    return np.where(kernel > 0, kernel, ndimage.gaussian_filter(np.abs(kernel), 3) / 3)
