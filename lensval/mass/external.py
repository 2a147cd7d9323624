"""The environment of a lens, to second order in the potential."""

import jax.numpy as jnp
from jax import Array

from lensval.mass.profile import Profile
from lensval.numerics.arrays import parameter


class Shear(Profile):
    """psi = gamma1 (x^2 - y^2) / 2 + gamma2 x y, about the centre."""

    gamma1: Array = parameter()
    gamma2: Array = parameter()
    center_x: Array = parameter(default=0.0)
    center_y: Array = parameter(default=0.0)

    def _potential(self, x: Array, y: Array) -> Array:
        x, y = x - self.center_x, y - self.center_y
        return self.gamma1 * (x**2 - y**2) / 2 + self.gamma2 * x * y

    def _deflection(self, x: Array, y: Array) -> tuple[Array, Array]:
        x, y = x - self.center_x, y - self.center_y
        return self.gamma1 * x + self.gamma2 * y, self.gamma2 * x - self.gamma1 * y

    def _convergence(self, x: Array, y: Array) -> Array:
        return jnp.zeros_like(x)


class Sheet(Profile):
    """psi = kappa (x^2 + y^2) / 2, about the centre."""

    kappa: Array = parameter()
    center_x: Array = parameter(default=0.0)
    center_y: Array = parameter(default=0.0)

    def _potential(self, x: Array, y: Array) -> Array:
        return self.kappa * ((x - self.center_x) ** 2 + (y - self.center_y) ** 2) / 2

    def _deflection(self, x: Array, y: Array) -> tuple[Array, Array]:
        return self.kappa * (x - self.center_x), self.kappa * (y - self.center_y)

    def _convergence(self, x: Array, y: Array) -> Array:
        return self.kappa * jnp.ones_like(x)
