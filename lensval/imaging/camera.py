"""Rendering: the sky convolved with the PSF, at each pixel."""

from typing import Literal

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike
from scipy.fft import next_fast_len

from lensval.imaging.grid import Grid
from lensval.numerics.quadrature import Floats

Binning = Literal["sinc", "box"]


class Camera(eqx.Module):
    """Renders extended light and point sources through one PSF.

    `psf` is the image of a point source at the centre of its array, as the detector records it, on
    the image's pixels. It is read as a band-limited function, so a shift does not blur it.

    It already holds the pixel's response, so by default sub-pixels are combined by sinc
    interpolation, and a shrinking source tends to a point source. `binning="box"` averages them
    instead, as lenstronomy and Herculens do, which applies that response a second time.
    """

    grid: Grid = eqx.field(static=True)
    supersampling: int = eqx.field(static=True)
    transfer: Array
    binners: tuple[Array, Array]

    def __init__(
        self, grid: Grid, psf: ArrayLike, supersampling: int = 2, binning: Binning = "sinc"
    ) -> None:
        kernel = np.asarray(psf, float)
        # Padding keeps light from wrapping round; an odd size has no ambiguous Nyquist term.
        padded = [
            _odd_fast_size(max(n + k // 2 + 2, k))
            for n, k in zip(grid.shape, kernel.shape, strict=True)
        ]
        rows, columns = np.fft.fftfreq(padded[0])[:, None], np.fft.rfftfreq(padded[1])
        middle = (np.array(kernel.shape) - 1) / 2
        recentre = np.exp(2j * np.pi * (rows * middle[0] + columns * middle[1]))
        self.grid, self.supersampling = grid, supersampling
        self.transfer = jnp.asarray(np.fft.rfft2(kernel / kernel.sum(), padded) * recentre)
        y, x = (
            _binner(n, size, supersampling, binning)
            for n, size in zip(grid.shape, padded, strict=True)
        )
        self.binners = jnp.asarray(y), jnp.asarray(x)

    @property
    def rays(self) -> tuple[Floats, Floats]:
        """Where `render` needs the surface brightness: x and y, in arcsec."""
        return self.grid.coordinates(self.supersampling)

    def render(
        self, brightness: Array | None = None, points: tuple[Array, Array, Array] | None = None
    ) -> Array:
        """The flux in each pixel, from `brightness` at `rays` (per arcsec^2) and from `points`.

        `points` is (x, y, flux), each with one entry for each point source.
        """
        along_y, along_x = self.binners
        spectrum = jnp.zeros_like(self.transfer)
        if brightness is not None:
            spectrum += jnp.fft.rfft2(along_y @ (brightness @ along_x.T)) * self.grid.pixel_scale**2
        if points is not None:
            spectrum += self._point_spectrum(*map(jnp.atleast_1d, points))
        image = jnp.fft.irfft2(spectrum * self.transfer, (len(along_y), len(along_x)))
        return image[: self.grid.shape[0], : self.grid.shape[1]]

    def _point_spectrum(self, x: Array, y: Array, flux: Array) -> Array:
        (first_x, *_), (first_y, *_) = self.grid.axes()
        frequency_y = np.fft.fftfreq(len(self.binners[0]), self.grid.pixel_scale)
        frequency_x = np.fft.rfftfreq(len(self.binners[1]), self.grid.pixel_scale)
        shift_y = jnp.exp(-2j * np.pi * jnp.outer(frequency_y, y - first_y))
        shift_x = jnp.exp(-2j * np.pi * jnp.outer(x - first_x, frequency_x))
        return (shift_y * flux) @ shift_x


def _odd_fast_size(at_least: int) -> int:
    size = next_fast_len(at_least)
    return size if size % 2 else _odd_fast_size(size + 1)


def _binner(pixels: int, padded: int, supersampling: int, binning: Binning) -> Floats:
    """The matrix that takes sub-pixels to the padded pixels along one axis."""
    offset = (
        np.arange(padded)[:, None] + 0.5 - (np.arange(pixels * supersampling) + 0.5) / supersampling
    )
    if binning == "box":
        return (np.abs(offset) < 0.5) / supersampling
    return np.sinc(offset) / np.sinc(offset / padded) / supersampling
