"""Surface-brightness profiles, in flux per arcsec^2."""

import jax.numpy as jnp
from jax import Array
from jax.scipy.special import gammaln
from jax.typing import ArrayLike

from lensval.numerics.arrays import Module, parameter
from lensval.numerics.geometry import circularise
from lensval.numerics.special import sersic_b


class Sersic(Module):
    """I = I_0 exp(-b (R / R_sersic)^(1/n)), with total `flux`, half of it within R_sersic."""

    flux: Array = parameter()
    R_sersic: Array = parameter()
    n_sersic: Array = parameter()
    e1: Array = parameter(default=0.0)
    e2: Array = parameter(default=0.0)
    center_x: Array = parameter(default=0.0)
    center_y: Array = parameter(default=0.0)

    def standardise(self, x: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
        """Coordinates in which this profile is round, centred and of unit half-light radius."""
        u, v = circularise(x - self.center_x, y - self.center_y, self.e1, self.e2)
        return u / self.R_sersic, v / self.R_sersic

    def brightness(self, x: ArrayLike, y: ArrayLike) -> Array:
        u, v = self.standardise(x, y)
        n, b = self.n_sersic, sersic_b(self.n_sersic)
        area = jnp.pi * self.R_sersic**2 * jnp.exp(gammaln(2 * n + 1) - 2 * n * jnp.log(b))
        # The floor keeps gradients finite on the centre itself.
        log_square = jnp.log(jnp.maximum(u**2 + v**2, 1e-200))
        return self.flux / area * jnp.exp(-b * jnp.exp(log_square / (2 * n)))


class MGE(Module):
    """I = sum_i flux_i / (2 pi sigma_i^2) exp(-R_i^2 / (2 sigma_i^2)), one entry a Gaussian."""

    flux: Array = parameter()
    sigma: Array = parameter()
    e1: Array = parameter(default=0.0)
    e2: Array = parameter(default=0.0)
    center_x: Array = parameter(default=0.0)
    center_y: Array = parameter(default=0.0)

    def brightness(self, x: ArrayLike, y: ArrayLike) -> Array:
        columns = self.flux, self.sigma, self.e1, self.e2, self.center_x, self.center_y
        total = jnp.zeros(())
        for flux, sigma, e1, e2, x0, y0 in zip(
            *map(jnp.ravel, jnp.broadcast_arrays(*columns)), strict=True
        ):
            u, v = circularise(x - x0, y - y0, e1, e2)
            total += flux / (2 * jnp.pi * sigma**2) * jnp.exp((u**2 + v**2) * (-0.5 / sigma**2))
        return total
