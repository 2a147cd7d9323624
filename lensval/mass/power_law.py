"""Power-law profiles."""

from typing import Any

import jax.numpy as jnp
from jax import Array
from jax.scipy.special import gamma as gamma_function

from lensval.mass.elliptical import Elliptical
from lensval.mass.profile import Profile
from lensval.numerics.arrays import parameter
from lensval.numerics.quadrature import Floats
from lensval.numerics.table import Functions


class EPL(Elliptical):
    """kappa = (3 - gamma)/2 (theta_E / R)^(gamma - 1), with theta_E in arcsec."""

    theta_E: Array = parameter()
    gamma: Array = parameter()

    def requirements(self) -> dict[str, Any]:
        return super().requirements() | {
            "theta_E must be positive": self.theta_E > 0,
            "gamma must lie between 1 and 3": (self.gamma > 1) & (self.gamma < 3),
        }

    def gaussian_masses(self, widths: Floats) -> Array:
        """The masses, in arcsec^2, of Gaussians of these log-spaced widths that add up to it."""
        half = (self.gamma - 1) / 2
        peaks = (
            (3 - self.gamma) * (self.theta_E**2 / (2 * widths**2)) ** half / gamma_function(half)
        )
        return jnp.log(widths[1] / widths[0]) * 2 * jnp.pi * widths**2 * peaks

    @property
    def _radial(self) -> tuple[Array, Array, Array]:
        return (3 - self.gamma) / 2, self.theta_E, 1 - self.gamma

    def _kappa(self, log_x: Array, index: Array) -> Array:
        return jnp.exp(index * log_x)

    def _central_kappa(self, index: Array) -> Array:
        return jnp.array(jnp.inf)

    def _moments(self, log_x: Array, index: Array) -> Functions:
        """K_m = k / (a + 1) prod_{j=1..m} (a - j + 1)/(a + j + 1), for k = x^(2a)."""
        a, j = index / 2, jnp.arange(self.accuracy.terms)
        ratios = jnp.cumprod(jnp.where(j == 0, 1, a - j + 1) / (a + j + 1))
        kappa = self._kappa(log_x, index)
        return Functions(jnp.append(ratios, ratios[0] / (index + 2)), lambda ratio: ratio * kappa)


class SIS(Profile):
    """kappa = theta_E / (2 r), with theta_E in arcsec."""

    theta_E: Array = parameter()
    center_x: Array = parameter(default=0.0)
    center_y: Array = parameter(default=0.0)

    def centers(self) -> Array:
        return jnp.ravel(self.center_x + 1j * self.center_y)

    def _offsets(self, x: Array, y: Array) -> tuple[Array, Array, Array]:
        """x, y and 1/r from the centre. There 1/r is 0, so that gradients stay finite."""
        x, y = x - self.center_x, y - self.center_y
        square = x**2 + y**2
        return x, y, jnp.where(square == 0, 0, 1 / jnp.sqrt(jnp.where(square == 0, 1, square)))

    def _potential(self, x: Array, y: Array) -> Array:
        x, y, inverse = self._offsets(x, y)
        return self.theta_E * (x**2 + y**2) * inverse

    def _deflection(self, x: Array, y: Array) -> tuple[Array, Array]:
        x, y, inverse = self._offsets(x, y)
        return self.theta_E * x * inverse, self.theta_E * y * inverse

    def _convergence(self, x: Array, y: Array) -> Array:
        return self.theta_E / (2 * jnp.hypot(x - self.center_x, y - self.center_y))

    def _hessian(self, x: Array, y: Array) -> tuple[Array, Array, Array]:
        x, y = x - self.center_x, y - self.center_y
        strength = self.theta_E / (x**2 + y**2) ** 1.5
        return strength * y**2, -strength * x * y, strength * x**2
