"""A preconditioner for fields of many thousand unknowns, learned from random gradients.

If r are a problem's residuals and J their Jacobian, J^T applied to white noise has the covariance
J^T J. Each layer whitens those samples within small tiles. The symmetric square root keeps an
unknown near its place, so the next layer's shifted tiles take up what crossed the borders. Patterns
much larger than a tile would still be sluggish, so the softest of those are stretched apart.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg
from jax import Array

from lensval.numerics.quadrature import Floats

_SOFT = 96


class Blocks(NamedTuple):
    """A linear map M for which M^T J^T J M is near the identity."""

    scale: Array
    tiles: list[Array]  # for each layer, the indices in each tile: (tiles, size)
    matrices: list[Array]
    soft: Array  # orthonormal rows, in the whitened unknowns
    stretch: Array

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
        unstretched = np.zeros((0, len(scale))), np.zeros(0)
        return cls(*jax.device_put((scale, list(layers), matrices, *unstretched)))

    def stretched(self, gradients: Floats, patterns: Floats) -> Self:
        """Whitened too in the softest sums of the rows of `patterns`."""
        count, whitened, pulls = len(patterns), self.inverse(patterns), gradients @ patterns.T
        # With no allowance for the fitted patterns, the least curvatures would come out too low.
        curvature = pulls.T @ pulls / (len(pulls) - count)
        strengths, axes = scipy.linalg.eigh(curvature, whitened @ whitened.T)
        kept, spare = min(count, _SOFT), max(_SOFT - count, 0)  # One shape, for one compilation.
        soft = np.pad(axes[:, :kept].T @ whitened, ((0, spare), (0, 0)))
        stretch = np.pad(np.minimum(strengths[:kept], 1) ** -0.5, (0, spare), constant_values=1)
        return self._replace(soft=jnp.asarray(soft), stretch=jnp.asarray(stretch))

    def __call__(self, whitened: Array) -> Array:
        whitened = self._stretch(whitened)
        for tiles, matrices in zip(self.tiles[::-1], self.matrices[::-1], strict=True):
            whitened = _mix(whitened, tiles, matrices)
        return self.scale * whitened

    def inverse(self, mapped: Floats) -> Floats:
        """Along the last axis."""
        scale, layers, matrices, soft, stretch = jax.device_get(tuple(self))
        rows = np.asarray(mapped) / scale
        for tiles, each in zip(layers, matrices, strict=True):
            rows[..., tiles] = np.matvec(np.linalg.inv(each), rows[..., tiles])
        return rows + (1 / stretch - 1) * (rows @ soft.T) @ soft

    def transposed(self, gradient: Array) -> Array:
        gradient = self.scale * gradient
        for tiles, matrices in zip(self.tiles, self.matrices, strict=True):
            gradient = _mix(gradient, tiles, matrices)
        return self._stretch(gradient)

    def _stretch(self, vector: Array) -> Array:
        return vector + (self.stretch - 1) * (self.soft @ vector) @ self.soft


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
