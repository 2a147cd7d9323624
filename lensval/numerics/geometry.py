"""The one convention for ellipses: e1 + i e2 = (1-q)/(1+q) exp(2 i phi), R^2 = q x'^2 + y'^2/q."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


def circularise(x: ArrayLike, y: ArrayLike, e1: ArrayLike, e2: ArrayLike) -> tuple[Array, Array]:
    """w = (z - e conj(z)) / sqrt(1 - |e|^2), for z = x + i y. |w| is the elliptical radius R."""
    x, y, e1, e2 = map(jnp.asarray, (x, y, e1, e2))
    stretch = 1 / jnp.sqrt(1 - e1**2 - e2**2)
    return (1 - e1) * stretch * x - e2 * stretch * y, (1 + e1) * stretch * y - e2 * stretch * x


def axis_ratio(e1: ArrayLike, e2: ArrayLike) -> Array:
    """q = (1 - |e|) / (1 + |e|). The tiny term keeps its gradient finite at e = 0."""
    ellipticity = jnp.sqrt(jnp.square(e1) + jnp.square(e2) + 1e-30)
    return (1 - ellipticity) / (1 + ellipticity)
