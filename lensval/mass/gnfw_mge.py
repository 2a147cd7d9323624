"""The gNFW halo approximated by concentric Gaussians."""

from dataclasses import dataclass

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from lensval.mass.gaussian import gaussian_moments
from lensval.mass.gnfw import GNFW
from lensval.mass.moments import OUTERMOST, tabulated
from lensval.numerics.quadrature import Floats
from lensval.numerics.table import Functions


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

    def _kappa(self, log_x: Array, index: Array) -> Array:
        ratios = jnp.exp(log_x)[..., None] / self.expansion.widths
        return jnp.exp(-(ratios**2) / 2) @ self._peaks(index, self.expansion.widths)

    def _central_kappa(self, index: Array) -> Array:
        return self._peaks(index, self.expansion.widths).sum()

    def _moments(self, log_x: Array, index: Array) -> Functions:
        def summed(log_x: Array) -> Array:
            ratios = log_x[..., None] - np.log(self.expansion.widths)
            # Far out, a narrow Gaussian is a point mass: K_m falls as 1/x^2 and psi grows as log x.
            beyond = jnp.maximum(ratios - OUTERMOST + 1, 0)
            each = gaussian_moments(ratios - beyond, self.accuracy).stacked()
            each = each.at[-1].add(beyond * each[0]) * jnp.exp(-2 * beyond)
            return each @ self._peaks(index, self.expansion.widths)

        return tabulated(summed, log_x, width=1 / 4, order=self.accuracy.digits + 1)
