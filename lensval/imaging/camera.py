"""Rendering: the sky convolved with the PSF, at each pixel."""

from typing import Any, Literal

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike
from scipy.fft import next_fast_len

from lensval.imaging.grid import Grid
from lensval.numerics.arrays import Module

Binning = Literal["sinc", "box"]
_TAPER = 2.0  # pixels


class Camera(Module):
    """Renders extended light and point sources through one PSF.

    `psf` is the image of a point source at the centre of its array, as the detector records it, on
    the image's pixels. Between them it is interpolated by a sinc, which does not blur it, tapered
    by a Gaussian, so that an undersampled kernel does not ring across the frame.

    It already holds the pixel's response, so by default sub-pixels are combined by that same
    interpolation, and a shrinking source tends to a point source. `binning="box"` averages them
    instead, as lenstronomy and Herculens do, which applies that response a second time.
    """

    grid: Grid = eqx.field(static=True)
    supersampling: int = eqx.field(static=True)
    rays: Array  # x and y of every sub-pixel, in arcsec: (2, rows, columns)
    transfer: Array
    binners: list[Array]

    def __init__(
        self, grid: Grid, psf: ArrayLike, supersampling: int = 2, binning: Binning = "sinc"
    ) -> None:
        kernel = np.asarray(psf, float)
        self.grid, self.supersampling = grid, supersampling
        self.rays = jnp.asarray(np.stack(grid.coordinates(supersampling)))
        centrers, binners = [], []
        for pixels, width in zip(grid.shape, kernel.shape, strict=True):
            # Padding keeps light from wrapping round.
            padded = next_fast_len(max(pixels + width // 2 + 8, width), real=True)
            centrers.append(_sinc(_offsets(padded, np.arange(width) - (width - 1) / 2), np))
            offsets = _offsets(
                padded, (np.arange(pixels * supersampling) + 0.5) / supersampling - 0.5
            )
            weights = np.abs(offsets) < 0.5 if binning == "box" else _sinc(offsets, np)
            binners.append(jnp.asarray(weights * grid.pixel_scale / supersampling))
        self.binners = binners
        self.transfer = jnp.asarray(
            np.fft.rfft2(centrers[0] @ kernel @ centrers[1].T) / kernel.sum()
        )

    def render(
        self, brightness: Array | None = None, points: tuple[Array, Array, Array] | None = None
    ) -> Array:
        """The flux in each pixel, from `brightness` at `rays` (per arcsec^2) and from `points`.

        `points` is (x, y, flux), each with one entry for each point source.
        """
        along_y, along_x = self.binners
        sky = jnp.zeros((len(along_y), len(along_x)))
        if brightness is not None:
            sky += along_y @ (brightness @ along_x.T)
        if points is not None:
            x, y, flux = map(jnp.atleast_1d, points)
            sky += (self._spread(y, 0) * flux) @ self._spread(x, 1).T
        image = jnp.fft.irfft2(jnp.fft.rfft2(sky) * self.transfer, sky.shape)
        return image[: self.grid.shape[0], : self.grid.shape[1]]

    def _spread(self, positions: Array, axis: int) -> Array:
        """Each point's share in each padded pixel along an axis. Those beyond have none."""
        pixels, padded = self.grid.shape[axis], len(self.binners[axis])
        from_middle = positions / self.grid.pixel_scale
        shares = _sinc(_offsets(padded, from_middle + (pixels - 1) / 2), jnp)
        return shares * (jnp.abs(from_middle) < padded / 2)


def _offsets(period: int, positions: Any) -> Any:
    """From each position to each pixel of a periodic axis, the short way: (period, positions)."""
    return (np.arange(period)[:, None] + period / 2 - positions) % period - period / 2


def _sinc(offsets: Any, xp: Any) -> Any:
    return xp.sinc(offsets) * xp.exp(-((offsets / _TAPER) ** 2) / 2)
