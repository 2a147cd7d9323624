"""The likelihood of a lensed quasar: its image, its common source and its delays."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
import numpyro
from jax import Array

from lensval import light, mass
from lensval.cosmology import FlatLCDM
from lensval.imaging import Camera, gaussian_log_likelihood
from lensval.inference.priors import Prior, split_residual
from lensval.lensing import time_delays
from lensval.models import parameters
from lensval.models.observation import Observation
from lensval.models.parameters import Values
from lensval.models.settings import FitConfig, ModelSettings
from lensval.numerics.arrays import Module

TOLERANCE = 1e-6  # of the deflections in a fit
_PROBE = 1e-5  # arcsec between the rays whose difference gives the Jacobian at a quasar image


class Trace(NamedTuple):
    """All that the mass does to the data.

    Source-plane positions are in the host's frame, where it is round and of unit size, so a
    mass-sheet transform changes none of them.
    """

    rays: tuple[Array, Array]
    misses: Array  # (images, 2): from the quasar to where each image's ray lands
    jacobians: Array  # (images, 2, 2): of that position with respect to the image's
    arrivals: Array  # (images,): days after the first label


class Prediction(NamedTuple):
    trace: Trace
    lens_light: Array  # (rays,)
    image: Array


class Scene(Module):
    """Predictions from a mapping of parameter names to values."""

    settings: ModelSettings = eqx.field(static=True)
    labels: tuple[str, ...] = eqx.field(static=True)
    accuracy: mass.Accuracy = eqx.field(static=True)
    camera: Camera

    @property
    def direct_light_names(self) -> tuple[str, ...]:
        """The parameters of all light but the host's, which is seen through the lens."""
        quasars = parameters.quasar_names(self.labels)
        return *parameters.lens_light_names(self.settings), *quasars, "background"

    def quasars(self, values: Values) -> tuple[Array, Array, Array]:
        x, y, flux = (
            jnp.array([values[f"{name}_{label}"] for label in self.labels])
            for name in ("x", "y", "flux")
        )
        return x, y, flux

    @property
    def rays(self) -> Array:
        """x and y of every sub-pixel: (2, rays)."""
        return self.camera.rays.reshape(2, -1)

    def lens_light(self, values: Values, rays: Array) -> Array:
        return parameters.build_lens_light(self.settings, values).brightness(*rays)

    def trace(self, values: Values, rays: Array) -> Trace:
        """Trace the quasar images and `rays`."""
        lens = parameters.build_lens(self.settings, values, self.accuracy)
        host = parameters.build_host(values)
        source = values["source_x"], values["source_y"]
        x, y, _ = self.quasars(values)
        # Three rays for each quasar image go in front: a sum, which XLA vectorises, not a join.
        count = 3 * len(x)
        places = jnp.pad(np.tile(np.eye(len(x)), 3), ((0, 0), (0, rays.shape[1])))
        probes = _PROBE * np.repeat(np.eye(3)[1:], len(x), axis=1)
        u, v = host.standardise(
            *lens.ray_shoot(*(jnp.hstack([probes, rays]) + jnp.stack([x, y]) @ places))
        )
        at, along_x, along_y = jnp.stack([u[:count], v[:count]], axis=-1).reshape(3, -1, 2)
        cosmology = FlatLCDM(values["H0"], values["Omega_m"])
        distance = cosmology.time_delay_distance(self.settings.z_lens, self.settings.z_source)
        return Trace(
            rays=(u[count:], v[count:]),
            misses=at - jnp.stack(host.standardise(*source)),
            jacobians=jnp.stack([along_x - at, along_y - at], axis=-1) / _PROBE,
            arrivals=time_delays(lens.fermat_potential(x, y, *source), distance),
        )

    def render(self, values: Values, traced: tuple[Array, Array], lens_light: Array) -> Array:
        """The image, from each sub-pixel's place in the host's frame and its lens light."""
        host = light.Sersic(
            2 * jnp.pi * values["host_brightness"], jnp.ones(()), values["host_n_sersic"]
        )
        sky = (host.brightness(*traced) + lens_light).reshape(self.camera.rays.shape[1:])
        return self.camera.render(sky, self.quasars(values)) + values["background"]

    def predict(self, values: Values) -> Prediction:
        trace, lens_light = self.trace(values, self.rays), self.lens_light(values, self.rays)
        return Prediction(trace, lens_light, self.render(values, trace.rays, lens_light))


class LensModel(Module):
    """The likelihood of one observation, as a function of a vector in the order of `names`."""

    names: tuple[str, ...] = eqx.field(static=True)
    scene: Scene
    image: Array
    inverse_sigma: Array
    delay_pairs: Array
    delay_data: Array

    def __init__(self, config: FitConfig, observation: Observation, prior: Prior) -> None:
        settings, labels = config.model, tuple(config.images)
        camera = Camera(observation.grid, observation.psf, settings.supersampling, settings.binning)
        self.names = prior.names
        self.scene = Scene(settings, labels, _accuracy(settings, prior), camera)
        self.image, self.inverse_sigma = (
            jnp.asarray(observation.image),
            jnp.asarray(1 / observation.sigma),
        )
        pairs = [[labels.index(label) for label in delay.pair] for delay in config.delays]
        self.delay_pairs = jnp.asarray(np.array(pairs, int).reshape(-1, 2).T)
        self.delay_data = jnp.asarray(
            np.reshape([(d.days, *d.widths) for d in config.delays], (-1, 3)).T
        )

    def values(self, theta: Iterable[Any]) -> dict[str, Any]:
        # Unstacking has a cheap derivative, which indexing entry by entry does not.
        entries = jnp.unstack(theta) if isinstance(theta, Array) else theta
        return dict(zip(self.names, entries, strict=True))

    def point_residuals(self, trace: Trace) -> Array:
        """In units of their errors: each image's offset from the model's, then each delay's.

        The offset is the inverse Jacobian times the miss, and has the width `astrometric_error`.
        That is the common-source condition, as a density in the image plane.
        """
        ((a, b), (c, d)), (u, v) = jnp.moveaxis(trace.jacobians, 0, -1), trace.misses.T
        offsets = jnp.stack([d * u - b * v, a * v - c * u]).ravel() / jnp.tile(a * d - b * c, 2)
        delays = jnp.subtract(*trace.arrivals[self.delay_pairs])
        return jnp.append(
            offsets / self.scene.settings.astrometric_error,
            split_residual(delays, *self.delay_data),
        )

    def chi_square(self, image: Array) -> float:
        return float(np.sum(np.square((np.asarray(image) - self.image) * self.inverse_sigma)))

    def log_likelihood(self, theta: Array) -> Array:
        return self.score(self.scene.predict(self.values(theta)))

    def score(self, prediction: Prediction) -> Array:
        """The log-likelihood of a prediction."""
        trace, _, image = prediction
        widths = jnp.append(
            jnp.full(trace.misses.size, self.scene.settings.astrometric_error),
            self.delay_data[1:].mean(axis=0),
        )
        points = -(self.point_residuals(trace) ** 2) / 2 - jnp.log(np.sqrt(2 * np.pi) * widths)
        return gaussian_log_likelihood(image, self.image, self.inverse_sigma) + points.sum()


class Evaluation(NamedTuple):
    """The exact model at one parameter vector."""

    theta: Array
    prediction: Prediction
    log_likelihood: Array


@eqx.filter_jit
def evaluate(model: LensModel, theta: Any) -> Evaluation:
    prediction = model.scene.predict(model.values(theta))
    return Evaluation(theta, prediction, model.score(prediction))


def numpyro_model(model: LensModel, prior: Prior) -> None:
    """The posterior as a NumPyro model, with one sample site for each free parameter."""
    numpyro.factor("data", model.log_likelihood(prior.sample()))


def _accuracy(settings: ModelSettings, prior: Prior) -> mass.Accuracy:
    """Enough series terms for the flattest shape that the prior allows."""
    largest = dict(zip(prior.names, np.maximum(-prior.low, prior.high), strict=True))
    stars = range(1, settings.gaussians + 1) if settings.mass == "composite" else ()
    pairs = [("e1", "e2"), *((f"light_e1_{i}", f"light_e2_{i}") for i in stars)]
    ellipticity = max(np.hypot(largest[first], largest[second]) for first, second in pairs)
    return mass.Accuracy(TOLERANCE, float((1 - ellipticity) / (1 + ellipticity)))
