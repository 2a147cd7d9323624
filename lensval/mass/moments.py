"""The Legendre moments of a profile as weighted sums of its density, and tables of them.

Every rule here has nodes in log t, where t is radius over R, and one column of weights for each of
K_0 ... K_{M-1} and psi_round / R^2.
"""

from collections.abc import Callable
from functools import cache

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.polynomial.legendre import legvander

from lensval.mass.accuracy import Accuracy
from lensval.numerics.quadrature import Floats, gauss_legendre, product_rule
from lensval.numerics.table import Functions, Panels

# The range of log(R / scale). Within it the rules hold; below is a core, and above is NaN.
INNERMOST, OUTERMOST = -24.0, 12.0


@cache
def surface_rule(accuracy: Accuracy) -> tuple[Floats, Floats]:
    """The moments as sum_k kappa(R t_k) W_km, for a kappa as sharp as a Gaussian."""

    def kernels(log_t: Floats) -> Floats:
        polynomials = legvander(2 * np.exp(2 * log_t) - 1, accuracy.terms - 1)
        return 2 * np.column_stack([polynomials, -log_t])

    edges = np.r_[np.arange(-26, -4, 0.5), np.arange(-4, 0.1, 0.25)]
    log_t, weights = product_rule(kernels, accuracy.digits + 1, edges, accuracy.terms + 30)
    return log_t, weights * np.exp(2 * log_t)[:, None]


@cache
def volume_rule(accuracy: Accuracy) -> tuple[Floats, Floats]:
    """The moments, and then kappa, as R sum_k rho(R t_k) W_km, for a spherical density rho."""
    fraction, weight = gauss_legendre(accuracy.terms)

    def envelope(log_t: Floats) -> Floats:
        """How the kernels scale far from t = 1. Moving it to the density leaves both smooth."""
        return (np.exp(3 * log_t) / (1 + np.exp(2 * log_t)))[:, None]

    def kernels(log_t: Floats) -> Floats:
        """What a shell of radius t adds, for R = 1. Within R it has caps of height `cap`."""
        t, outside = np.exp(log_t), log_t > 0
        chord = np.sqrt(np.abs(np.expm1(2 * log_t)))
        cap = np.where(outside, 1 / (t + chord), t)
        depth = cap[:, None] * fraction
        polynomials = legvander(2 * depth * (2 * t[:, None] - depth) - 1, accuracy.terms - 1)
        moments = (4 * t * cap)[:, None] * (weight @ polynomials)
        potential = 4 * t**2 * (cap / t + np.log1p(-cap / t / 2) - np.minimum(log_t, 0))
        kappa = np.where(outside, 2 * t / chord, 0)
        return t[:, None] * np.column_stack([moments, potential, kappa]) / envelope(log_t)

    outward = np.r_[0.5, 1, 2, 3, np.arange(5, 34, 4)]
    edges = np.r_[-outward[::-1], 0, outward]
    log_t, weights = product_rule(kernels, accuracy.digits, edges, accuracy.terms + 30)
    return log_t, weights * envelope(log_t)


def tabulated(
    functions: Callable[[Array], Array], log_x: Array, width: float, order: int
) -> Functions:
    """The rows of `functions(log_x)`, through a table when that takes fewer evaluations."""
    log_x = jnp.where(log_x > OUTERMOST, jnp.nan, jnp.maximum(log_x, INNERMOST))
    panels = Panels(INNERMOST, OUTERMOST, width, order)
    if log_x.size <= panels.nodes.size:
        return Functions(functions(log_x))
    return panels.interpolate(panels.fit(functions(jnp.asarray(panels.nodes))), log_x)
