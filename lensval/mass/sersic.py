"""The Sersic profile."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from lensval.mass.elliptical import Elliptical
from lensval.mass.moments import surface_rule, tabulated
from lensval.numerics.arrays import parameter
from lensval.numerics.special import sersic_b
from lensval.numerics.table import Functions


class Sersic(Elliptical):
    """kappa = k_eff exp(-b ((R / R_sersic)^(1/n) - 1)), with R_sersic the half-mass radius."""

    k_eff: Array = parameter()
    R_sersic: Array = parameter()
    n_sersic: Array = parameter()

    def requirements(self) -> dict[str, Any]:
        return super().requirements() | {
            "R_sersic must be positive": self.R_sersic > 0,
            "n_sersic must lie between 0.4 and 10": (self.n_sersic >= 0.4) & (self.n_sersic <= 10),
        }

    @property
    def _radial(self) -> tuple[Array, Array, Array]:
        return self.k_eff, self.R_sersic, self.n_sersic

    def _kappa(self, log_x: Array, index: Array) -> Array:
        return jnp.exp(-sersic_b(index) * (jnp.exp(log_x / index) - 1))

    def _central_kappa(self, index: Array) -> Array:
        return jnp.exp(sersic_b(index))

    def _moments(self, log_x: Array, index: Array) -> Functions:
        log_t, weights = surface_rule(self.accuracy)

        def integrals(log_x: Array) -> Array:
            return jnp.inner(weights.T, self._kappa(log_x[..., None] + log_t, index))

        return tabulated(integrals, log_x, width=1 / 4, order=self.accuracy.digits + 1)
