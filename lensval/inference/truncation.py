"""Standard normals mapped into a Gaussian that is cut by bounds."""

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.special import ndtr, ndtri


def draw_within(
    root: Array, descent: Array, drawn: Array, normals: Array, low: Array, high: Array
) -> tuple[Array, Array]:
    """Solve root @ x = descent + noise from the last row up, and give the log-Jacobian.

    Where `drawn`, the noise is a standard normal cut so that x stays within bounds; elsewhere, 0.
    """

    def one(x: Array, i: Array) -> tuple[Array, Array]:
        width = 1 / root[i, i]
        best = (descent[i] - root[i] @ x) * width
        below = jnp.where(drawn[i], (low[i] - best) / width, -1)
        above = jnp.where(drawn[i], (high[i] - best) / width, 1)
        cut, log_slope = _truncate(normals[i], below, above)
        return x.at[i].set(best + drawn[i] * cut * width), drawn[i] * (log_slope + jnp.log(width))

    x, log_slopes = lax.scan(one, jnp.zeros_like(descent), jnp.arange(len(descent)), reverse=True)
    return x, log_slopes.sum()


def _truncate(normal: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """The same quantile of a standard normal cut to [low, high], and the log of the map's slope."""
    # Each tail is computed from its own side, where the CDF keeps its precision.
    under, over = ndtr(low), ndtr(-high)
    mass = jnp.where(low > 0, ndtr(-low) - over, ndtr(high) - under)
    below, above = under + mass * ndtr(normal), over + mass * ndtr(-normal)
    cut = jnp.where(below < above, 1, -1) * ndtri(jnp.minimum(below, above))
    return cut, jnp.log(mass) + (cut**2 - normal**2) / 2
