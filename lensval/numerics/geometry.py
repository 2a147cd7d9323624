"""The one convention for ellipses: e1 + i e2 = (1-q)/(1+q) exp(2 i phi), R^2 = q x'^2 + y'^2/q."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


def circularise(x: ArrayLike, y: ArrayLike, e1: ArrayLike, e2: ArrayLike) -> tuple[Array, Array]:
    """w = (z - e conj(z)) / sqrt(1 - |e|^2), for z = x + i y. |w| is the elliptical radius R."""
    x, y, e1, e2 = map(jnp.asarray, (x, y, e1, e2))
    stretch = 1 / jnp.sqrt(1 - e1**2 - e2**2)
    return ((1 - e1) * x - e2 * y) * stretch, ((1 + e1) * y - e2 * x) * stretch
