"""The gNFW halo approximated by concentric Gaussians."""

from dataclasses import dataclass

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.stats import binom

from lensval.mass.gaussian import gaussian_moments
from lensval.mass.gnfw import GNFW
from lensval.mass.moments import OUTERMOST, tabulated
from lensval.numerics.quadrature import Floats
from lensval.numerics.table import Functions

# Euler inversion of a Laplace transform (Abate & Whitt 2006). This order balances its truncation
# against round-off.
_ORDER = 14
_STEPS = np.arange(2 * _ORDER + 1)
_NODES = _ORDER * np.log(10) / 3 + 1j * np.pi * _STEPS
_WEIGHTS = (-1.0) ** _STEPS * 10 ** (_ORDER / 3) * binom.sf(_STEPS - _ORDER - 1, _ORDER, 0.5)
_WEIGHTS[0] /= 2


@dataclass(frozen=True)
class Expansion:
    """`count` Gaussians with log-spaced widths from `smallest` to `largest`, in units of r_s."""

    count: int = 40
    smallest: float = 1e-6
    largest: float = 100.0

    def __post_init__(self) -> None:
        if self.count < 2 or not 0 < self.smallest < self.largest:
            raise ValueError("an expansion needs count >= 2 and 0 < smallest < largest")

    @property
    def widths(self) -> Floats:
        return np.geomspace(self.smallest, self.largest, self.count)


PAPER_EXPANSION = Expansion(count=20, smallest=1 / 200, largest=20.0)
"""The setting of Li et al. 2026. It lacks the cusp's mass inside r_s / 200."""


class GNFWMGE(GNFW):
    """The density of `GNFW` as a sum of Gaussians (Shajib 2019). An approximation."""

    expansion: Expansion = eqx.field(default=Expansion(), static=True, kw_only=True)

    def _peaks(self, gamma_in: Array) -> Array:
        """The central convergence of each Gaussian, over kappa_s.

        rho(x) = integral A(s) exp(-x^2 / (2 s^2)) dlog(s) is a Laplace transform in x^2, so A is
        its inverse. The integral is then taken by the trapezoid rule.
        """
        widths = self.expansion.widths
        x = widths[:, None] * np.sqrt(2 * _NODES)
        density = jnp.exp(-gamma_in * np.log(x) + (gamma_in - 3) * np.log(1 + x))
        trapezoid = np.gradient(np.log(widths))
        trapezoid[[0, -1]] /= 2
        return 2 * (density.real @ _WEIGHTS) * trapezoid * np.sqrt(2 * np.pi) * widths

    def _kappa(self, log_x: Array, index: Array) -> Array:
        ratios = jnp.exp(log_x)[..., None] / self.expansion.widths
        return jnp.exp(-(ratios**2) / 2) @ self._peaks(index)

    def _central_kappa(self, index: Array) -> Array:
        return self._peaks(index).sum()

    def _moments(self, log_x: Array, index: Array) -> Functions:
        def summed(log_x: Array) -> Array:
            ratios = log_x[..., None] - np.log(self.expansion.widths)
            # Far out, a narrow Gaussian is a point mass: K_m falls as 1/x^2 and psi grows as log x.
            beyond = jnp.maximum(ratios - OUTERMOST + 1, 0)
            each = gaussian_moments(ratios - beyond, self.accuracy).stacked()
            each = each.at[-1].add(beyond * each[0]) * jnp.exp(-2 * beyond)
            return each @ self._peaks(index)

        return tabulated(summed, log_x, width=1 / 4, order=self.accuracy.digits + 1)
