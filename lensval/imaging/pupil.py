"""The PSF of a space telescope, by Fraunhofer diffraction at its pupil."""

from functools import cache
from typing import Literal

import numpy as np
from scipy.signal import fftconvolve

from lensval.cosmology import ARCSEC
from lensval.numerics.quadrature import Floats

Telescope = Literal["jwst", "hst", "euclid"]

_SEGMENT = 1.32  # metres across one of JWST's segments
# In metres, the span of the pupil, its obscuration and a strut's width; then the struts' angles.
_PUPILS = {
    "jwst": (6.7, 0.0, 0.08, (90, 240, 300)),
    "hst": (2.4, 0.79, 0.026, (45, 135, 225, 315)),
    "euclid": (1.2, 0.4, 0.012, (90, 210, 330)),
}
_SAMPLES = 384


def _hexagons(z: np.ndarray) -> np.ndarray:
    """Eighteen, in two rings."""
    across = np.exp(1j * np.radians([30, 90, 150]))
    rings = np.arange(-2, 3)
    open_ = np.zeros(z.shape, bool)
    for i, j in ((i, j) for i in rings for j in rings if 0 < max(abs(i), abs(j), abs(i + j)) <= 2):
        offset = z - _SEGMENT * (i * across[0] + j * across[1])
        open_ |= np.abs((offset[..., None] / across).real).max(axis=-1) <= _SEGMENT / 2
    return open_


def _pupil(telescope: Telescope) -> Floats:
    span, obscuration, strut, angles = _PUPILS[telescope]
    axis = np.linspace(-span / 2, span / 2, _SAMPLES)
    z = axis + 1j * axis[:, None]
    open_ = _hexagons(z) if telescope == "jwst" else (abs(z) < span / 2)
    along = z[..., None] / np.exp(1j * np.radians(angles))
    shadow = ((along.real > 0) & (np.abs(along.imag) < strut / 2)).any(axis=-1)
    return (open_ & ~shadow & (abs(z) > obscuration / 2)).astype(float)


@cache
def telescope_psf(
    size: int, pixel_scale: float, wavelength: float, blur: float, telescope: Telescope = "jwst"
) -> Floats:
    """A kernel of unit sum, `size` pixels a side, averaged over a band 20 % wide.

    `wavelength` is in microns. The square pixel's response is included, and `blur` is the sigma in
    arcsec of a Gaussian that stands for jitter, charge diffusion and drizzling.
    """
    pupil = _pupil(telescope)
    optical_transfer = fftconvolve(pupil, pupil[::-1, ::-1])
    baseline = np.arange(1 - _SAMPLES, _SAMPLES) * _PUPILS[telescope][0] / (_SAMPLES - 1)
    offset = (np.arange(size) - (size - 1) / 2) * pixel_scale
    kernel = np.zeros((size, size))
    for microns in wavelength * np.linspace(0.9, 1.1, 7):
        frequency = baseline / (microns * 1e-6) * ARCSEC
        response = np.sinc(frequency * pixel_scale) * np.exp(-2 * (np.pi * blur * frequency) ** 2)
        transform = np.exp(2j * np.pi * np.outer(offset, frequency)) * response / microns
        kernel += (transform @ optical_transfer @ transform.T).real
    kernel /= kernel.sum()
    kernel.flags.writeable = False  # Every caller gets this one array.
    return kernel
