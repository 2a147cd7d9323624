"""The imaging likelihood as a Gaussian in a few hundred features.

The image depends on the mass only through where rays land in the host's frame, and a few anchor
rays fix that map. Other anchors fix the lens light. The image is close to linear in their values
and in the remaining parameters, even where those of the mass and lens light are far from the best.
"""

from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lensval.models.anchors import Anchors
from lensval.models.model import Evaluation, LensModel, Trace
from lensval.numerics.quadrature import Floats


class Surrogate(eqx.Module):
    """Residuals whose -|r|^2 / 2 is the log-likelihood, up to a constant.

    First come the image's, linear in the features (the rays' two coordinates, the lens light and
    the parameters), and then those of the quasar images' positions and delays.
    """

    model: LensModel
    ray_anchors: Array
    light_anchors: Array
    roots: list[Array]
    target: Array
    jacobians: Array

    def __call__(self, theta: Sequence[Array]) -> Array:
        image, trace = self._parts(theta)
        # The arcs fix these Jacobians, and holding them keeps a bad start off their singularities.
        held = trace._replace(jacobians=self.jacobians)
        return jnp.append(image, self.model.point_residuals(held))

    def linearised(self, theta: Floats) -> tuple[Floats, Floats]:
        """The residuals, with the quasar images' own Jacobians, and their derivatives."""
        return jax.device_get(_linearised(self, theta)[0])

    def linearised_misses(self, theta: Floats) -> tuple[Floats, Floats]:
        """How far the quasar images' rays miss the source, and the derivatives of that."""
        return jax.device_get(_linearised(self, theta)[1])

    def _parts(self, theta: Sequence[Array]) -> tuple[Array, Trace]:
        scene, values = self.model.scene, self.model.values(theta)
        trace = scene.trace(values, self.ray_anchors)
        features = *trace.rays, scene.lens_light(values, self.light_anchors), jnp.asarray(theta)
        # Piece by piece, because XLA does not vectorise what it fuses into a concatenation.
        image = sum(root @ piece for root, piece in zip(self.roots, features, strict=True))
        return image - self.target, trace


class Linearisation:
    """The Gauss-Newton form of the image's chi^2 in the features, about one evaluation."""

    def __init__(self, model: LensModel, anchors: tuple[Anchors, Anchors], at: Evaluation) -> None:
        (rays, light), (trace, lens_light, _) = anchors, jax.device_get(at.prediction)
        self._model, self._jacobians = model, at.prediction.trace.jacobians
        self._places = [jnp.asarray(np.asarray(model.scene.rays)[:, a.indices]) for a in anchors]
        self._origin = (
            *(part[rays.indices] for part in trace.rays),
            lens_light[light.indices],
            at.theta,
        )
        curvature, slope = jax.device_get(_normal_equations(model, rays, light, at))
        self._scale = np.sqrt(np.diag(curvature))
        unit = np.where(self._scale > 0, self._scale, 1)
        self._strengths, self._axes = np.linalg.eigh(curvature / np.outer(unit, unit))
        self._slope = slope / unit @ self._axes

    def surrogate(self, damping: float = 0.0) -> Surrogate:
        """`damping` adds Marquardt's penalty on moving the features."""
        strength = np.sqrt(np.maximum(self._strengths, 1e-14) + damping)
        root = strength[:, None] * self._axes.T * self._scale
        target = self._slope / strength + root @ np.concatenate(self._origin)
        roots = list(
            map(jnp.asarray, np.hsplit(root, np.cumsum(list(map(len, self._origin)))[:-1]))
        )
        rays, light = self._places
        return Surrogate(self._model, rays, light, roots, jnp.asarray(target), self._jacobians)


@eqx.filter_jit
def _linearised(surrogate: Surrogate, theta: Any) -> list[tuple[Array, Array]]:
    def both(theta: Array) -> tuple[list[Array], list[Array]]:
        image, trace = surrogate._parts(jnp.unstack(theta))
        values = [jnp.append(image, surrogate.model.point_residuals(trace)), trace.misses.ravel()]
        return values, values

    jacobians, values = jax.jacfwd(both, has_aux=True)(theta)
    return list(zip(values, jacobians, strict=True))


@eqx.filter_jit
def _normal_equations(
    model: LensModel, rays: Anchors, light: Anchors, at: Evaluation
) -> tuple[Array, Array]:
    """J^T J and J^T r, for the image's residuals r and their Jacobian J in the features."""

    def render(
        traced: tuple[Array, Array], extra_light: Array, theta: Array
    ) -> tuple[Array, Array]:
        values = model.values(theta)
        lens_light = model.scene.lens_light(values, model.scene.rays)
        image = model.scene.render(values, traced, lens_light + extra_light)
        return image.ravel(), lens_light[light.indices]

    trace, lens_light, image = at.prediction
    change = jax.linearize(render, trace.rays, jnp.zeros_like(lens_light), at.theta)[1]
    spreads = [*map(jnp.asarray, (rays.spread, rays.spread, light.spread)), jnp.eye(len(at.theta))]
    starts = np.cumsum([0, *map(len, spreads)])

    def column(feature: Array) -> tuple[Array, Array]:
        u, v, extra_light, theta = (
            spread.at[feature - start].get(mode="fill", fill_value=0, wrap_negative_indices=False)
            for spread, start in zip(spreads, starts, strict=False)
        )
        return change((u, v), extra_light, theta)

    columns, at_anchors = jax.lax.map(column, jnp.arange(starts[-1]))
    # The light's anchors carry only what is not linear in the parameters, so gradients are exact.
    columns -= at_anchors @ columns[starts[2] : starts[3]]
    jacobian, misfit = (
        columns * model.inverse_sigma.ravel(),
        (model.image - image) * model.inverse_sigma,
    )
    return jacobian @ jacobian.T, jacobian @ misfit.ravel()
