"""Piecewise-polynomial tables of smooth functions."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from lensval.numerics.quadrature import Floats


class Panels(NamedTuple):
    """Equal panels over [start, stop], each with `order` Chebyshev-Lobatto nodes.

    Neighbours share their end node, so the interpolant is continuous.
    """

    start: float
    stop: float
    width: float
    order: int

    @property
    def count(self) -> int:
        return round((self.stop - self.start) / self.width)

    @property
    def _offsets(self) -> Floats:
        return -np.cos(np.linspace(0, np.pi, self.order)) / 2

    @property
    def nodes(self) -> Floats:
        """Where to evaluate the function: an array of shape (panels, order)."""
        return self.start + self.width * (np.arange(self.count)[:, None] + 0.5 + self._offsets)

    def fit(self, values: Any) -> Any:
        """Polynomial coefficients from values of shape (panels, order, columns)."""
        return np.linalg.inv(np.vander(self._offsets)) @ values

    def evaluate(self, coefficients: Any, s: Array) -> Array:
        """The columns at s, along a last axis. The caller keeps s within [start, stop]."""
        position = (s - self.start) / self.width
        panel = jnp.clip(position.astype(jnp.int32), 0, self.count - 1)
        offset = (position - panel - 0.5)[..., None]
        local = jnp.asarray(coefficients).at[panel].get(mode="promise_in_bounds")
        value = local[..., 0, :]
        for power in range(1, self.order):
            value = value * offset + local[..., power, :]
        return value
