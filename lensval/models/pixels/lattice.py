"""Many rays from few. Away from the centres of mass, a coarse lattice of rays fixes all between.

Lagrange interpolation through 8 x 8 nodes is good to 1e-6 of a mass's deflection, once that
mass is 9 spacings away. Nearer rays are traced as they are.
"""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import ndimage
from scipy.interpolate import BarycentricInterpolator

from lensval.models.pixels.arcs import MARKERS, Arcs, shared_size
from lensval.numerics.arrays import floats, stored, take
from lensval.numerics.quadrature import Floats

_TAPS, _CLEARANCE = 8, 9  # nodes
_SPACING, _DRIFT = 0.06, 0.1  # arcsec between nodes, and that a centre may move in a fit


class Lattice(eqx.Module):
    """Gives a smooth function at the arcs' rays from its values at `xy`: the markers come first."""

    xy: Array  # (2, traced)
    slots: Array  # the place in `xy` of each node of a square
    weights: Array  # (sub-pixels between nodes, taps)
    picks: Array  # each ray's place among the values at `xy`, followed by the interpolated ones

    def __init__(self, sub_pixels: Array | Floats, arcs: Arcs) -> None:
        """`sub_pixels` holds x and y: (2, rows, columns)."""
        points = np.tensordot([1, 1j], np.asarray(sub_pixels), 1)
        origin = points[0, 0]
        down, across = points[1, 0] - origin, points[0, 1] - origin
        step, rays = max(round(_SPACING / abs(across)), 1), points.flat[arcs.places]
        clearance = _CLEARANCE * step * abs(across) + _DRIFT
        exact = np.abs(rays[:, None] - arcs.centers).min(axis=1) < clearance
        exact[:MARKERS] = True

        index = np.array(np.unravel_index(arcs.places, points.shape))
        corner = index.min(axis=1, keepdims=True)
        cell, phase = np.divmod(index - corner, step)
        cells = _TAPS * (cell.max() // _TAPS + 1)
        needed = np.zeros((cells + _TAPS - 1,) * 2, bool)
        needed[*cell[:, ~exact]] = True
        needed = ndimage.maximum_filter(needed, _TAPS, mode="constant", origin=_TAPS // 2 - 1)
        rows, columns = corner + step * (np.array(np.nonzero(needed)) + 1 - _TAPS // 2)
        traced = np.append(rays[exact], origin + rows * down + columns * across)
        traced = np.resize(traced, shared_size(len(traced)))

        slots = np.zeros(needed.shape, np.int32)
        slots[needed] = exact.sum() + np.arange(needed.sum())
        # `__call__` leaves the rows' phase and cell first, and then the columns'.
        fine = np.ravel_multi_index((phase[0], cell[0], phase[1], cell[1]), (step, cells) * 2)
        lagrange = BarycentricInterpolator(np.arange(_TAPS) + 1 - _TAPS // 2, np.eye(_TAPS), rng=0)
        self.xy, self.slots = floats([traced.real, traced.imag]), jnp.asarray(slots)
        self.weights = floats(lagrange(np.arange(step) / step))
        self.picks = jnp.asarray(np.where(exact, exact.cumsum() - 1, len(traced) + fine), jnp.int32)

    def __call__(self, values: Array) -> Array:
        fine = self._refine(self._refine(take(values, self.slots.T)).T)
        return take(jnp.append(values, fine), self.picks)

    def _refine(self, nodes: Array) -> Array:
        """Along the first axis."""
        nodes, cells = stored(nodes), len(nodes) - _TAPS + 1
        windows = jnp.stack([nodes[tap : tap + cells] for tap in range(_TAPS)])
        return jnp.tensordot(self.weights, windows, 1).reshape(-1, nodes.shape[1])
