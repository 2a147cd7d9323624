"""A few sub-pixels whose values fix a field over the whole image, for all plausible models."""

from typing import NamedTuple

import equinox as eqx
import jax
import numpy as np
import scipy.linalg
from jax import Array

from lensval.models.model import LensModel, evaluate
from lensval.numerics.quadrature import Floats
from lensval.numerics.threads import stack_map

_RAY_ANCHORS, _LIGHT_ANCHORS = 48, 96
SNAPSHOTS = 256


class Anchors(NamedTuple):
    """Indices of sub-pixels, and the matrix that spreads a field's changes there to all of them."""

    indices: np.ndarray
    spread: Floats


def choose_anchors(model: LensModel, best: Floats, plausible: Floats) -> tuple[Anchors, Anchors]:
    """Anchors for the ray map and for the lens light, from `SNAPSHOTS` rows of parameters."""
    rows = [best, *plausible[:_RAY_ANCHORS]]
    traced = np.stack(
        stack_map(lambda theta: evaluate(model, theta).prediction.trace.rays, rows), 1
    )
    rays = traced[0]
    maps = np.concatenate(traced[1:] - rays)
    # Both fields vary wildly at the lens's centre, which must not take all the modes.
    scatter = maps.std(axis=0)
    scale = np.hypot(scatter, np.median(scatter)) * (1 + np.sum(rays**2, axis=0)) ** 2
    for_rays = _interpolate(maps, scale, _RAY_ANCHORS)
    if model.scene.known_light:
        return for_rays, Anchors(np.zeros(0, int), np.zeros((0, len(scale))))
    remainders = np.asarray(_light_remainders(model, best, plausible))
    scatter = remainders.std(axis=0)
    scale = np.hypot(scatter, 0.003 * scatter.max())
    return for_rays, _interpolate(remainders, scale, _LIGHT_ANCHORS)


@eqx.filter_jit
def _light_remainders(model: LensModel, best: Floats, thetas: Floats) -> Array:
    """The lens light of each row of `thetas`, less its linear approximation about `best`."""

    def lens_light(theta: Array) -> Array:
        return model.scene.lens_light(model.values(theta), model.scene.sub_pixels)

    value, change = jax.linearize(lens_light, best)
    return jax.lax.map(lambda theta: lens_light(theta) - value - change(theta - best), thetas)


def _interpolate(fields: Floats, scale: Floats, count: int) -> Anchors:
    """Empirical interpolation (Chaturantabut & Sorensen 2010) in the modes of fields / scale."""
    scale = np.where(scale > 0, scale, 1)
    scaled = fields / scale
    modes = np.linalg.eigh(scaled @ scaled.T)[1][:, : -count - 1 : -1].T @ scaled
    modes /= np.linalg.norm(modes, axis=1, keepdims=True) + 1e-300
    indices = np.argsort(scipy.linalg.lu(modes.T, p_indices=True, check_finite=False)[0])[:count]
    spread = np.linalg.pinv(modes[:, indices], 1e-10) @ modes
    return Anchors(indices, spread * scale / scale[indices, None])
