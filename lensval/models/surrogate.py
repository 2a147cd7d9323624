"""A cheap stand-in for the likelihood, whose image part is a Gaussian in a few features."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lensval.models.model import LensModel
from lensval.models.rays import Rays
from lensval.models.scene import Trace
from lensval.numerics.quadrature import Floats

_ANCHORS_RANGE = 64
Linear = tuple[Floats, Floats]  # residuals, and their Jacobian


class Quadratic:
    """log L = slope . d - d . curvature . d / 2, with d = features - origin."""

    def __init__(self, curvature: Floats, slope: Floats, origin: Floats) -> None:
        self._origin, self._scale = origin, np.sqrt(np.abs(np.diag(curvature)))
        unit = np.where(self._scale > 0, self._scale, 1)
        self._strengths, self._axes = np.linalg.eigh(curvature / np.outer(unit, unit))
        self._slope = slope / unit @ self._axes

    def as_residuals(self, damping: float = 0.0) -> tuple[Floats, Floats]:
        """The root and target that make it -|root @ features - target|^2 / 2 plus a constant."""
        strength = np.sqrt(np.maximum(self._strengths, 1e-14) + damping)
        root = strength[:, None] * self._axes.T * self._scale
        return root, self._slope / strength + root @ self._origin


class Surrogate(eqx.Module):
    """Residuals whose -|r|^2 / 2 is the log-likelihood, up to a constant.

    First come the image's, linear in the features (the anchor rays' two coordinates, the lens light
    at its anchors, and the parameters), and then the model's `point_residuals`.
    """

    model: LensModel
    ray_anchors: Rays
    light_anchors: Array
    roots: list[Array]
    target: Array
    jacobians: Array

    def __init__(
        self,
        model: LensModel,
        rays: Rays,
        light: Array,
        root: Floats,
        target: Floats,
        jacobians: Any,
    ) -> None:
        self.model, self.ray_anchors, self.light_anchors = model, rays, light
        ends = np.cumsum([rays.xy.shape[1], rays.xy.shape[1], light.shape[1]])
        self.roots = list(map(jnp.asarray, np.hsplit(root, ends)))
        self.target, self.jacobians = jnp.asarray(target), jnp.asarray(jacobians)

    def __call__(self, theta: Sequence[Array]) -> Array:
        image, trace = self.parts(theta)
        # The arcs fix these Jacobians, and holding them keeps a bad start off their singularities.
        held = trace._replace(jacobians=self.jacobians)
        return jnp.append(image, self.model.point_residuals(held))

    def for_model(self, model: LensModel) -> Surrogate:
        """The same image, with the point residuals of another model of the same parameters."""
        return eqx.tree_at(lambda surrogate: surrogate.model, self, model)

    def linearised(self, theta: Floats, *pieces: str) -> Linear:
        """The residuals of the "image" and the "points", or of `pieces`, and their derivatives.

        "misses" are how far the quasar images' rays miss the source.
        """
        linear = jax.device_get(_linearised(self, theta))
        values, jacobians = zip(*(linear[p] for p in pieces or ("image", "points")), strict=True)
        return np.concatenate(values), np.concatenate(jacobians)

    def parts(self, theta: Sequence[Array]) -> tuple[Array, Trace]:
        """The image's residuals, and the trace of the anchors."""
        scene, values = self.model.scene, self.model.values(theta)
        quicker = replace(scene, accuracy=replace(scene.accuracy, radial_range=_ANCHORS_RANGE))
        trace = quicker.trace(values, self.ray_anchors)
        features = *trace.rays, scene.lens_light(values, self.light_anchors), jnp.asarray(theta)
        # Piece by piece, because XLA does not vectorise what it fuses into a concatenation.
        image = sum(piece @ root.T for root, piece in zip(self.roots, features, strict=True))
        return image - self.target, trace


@eqx.filter_jit
def _linearised(surrogate: Surrogate, theta: Any) -> dict[str, tuple[Array, Array]]:
    def pieces(theta: Array) -> tuple[dict[str, Array], dict[str, Array]]:
        image, trace = surrogate.parts(jnp.unstack(theta))
        points = surrogate.model.point_residuals(trace)
        values = {"image": image, "points": points, "misses": trace.misses.ravel()}
        return values, values

    jacobians, values = jax.jacfwd(pieces, has_aux=True)(theta)
    return {name: (values[name], jacobians[name]) for name in values}
