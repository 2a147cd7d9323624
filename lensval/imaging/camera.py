"""Rendering: the sky convolved with the PSF, at each pixel."""

from typing import Any, Literal

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike
from scipy.fft import next_fast_len

from lensval.imaging.grid import Grid
from lensval.numerics.arrays import Module, stored

Binning = Literal["sinc", "box"]
Shift = Literal["sinc", "bilinear"]
_TAPER = 2.0  # pixels


class Camera(Module):
    """Renders extended light and point sources through one PSF.

    `psf` is the image of a point source at the centre of its array, as the detector records it, on
    the image's pixels. Between them it is interpolated by a sinc, which does not blur it, tapered
    by a Gaussian, so that an undersampled kernel does not ring across the frame.

    It already holds the pixel's response, so by default sub-pixels are combined by that same
    interpolation, and a shrinking source tends to a point source. `binning="box"` averages them
    instead, as lenstronomy and Herculens do, which applies that response a second time.
    `shift="bilinear"` places point sources as Herculens does.
    """

    grid: Grid = eqx.field(static=True)
    padded: tuple[int, ...] = eqx.field(static=True)
    shift: Shift = eqx.field(static=True)
    rays: Array  # x and y of every sub-pixel, in arcsec: (2, rows, columns)
    binning: Array  # the spectrum of each of a pixel's sub-pixels
    centring: Array  # the spectrum of the kernel's first pixel
    transfer: Array

    def __init__(
        self,
        grid: Grid,
        psf: ArrayLike,
        supersampling: int = 2,
        binning: Binning = "sinc",
        shift: Shift = "sinc",
    ) -> None:
        kernel = np.asarray(psf, float)
        self.grid, self.shift = grid, shift
        self.rays = jnp.asarray(np.stack(grid.coordinates(supersampling)))
        # Padding keeps light from wrapping round.
        self.padded = tuple(
            next_fast_len(max(pixels + width // 2 + 8, width), real=True)
            for pixels, width in zip(grid.shape, kernel.shape, strict=True)
        )
        within = (np.arange(supersampling) + 0.5) / supersampling - 0.5
        shares = [
            (np.abs(offsets) < 0.5 if binning == "box" else _sinc(offsets, np)).T
            for offsets in (_offsets(period, within) for period in self.padded)
        ]
        area = (grid.pixel_scale / supersampling) ** 2
        self.binning = jnp.asarray(area * np.fft.rfft2(np.einsum("ai,bj->abij", *shares)))
        first = (
            _sinc(_offsets(period, (1 - width) / 2), np)
            for period, width in zip(self.padded, kernel.shape, strict=True)
        )
        centring = np.fft.rfft2(np.outer(*first))
        self.centring = jnp.asarray(centring)
        self.transfer = jnp.asarray(self._transfer(kernel, centring, np))

    @property
    def supersampling(self) -> int:
        return len(self.binning)

    def with_psf(self, kernel: Array) -> Camera:
        """This camera with another kernel of the same shape, which may be traced."""
        return eqx.tree_at(lambda c: c.transfer, self, self._transfer(kernel, self.centring, jnp))

    def render(
        self, brightness: Array | None = None, points: tuple[Array, Array, Array] | None = None
    ) -> Array:
        """The flux in each pixel, from `brightness` at `rays` (per arcsec^2) and from `points`.

        `points` is (x, y, flux), each with one entry for each point source.
        """
        (rows, columns), sky = self.grid.shape, jnp.zeros((), complex)
        if brightness is not None:
            count = self.supersampling
            cells = jnp.reshape(stored(brightness), (rows, count, columns, count))
            # One at a time, which is quicker than a batch that does not fit the cache.
            sky += sum(
                jnp.fft.rfft2(cells[:, i, :, j], self.padded) * self.binning[i, j]
                for i, j in np.ndindex(count, count)
            )
        if points is not None:
            x, y, flux = map(jnp.atleast_1d, points)
            across, up = self.grid.offsets(x, y)
            sky += jnp.fft.rfft2((self._spread(up, 0) * flux) @ self._spread(across, 1).T)
        return jnp.fft.irfft2(sky * self.transfer, self.padded)[:rows, :columns]

    def _transfer(self, kernel: Any, centring: Any, xp: Any) -> Any:
        return xp.fft.rfft2(kernel / kernel.sum(), self.padded, axes=(0, 1)) * centring

    def _spread(self, from_middle: Array, axis: int) -> Array:
        """Each point's share in each padded pixel along an axis. Those beyond have none."""
        offsets = _offsets(self.padded[axis], from_middle + (self.grid.shape[axis] - 1) / 2)
        shares = _sinc(offsets, jnp) if self.shift == "sinc" else jnp.maximum(1 - abs(offsets), 0)
        return shares * (jnp.abs(from_middle) < self.padded[axis] / 2)


def _offsets(period: int, positions: Any) -> Any:
    """From each position to each pixel of a periodic axis, the short way: (period, positions)."""
    return (np.arange(period)[:, None] + period / 2 - positions) % period - period / 2


def _sinc(offsets: Any, xp: Any) -> Any:
    return xp.sinc(offsets) * xp.exp(-((offsets / _TAPER) ** 2) / 2)
