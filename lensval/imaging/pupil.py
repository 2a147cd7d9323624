"""The PSF of a JWST-like telescope, by Fraunhofer diffraction at its pupil."""

import numpy as np
from scipy.signal import fftconvolve

from lensval.cosmology import ARCSEC
from lensval.numerics.quadrature import Floats

_SEGMENT, _STRUT, _SPAN = 1.32, 0.08, 6.7  # metres: across a segment, a strut and the array
_SAMPLES = 384


def segmented_pupil() -> Floats:
    """Eighteen hexagons in two rings, shadowed by three struts, over _SPAN metres."""
    axis = np.linspace(-_SPAN / 2, _SPAN / 2, _SAMPLES)
    z = axis + 1j * axis[:, None]
    across = np.exp(1j * np.radians([30, 90, 150]))
    rings = np.arange(-2, 3)
    open_ = np.zeros(z.shape, bool)
    for i, j in ((i, j) for i in rings for j in rings if 0 < max(abs(i), abs(j), abs(i + j)) <= 2):
        offset = z - _SEGMENT * (i * across[0] + j * across[1])
        open_ |= np.abs((offset[..., None] / across).real).max(axis=-1) <= _SEGMENT / 2
    along = z[..., None] / np.exp(1j * np.radians([90, 240, 300]))
    shadow = ((along.real > 0) & (np.abs(along.imag) < _STRUT / 2)).any(axis=-1)
    return (open_ & ~shadow).astype(float)


def segmented_psf(size: int, pixel_scale: float, wavelength: float, blur: float) -> Floats:
    """A kernel of unit sum, `size` pixels a side, averaged over a band 20 % wide.

    `wavelength` is in microns. The square pixel's response is included, and `blur` is the sigma in
    arcsec of a Gaussian that stands for jitter, charge diffusion and drizzling.
    """
    pupil = segmented_pupil()
    optical_transfer = fftconvolve(pupil, pupil[::-1, ::-1])
    baseline = np.arange(1 - _SAMPLES, _SAMPLES) * _SPAN / (_SAMPLES - 1)
    offset = (np.arange(size) - (size - 1) / 2) * pixel_scale
    kernel = np.zeros((size, size))
    for microns in wavelength * np.linspace(0.9, 1.1, 7):
        frequency = baseline / (microns * 1e-6) * ARCSEC
        response = np.sinc(frequency * pixel_scale) * np.exp(-2 * (np.pi * blur * frequency) ** 2)
        transform = np.exp(2j * np.pi * np.outer(offset, frequency)) * response / microns
        kernel += (transform @ optical_transfer @ transform.T).real
    return kernel / kernel.sum()
