"""Piecewise-polynomial tables of smooth functions."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lensval.numerics.arrays import take
from lensval.numerics.quadrature import Floats


class Functions(NamedTuple):
    """Several functions at the same points: function m is `at(rows[m])`.

    Evaluating one at a time lets XLA fuse each look-up into its consumer. `at` is linear, so rows
    may be combined first.
    """

    rows: Array
    at: Callable[[Array], Array] = lambda values: values

    def stacked(self) -> Array:
        return jax.vmap(self.at)(self.rows)


class Panels(NamedTuple):
    """Equal panels over [start, stop], each with `order` Chebyshev-Lobatto nodes.

    Neighbours share their end node, so the interpolant is continuous.
    """

    start: float
    stop: float
    width: float
    order: int

    @property
    def size(self) -> int:
        return round((self.stop - self.start) / self.width)

    @property
    def _offsets(self) -> Floats:
        return -np.cos(np.linspace(0, np.pi, self.order)) / 2

    @property
    def nodes(self) -> Floats:
        """Where to evaluate the function: an array of shape (panels, order)."""
        return self.start + self.width * (np.arange(self.size)[:, None] + 0.5 + self._offsets)

    def fit(self, values: Any) -> Any:
        """Polynomial coefficients (functions, order, panels) from values at the nodes."""
        return np.linalg.inv(np.vander(self._offsets)) @ values.mT

    def interpolate(self, coefficients: Any, s: Array) -> Functions:
        """The fitted functions at s, which the caller keeps within [start, stop]."""
        position = (s - self.start) / self.width
        panel = jnp.clip(position.astype(jnp.int32), 0, self.size - 1)
        offset = position - panel - 0.5

        def at(powers: Array) -> Array:
            value = jnp.zeros(())
            for power in powers:
                value = value * offset + take(power, panel)
            return value

        return Functions(jnp.asarray(coefficients), at)


def one_panel(
    functions: Callable[[Array], Array], s: Array, widest: float, order: int
) -> Functions:
    """The rows of `functions(s)` as polynomials over the span of s, or NaN if it exceeds `widest`.

    Their coefficients are the same at every point, so XLA vectorises them fully.
    """
    start, span = jax.lax.stop_gradient((s.min(), jnp.ptp(s) + 1e-3))
    panel = Panels(0, 1, 1, order)
    nodes = start + jnp.where(span > widest, jnp.nan, span) * panel.nodes
    offset = (s - start) / span - 0.5
    coefficients = panel.fit(functions(nodes))[..., 0]
    return Functions(coefficients, lambda powers: jnp.polyval(powers, offset, unroll=order))
