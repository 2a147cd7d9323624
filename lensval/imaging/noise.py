"""Pixel noise, and the likelihood of an image."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from lensval.numerics.quadrature import Floats


class Noise(NamedTuple):
    """variance = sky^2 + flux_per_count * signal, in the image's units."""

    sky: float
    flux_per_count: float

    def sigma(self, signal: Floats) -> Floats:
        return np.sqrt(self.sky**2 + self.flux_per_count * np.maximum(signal, 0))

    def estimate(self, sigma: Floats, rng: np.random.Generator) -> Floats:
        """`sigma` as another exposure would give it. The true one shows the noiseless signal."""
        variance = rng.normal(sigma**2, self.flux_per_count * sigma)
        return np.sqrt(np.maximum(variance, self.sky**2))


def gaussian_log_likelihood(model: Array, data: ArrayLike, inverse_sigma: Array) -> Array:
    """sum log N(data; model, sigma) over the pixels. A masked pixel has inverse_sigma = 0."""
    used = inverse_sigma > 0
    normalisation = jnp.log(jnp.where(used, inverse_sigma / np.sqrt(2 * np.pi), 1))
    return jnp.sum(normalisation - ((model - data) * inverse_sigma) ** 2 / 2)
