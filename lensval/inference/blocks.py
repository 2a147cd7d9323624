"""A preconditioner for fields of many thousand unknowns, learned from random gradients.

If r are a problem's residuals and J their Jacobian, J^T applied to white noise has the covariance
J^T J. Each layer whitens those samples within small tiles. The symmetric square root keeps an
unknown near its place, so the next layer's shifted tiles take up what crossed the borders.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from lensval.numerics.quadrature import Floats


class Blocks(NamedTuple):
    """A linear map M for which M^T J^T J M is near the identity."""

    scale: Array
    tiles: list[Array]  # for each layer, the indices in each tile: (tiles, size)
    matrices: list[Array]

    @classmethod
    def learn(cls, gradients: Floats, layers: Sequence[np.ndarray]) -> Self:
        """`gradients` has a sample in each row, and needs several times a tile's size of them."""
        scale = 1 / np.sqrt(np.mean(gradients**2, axis=0))
        samples, matrices = np.ascontiguousarray((gradients * scale).T), []
        for tiles in layers:
            local = samples[tiles]
            strengths, axes = np.linalg.eigh(local @ local.mT / len(gradients))
            matrices.append(axes / np.sqrt(np.maximum(strengths, 1e-13))[:, None] @ axes.mT)
            samples[tiles] = matrices[-1] @ local
        return cls(jnp.asarray(scale), [*map(jnp.asarray, layers)], [*map(jnp.asarray, matrices)])

    def __call__(self, whitened: Array) -> Array:
        for tiles, matrices in zip(self.tiles[::-1], self.matrices[::-1], strict=True):
            whitened = _mix(whitened, tiles, matrices)
        return self.scale * whitened

    def inverse(self, mapped: Array | Floats) -> Array:
        vector = jnp.asarray(mapped) / self.scale
        for tiles, matrices in zip(self.tiles, self.matrices, strict=True):
            vector = _mix(vector, tiles, jnp.asarray(np.linalg.inv(matrices)))
        return vector

    def transposed(self, gradient: Array) -> Array:
        gradient = self.scale * gradient
        for tiles, matrices in zip(self.tiles, self.matrices, strict=True):
            gradient = _mix(gradient, tiles, matrices)
        return gradient


def square_tiles(indices: np.ndarray, side: int, shift: int) -> np.ndarray:
    """As many whole tiles as fit in a 2-D array of indices, taken as periodic, from `shift` on."""
    rows, columns = np.array(indices.shape) // side
    covered = np.roll(indices, (-shift, -shift), (0, 1))[: rows * side, : columns * side]
    return covered.reshape(rows, side, columns, side).swapaxes(1, 2).reshape(-1, side**2)


def _mix(vector: Array, tiles: Array, matrices: Array) -> Array:
    place = vector.at[tiles]
    local = place.get(unique_indices=True, mode="promise_in_bounds", wrap_negative_indices=False)
    mixed = jnp.einsum("tij,tj->ti", matrices, local)
    return place.set(
        mixed, unique_indices=True, mode="promise_in_bounds", wrap_negative_indices=False
    )
