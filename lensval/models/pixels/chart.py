"""Coordinates in which the pixel model's posterior is close to a Gaussian.

A source mode that the data measure is best sampled as it is, and one that they do not, in units of
its prior width. Each one's departure from a reference is put in between, by the `share` of its
posterior that comes from the prior, which uncouples it from the Matern parameters.

A PSF pixel that the data measure is linear in its coordinate, and one that they do not is
logarithmic: exp(delta) = softplus(u) / gain, where the gain is its signal-to-noise ratio.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.linalg import block_diag
from scipy.ndimage import uniform_filter
from scipy.special import expit

from lensval.inference.blocks import square_tiles
from lensval.inference.whitening import Gradients
from lensval.models.pixels import source
from lensval.models.pixels.model import Latents, PixelModel
from lensval.numerics.arrays import Module, floats
from lensval.numerics.quadrature import Floats

_TILE, _PSF_CORE = 8, 32
_PROBES, _LEVELS, _LEAST_GAIN = 32, 16, 1e-4
_LEAST_LOG_POWER, _FAR = -30, 1e3


class Chart(Module):
    """A position is the model's `names`, then the source on its pixels, and then the PSF.

    Parameters are standard normals, which have no bounds, or if `natural` their own values, in
    which the posterior's narrow ridges are straight.
    """

    model: PixelModel
    share: Array = eqx.field(converter=floats)
    white: Array = eqx.field(converter=floats)  # the reference's modes
    log_power: Array = eqx.field(converter=floats)  # and its spectrum
    scale: Array = eqx.field(converter=floats)  # about the posterior width of each mode
    gain: Array = eqx.field(converter=floats)
    natural: Array | bool = eqx.field(converter=jnp.asarray, default=False)

    def __call__(self, position: Array) -> tuple[tuple[Array, ...], Array]:
        latents, log_jacobian = self.latents(position)
        residuals, log_density = self.model(latents)
        return residuals, log_density + log_jacobian

    def latents(self, position: Array | Floats) -> tuple[Latents, Array]:
        """With the log of the Jacobian, up to a constant, if the chart is `natural`."""
        leading, pixels, psf = self.split(position)
        normals, log_slope = self._normals(leading)
        (origin, log_stretch), factor = self._frame(normals), jnp.log(jax.nn.softplus(psf))
        white = origin + source.transform(pixels) * self.scale * jnp.exp(log_stretch)
        # With the PSF's term, the peak would be a factor e off in every pixel that is measured.
        of_psf = self.natural * jnp.sum(jax.nn.log_sigmoid(psf) - factor)
        log_jacobian = log_slope + log_stretch.sum() + of_psf
        return Latents(normals, white, factor - jnp.log(self.gain)), log_jacobian

    def position(self, latents: Latents) -> Floats:
        normals, white, correction = map(np.asarray, latents)
        origin, log_stretch = jax.device_get(_frame(self, normals))
        pixels = source.transform((white - origin) / np.asarray(self.scale) / np.exp(log_stretch))
        psf = source.inverse_softplus(np.asarray(self.gain) * np.exp(correction))
        if self.natural:
            count = len(self.model.free)
            normals = np.append(self.model.quantiles.parameters(normals[:count]), normals[count:])
        return np.concatenate([normals, pixels.ravel(), psf.ravel()])

    def with_wall(self) -> Chart:
        return replace(self, model=self.model.with_wall())

    def split(self, position: Any) -> tuple[Any, Any, Any]:
        """Along the last axis."""
        first, lead = len(self.model.names), position.shape[:-1]
        second = first + self.share.size
        pixels = position[..., first:second].reshape(lead + self.share.shape)
        return position[..., :first], pixels, position[..., second:].reshape(lead + self.gain.shape)

    def layers(self) -> list[np.ndarray]:
        """Two tilings of the source and of the PSF's core, as indices into the fields."""
        count = len(self.model.names)
        _, pixels, psf = self.split(np.arange(-count, self.share.size + self.gain.size))
        top, left = np.maximum(np.array(psf.shape) - _PSF_CORE, 0) // 2
        fields = pixels, psf[top : top + _PSF_CORE, left : left + _PSF_CORE]
        shifts = 0, _TILE // 2
        return [np.vstack([square_tiles(f, _TILE, shift) for f in fields]) for shift in shifts]

    def broad_patterns(self, position: Floats, waves: int) -> Floats:
        """Rows over the fields that no tile spans: the source's long waves, and the PSF's scale.

        The PSF is normalised, so the data that fix each of its pixels leave that scale free.
        """
        psf = self.split(position)[2].reshape(1, -1)
        scale = np.logaddexp(0, psf) / expit(psf)
        rows = block_diag(
            source.longest_waves(len(self.share), waves), scale / np.linalg.norm(scale)
        )
        return rows if psf.size else rows[:-1]

    def bounds(self) -> tuple[Floats, Floats]:
        """Of the natural values of the model's `names`."""
        modes = (0, len(self.model.names) - len(self.model.free))
        low, high = self.model.quantiles.bounds
        return np.pad(low, modes, constant_values=-_FAR), np.pad(high, modes, constant_values=_FAR)

    def _normals(self, leading: Array) -> tuple[Array, Array]:
        quantiles, count = self.model.quantiles, len(self.model.free)
        (low, high), own = quantiles.bounds, leading[:count]
        normals = quantiles.normals(jnp.where(self.natural, own, (low + high) / 2))
        log_slope = jnp.where(
            jnp.all((low <= own) & (own <= high)), -quantiles.log_slope(normals), -jnp.inf
        )
        normals = leading.at[:count].set(jnp.where(self.natural, normals, own))
        return normals, jnp.where(self.natural, log_slope, 0)

    def _frame(self, normals: Any) -> tuple[Array, Array]:
        """The reference's modes under these Matern parameters, and a departure's log factor."""
        fall = (self.log_power - log_spectrum(self.model, normals)) / 2
        return self.white * jnp.exp(fall), (1 - self.share) * fall


_frame, latents_at = eqx.filter_jit(Chart._frame), eqx.filter_jit(Chart.latents)


@eqx.filter_jit
def log_spectrum(model: PixelModel, normals: Any) -> Array:
    return source.log_power(model.values(normals), model.grid.size)


class Leverage(NamedTuple):
    """The data's pull over the prior's: a function of wavenumber times one of position."""

    modes: Floats
    levels: Floats  # quantiles of the factor over the source's pixels

    def each(self, log_factor: Any = 0.0) -> Floats:
        """For each mode and level, if the prior's power were larger by this."""
        return (self.modes * np.exp(log_factor))[..., None] * self.levels


def fit_chart(
    model: PixelModel, points: list[Latents], rng: np.random.Generator
) -> tuple[Chart, Leverage]:
    """From the data's pull on each mode and PSF pixel at these points."""
    spectra = np.array([log_spectrum(model, np.asarray(point.normals)) for point in points])
    log_power, ones = spectra.mean(axis=0), np.ones_like(spectra[0])
    white = np.mean([point.white for point in points] * np.exp((spectra - log_power) / 2), axis=0)
    least = np.full(points[0].correction.shape, _LEAST_GAIN)
    plain = Chart(model, *map(floats, (0 * ones, white, log_power, ones, least)))
    positions = np.stack([plain.position(point) for point in points])
    samples = Gradients(plain, positions[0]).random(positions, _PROBES, rng, data_only=True)
    _, pixels, psf = plain.split(samples)
    pulls = source.transform(pixels) * np.exp(-np.maximum(log_power, _LEAST_LOG_POWER) / 2)
    modes = uniform_filter(np.mean(pulls**2, axis=0), 3, mode="wrap") * np.exp(log_power)
    coverage = uniform_filter(np.mean(source.transform(pulls) ** 2, axis=0), 3)
    levels = np.quantile(coverage, (np.arange(_LEVELS) + 0.5) / _LEVELS) / coverage.mean()
    leverage = Leverage(np.abs(modes), np.abs(levels))
    # A mode is free only in the source's dark parts, but rescaling it moves the bright ones.
    share = 1 / (1 + leverage.modes * np.mean(1 / (1 + leverage.each()), axis=-1))
    typical = np.exp(np.mean([point.correction for point in points], axis=0))
    gain = np.maximum(np.sqrt(np.mean(psf**2, axis=0)) / typical, least)
    scale = 1 / np.sqrt(1 + leverage.modes)
    return Chart(model, *map(floats, (share, white, log_power, scale, gain))), leverage
