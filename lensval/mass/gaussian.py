"""Elliptical Gaussians, and stars as a sum of them."""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lensval.mass.accuracy import Accuracy
from lensval.mass.elliptical import Elliptical, Shaped
from lensval.mass.moments import OUTERMOST, surface_rule
from lensval.numerics.arrays import constant, parameter
from lensval.numerics.quadrature import Floats
from lensval.numerics.table import Functions, Panels


@cache
def _table(accuracy: Accuracy) -> tuple[Panels, Floats]:
    """A Gaussian has no index, so its table is built once, with narrow panels of low order."""
    panels = Panels(-13, OUTERMOST, width=1 / 16, order=accuracy.digits // 2 + 2)
    log_t, weights = surface_rule(accuracy)
    kappa = np.exp(-np.exp(2 * (panels.nodes[..., None] + log_t)) / 2)
    return panels, panels.fit(np.inner(weights.T, kappa))


def gaussian_moments(log_x: Array, accuracy: Accuracy) -> Functions:
    """The moments of exp(-x^2 / 2), which is flat inside its table, and NaN beyond."""
    panels, coefficients = _table(accuracy)
    log_x = jnp.where(log_x > panels.stop, jnp.nan, jnp.maximum(log_x, panels.start))
    return panels.interpolate(constant(coefficients), log_x)


class Gaussian(Elliptical):
    """kappa = mass / (2 pi sigma^2) exp(-R^2 / (2 sigma^2)), with mass in arcsec^2."""

    mass: Array = parameter()
    sigma: Array = parameter()

    def requirements(self) -> dict[str, Any]:
        return super().requirements() | {"sigma must be positive": self.sigma > 0}

    @property
    def _radial(self) -> tuple[Array, Array, Array]:
        return self.mass / (2 * jnp.pi * self.sigma**2), self.sigma, jnp.zeros(())

    def _kappa(self, log_x: Array, index: Array) -> Array:
        return jnp.exp(-jnp.exp(2 * log_x) / 2)

    def _central_kappa(self, index: Array) -> Array:
        return jnp.ones(())

    def _moments(self, log_x: Array, index: Array) -> Functions:
        return gaussian_moments(log_x, self.accuracy)


class StellarMGE(Shaped):
    """Stars that follow the light: mass_i = upsilon (flux_i / sum flux) (sigma_i / 1")^ml_gradient.

    flux, sigma, the ellipticities and the centres have one entry for each Gaussian of the light.
    upsilon is in arcsec^2, and there is no renormalisation after the gradient.
    """

    upsilon: Array = parameter()
    ml_gradient: Array = parameter()
    flux: Array = parameter()
    sigma: Array = parameter()

    @property
    def masses(self) -> Array:
        """The integral of each Gaussian's convergence, in arcsec^2."""
        return self.upsilon * self.flux / self.flux.sum() * self.sigma**self.ml_gradient

    def requirements(self) -> dict[str, Any]:
        return super().requirements() | {
            "every sigma must be positive": self.sigma > 0,
            "the total flux must be positive": self.flux.sum() > 0,
        }

    def _summed(self, method: Callable[..., Any], x: Array, y: Array) -> Any:
        def one(row: tuple[Array, ...]) -> Any:
            names = "mass", "sigma", "e1", "e2", "center_x", "center_y"
            gaussian = Gaussian(**dict(zip(names, row, strict=True)), accuracy=self.accuracy)
            return method(gaussian, x, y)

        columns = self.masses, self.sigma, self.e1, self.e2, self.center_x, self.center_y
        # One at a time, so that the working arrays stay in the cache.
        parts = jax.lax.map(one, tuple(map(jnp.ravel, jnp.broadcast_arrays(*columns))))
        return jax.tree.map(lambda part: part.sum(axis=0), parts)

    def _potential(self, x: Array, y: Array) -> Array:
        return self._summed(Gaussian._potential, x, y)

    def _deflection(self, x: Array, y: Array) -> tuple[Array, Array]:
        return self._summed(Gaussian._deflection, x, y)

    def _convergence(self, x: Array, y: Array) -> Array:
        return self._summed(Gaussian._convergence, x, y)
