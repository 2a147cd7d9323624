"""Adaptive Gauss-Hermite quadrature of exp(-chi^2 / 2), over gamma in its range and all logit f.

Gauss-Newton steps find the peak, and the nodes are laid over it and along its curved ridge. So a
few dozen nodes serve however narrow the peak is. Each lens is one entry along the last axis.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.special
from jax import Array
from jax.lax import rsqrt
from jax.scipy.special import ndtri

from lensval.population.model import SLOPE_RANGE

# The terms of chi^2 at (gamma, logit f).
Misfit = Callable[[Array, Array], Sequence[Array]]

_DAMPING = 0.3  # added to the curvature in logit f, which vanishes as f tends to 0 or 1
_LOGIT_LIMIT = 8.0
_BEND = 2.0


class Rule(NamedTuple):
    """The numbers of nodes in gamma and in logit f, and of steps towards the peak."""

    slopes: int
    shares: int
    steps: int


class Peak(NamedTuple):
    """A Gaussian that resembles the integrand. Its centre may lie beyond the range of gamma."""

    slope: Array
    logit_share: Array
    slope_width: Array
    tilt: Array  # d logit f / d gamma along the ridge

    def ridge(self, slope: Array) -> Array:
        share = self.logit_share + self.tilt * (slope - self.slope)
        return jnp.clip(share, -_LOGIT_LIMIT, _LOGIT_LIMIT)

    def within_range(self) -> tuple[Array, Array]:
        slope = jnp.clip(self.slope, *SLOPE_RANGE)
        return slope, self.ridge(slope)


def find_peak(misfit: Misfit, slope: Array, logit_share: Array, steps: int) -> Peak:
    def step(_: int, peak: Peak) -> Peak:
        slope, share = peak.within_range()
        residuals, by_share, curvature, shift = _across_ridge(misfit, slope, share)
        _, by_slope = jax.jvp(lambda at: misfit(at, share), (slope,), (jnp.ones_like(slope),))
        tilt = -_dot(by_slope, by_share) / curvature
        precision = _dot(by_slope, by_slope) - tilt**2 * curvature
        move = -(_dot(residuals, by_slope) + tilt * _dot(residuals, by_share)) / precision
        return Peak(slope + move, share + shift + tilt * move, rsqrt(precision), tilt)

    return jax.lax.fori_loop(0, steps, step, Peak(slope, logit_share, 0 * slope, 0 * slope))


def nodes(misfit: Misfit, peak: Peak, skew: Array, rule: Rule) -> tuple[Array, Array, Array]:
    """gamma, logit f and the area of each node. They broadcast to (shares, slopes, lenses).

    A skew from 0 to below 1 spreads the nodes at low gamma and crowds them at high gamma.
    """
    slope, slope_length = _slope_nodes(peak, skew, rule.slopes)
    share = peak.ridge(slope)
    _, _, curvature, shift = _across_ridge(misfit, slope, share)
    z, length = (values[:, None, None] for values in _hermite(rule.shares))
    width = rsqrt(curvature)
    return slope, share + shift + width * z, slope_length * width * length


def _across_ridge(
    misfit: Misfit, slope: Array, share: Array
) -> tuple[Sequence[Array], Sequence[Array], Array, Array]:
    """At fixed gamma: the residuals, their derivatives, the curvature and the step to the ridge."""
    residuals, by_share = jax.jvp(lambda at: misfit(slope, at), (share,), (jnp.ones_like(share),))
    curvature = _dot(by_share, by_share) + _DAMPING
    return residuals, by_share, curvature, jnp.clip(-_dot(residuals, by_share) / curvature, -1, 1)


def _dot(first: Sequence[Array], second: Sequence[Array]) -> Array:
    return sum((a * b for a, b in zip(first, second, strict=True)), jnp.zeros(()))


def _hermite(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and lengths for the plain integral of a function that resembles exp(-z^2 / 2)."""
    z, weights = np.polynomial.hermite_e.hermegauss(count)
    return z, weights * np.exp(z**2 / 2)


def _slope_nodes(peak: Peak, skew: Array, count: int) -> tuple[Array, Array]:
    """Hermite nodes and lengths, at the same quantiles of a skewed Gaussian cut to gamma's range.

    gamma = centre + width (z - skew (sqrt(a^2 + z^2) - a)), for a unit Gaussian z and a = _BEND.
    """
    reach = 30 * peak.slope_width  # as far as erfc has digits
    centre = jnp.clip(peak.slope, SLOPE_RANGE[0] - reach, SLOPE_RANGE[1] + reach)
    ends = (np.array(SLOPE_RANGE)[:, None] - centre) / peak.slope_width - skew * _BEND
    ends = (ends + skew * jnp.sqrt(ends**2 + _BEND**2 * (1 - skew**2))) / (1 - skew**2)
    # Mirror z where that makes a far tail the lower one, which is accurate.
    side = jnp.where(centre < np.mean(SLOPE_RANGE), -1.0, 1.0)
    below = jax.lax.erfc(-side * ends / np.sqrt(2)) / 2
    least, mass = jnp.minimum(*below), abs(below[1] - below[0])

    nodes, length = (values[:, None] for values in _hermite(count))
    z = side * ndtri(jnp.minimum(least + mass * scipy.special.ndtr(nodes), 1 - 1e-16))
    root = jnp.sqrt(_BEND**2 + z**2)
    stretch = peak.slope_width * (1 - skew * z / root) * mass * jnp.exp((z**2 - nodes**2) / 2)
    return centre + peak.slope_width * (z - skew * (root - _BEND)), length * stretch
