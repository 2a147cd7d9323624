"""The imaging likelihood as a Gaussian in a few hundred features.

The image depends on the mass only through where rays land in the host's frame, and a few anchor
rays fix that map. Other anchors fix the lens light. The image is close to linear in their values
and in the remaining parameters, even where those of the mass and lens light are far from the best.
"""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lensval.models.anchors import Anchors
from lensval.models.model import Evaluation, LensModel
from lensval.models.surrogate import Quadratic, Surrogate
from lensval.numerics.quadrature import Floats


class Linearisation:
    """The Gauss-Newton form of the image's chi^2 in the features, about one evaluation."""

    def __init__(self, model: LensModel, anchors: tuple[Anchors, Anchors], at: Evaluation) -> None:
        (rays, light), (trace, lens_light, _) = anchors, jax.device_get(at.prediction)
        self._model, self._jacobians = model, at.prediction.trace.jacobians
        self._rays = model.scene.rays.subset(rays.indices)
        self._light = model.scene.rays.subset(light.indices).xy
        origin = *(part[rays.indices] for part in trace.rays), lens_light[light.indices], at.theta
        curvature, slope = jax.device_get(_normal_equations(model, rays, light, at))
        self._quadratic = Quadratic(curvature, slope, np.concatenate(origin))

    def surrogate(self, damping: float = 0.0) -> Surrogate:
        """`damping` adds Marquardt's penalty on moving the features."""
        root, target = self._quadratic.as_residuals(damping)
        return Surrogate(self._model, self._rays, self._light, root, target, self._jacobians)


@eqx.filter_jit
def _normal_equations(
    model: LensModel, rays: Anchors, light: Anchors, at: Evaluation
) -> tuple[Array, Array]:
    """J^T J and J^T r, for the image's residuals r and their Jacobian J in the features."""
    scene, (trace, _, image) = model.scene, at.prediction

    def direct(theta: Array) -> tuple[Array, Array]:
        values = model.values(theta)
        lens_light = scene.lens_light(values, scene.sub_pixels)
        image = scene.render(values, scene.host(values, trace.rays) + lens_light)
        return image.ravel(), lens_light[light.indices]

    def rendered(spread: Floats, factor: Any = 1) -> Array:
        return jax.lax.map(lambda sky: scene.camera.render(factor * sky).ravel(), spread)

    slopes = jax.grad(lambda traced: scene.host(model.values(at.theta), traced).sum())(trace.rays)
    own, at_anchors = jax.lax.map(jax.linearize(direct, at.theta)[1], jnp.eye(len(at.theta)))
    of_light = rendered(light.spread)
    # The light's anchors carry only what is not linear in the parameters, so gradients are exact.
    columns = [*(rendered(rays.spread, s) for s in slopes), of_light, own - at_anchors @ of_light]
    jacobian = jnp.concatenate(columns) * model.inverse_sigma.ravel()
    return jacobian @ jacobian.T, jacobian @ ((model.image - image) * model.inverse_sigma).ravel()
