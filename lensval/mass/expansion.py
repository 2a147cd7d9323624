"""A spherical density as a sum of Gaussians (Shajib 2019)."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.stats import binom

# Euler inversion of a Laplace transform (Abate & Whitt 2006). This order balances its truncation
# against round-off.
_ORDER = 14
_STEPS = np.arange(2 * _ORDER + 1)
_NODES = _ORDER * np.log(10) / 3 + 1j * np.pi * _STEPS
_WEIGHTS = (-1.0) ** _STEPS * 10 ** (_ORDER / 3) * binom.sf(_STEPS - _ORDER - 1, _ORDER, 0.5)
_WEIGHTS[0] /= 2


def gaussian_peaks(density: Callable[[Array], Array], widths: Any) -> Array:
    """The central surface density of each of the Gaussians with these log-spaced `widths`.

    rho(r) = integral A(s) exp(-r^2 / (2 s^2)) dlog(s) is a Laplace transform in r^2, so A is its
    inverse, for which `density` must take complex radii. The integral is a trapezoid sum.
    """
    amplitudes = 2 * density(widths[:, None] * np.sqrt(2 * _NODES)).real @ _WEIGHTS
    trapezoid = jnp.log(widths[1] / widths[0]) * np.r_[0.5, np.ones(len(widths) - 2), 0.5]
    return amplitudes * trapezoid * np.sqrt(2 * np.pi) * widths
