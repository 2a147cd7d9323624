"""The generalised NFW halo."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from lensval.mass.elliptical import Elliptical
from lensval.mass.expansion import gaussian_peaks
from lensval.mass.moments import tabulated, volume_rule
from lensval.numerics.arrays import constant, parameter
from lensval.numerics.quadrature import Floats
from lensval.numerics.table import Functions, one_panel

_FEW_POINTS = 16


class GNFW(Elliptical):
    """rho = rho_s x^-gamma_in (1 + x)^(gamma_in - 3), with x = r / r_s and r_s in arcsec.

    kappa_s = rho_s r_s / Sigma_crit. The sphere is projected, and then made elliptical on the sky
    at constant area.
    """

    kappa_s: Array = parameter()
    r_s: Array = parameter()
    gamma_in: Array = parameter()

    def requirements(self) -> dict[str, Any]:
        return super().requirements() | {
            "r_s must be positive": self.r_s > 0,
            "gamma_in must lie between 0 and 2.3": (self.gamma_in >= 0) & (self.gamma_in <= 2.3),
        }

    def gaussian_masses(self, widths: Floats) -> Array:
        """The masses, in arcsec^2, of Gaussians of these log-spaced widths that add up to it."""
        return self.kappa_s * 2 * np.pi * widths**2 * self._peaks(self.gamma_in, widths / self.r_s)

    def _peaks(self, gamma_in: Array, widths: Any) -> Array:
        """The central convergence of each Gaussian over kappa_s, for widths in units of r_s."""
        return gaussian_peaks(
            lambda x: jnp.exp(-gamma_in * jnp.log(x) + (gamma_in - 3) * jnp.log(1 + x)), widths
        )

    @property
    def _radial(self) -> tuple[Array, Array, Array]:
        return self.kappa_s, self.r_s, self.gamma_in

    def _project(self, log_x: Array, gamma_in: Array, columns: slice) -> Functions:
        log_t, weights = map(constant, volume_rule(self.accuracy))

        def integrals(log_x: Array) -> Array:
            log_x = log_x[..., None]
            outer = jnp.log(1 + jnp.exp(log_x) * np.exp(log_t))
            density = jnp.exp(log_x - gamma_in * (log_x + log_t) + (gamma_in - 3) * outer)
            return jnp.moveaxis(density @ weights[:, columns], -1, 0)

        if (ratio := self.accuracy.radial_range) and log_x.size > _FEW_POINTS:
            # Enough for both the cusp's power law and the singularity at r = -r_s.
            order = math.ceil(self.accuracy.digits * (0.9 + 0.4 * math.log(ratio)))
            return one_panel(integrals, log_x, 3 * math.log(ratio), order)
        return tabulated(integrals, log_x, width=1, order=self.accuracy.digits + 1)

    def _kappa(self, log_x: Array, index: Array) -> Array:
        return self._project(log_x, index, slice(-1, None)).stacked()[0]

    def _moments(self, log_x: Array, index: Array) -> Functions:
        return self._project(log_x, index, slice(-1))

    def _central_kappa(self, index: Array) -> Array:
        cored = jnp.where(index < 1, index, 0)
        return jnp.where(index < 1, 2 / ((1 - cored) * (2 - cored)), jnp.inf)
