"""The likelihood of a lensed quasar: its image, its common source, its delays and its stars."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
import numpyro
from jax import Array

from lensval import mass
from lensval.imaging import Camera, gaussian_log_likelihood
from lensval.inference.priors import Prior, split_residual
from lensval.models import kinematics
from lensval.models.observation import Observation, Spectra
from lensval.models.parameters import Values
from lensval.models.priors import known_light
from lensval.models.rays import prepare_rays
from lensval.models.scene import Prediction, Scene, Trace
from lensval.models.settings import FitConfig, ModelSettings
from lensval.models.supersampling import fit_supersampling
from lensval.numerics.arrays import Module, floats
from lensval.numerics.quadrature import Floats

TOLERANCE = 1e-6  # of the deflections in a fit


class LensModel(Module):
    """The likelihood of one observation, as a function of a vector in the order of `names`.

    Kinematics count only once `with_kinematics` has added them.
    """

    names: tuple[str, ...] = eqx.field(static=True)
    scene: Scene
    image: Array
    inverse_sigma: Array
    delay_pairs: Array
    delay_data: Array
    vrms: Array
    vrms_whiten: Array

    def __init__(
        self,
        config: FitConfig,
        observation: Observation,
        prior: Prior,
        accuracy: mass.Accuracy | None = None,
    ) -> None:
        settings, labels = config.model, tuple(config.images)
        camera = Camera(
            observation.grid,
            observation.psf,
            fit_supersampling(config, observation.pixel_scale),
            settings.binning,
            settings.quasar_shift,
        )
        light = {name: floats(value) for name, value in known_light(config).items()}
        largest = dict(zip(prior.names, np.maximum(-prior.low, prior.high), strict=True))
        accuracy = accuracy or series_accuracy(settings, largest | known_light(config))
        rays = prepare_rays(settings, light, accuracy, camera.rays.reshape(2, -1))
        self.names, self.scene = prior.names, Scene(settings, labels, accuracy, camera, rays, light)
        self.image, self.inverse_sigma = floats(observation.image), floats(1 / observation.sigma)
        pairs = [[labels.index(label) for label in delay.pair] for delay in config.delays]
        self.delay_pairs = jnp.asarray(np.array(pairs, int).reshape(-1, 2).T)
        self.delay_data = floats(
            np.reshape([(d.days, *d.widths) for d in config.delays], (-1, 3)).T
        )
        self.vrms, self.vrms_whiten = jnp.zeros(0), jnp.zeros((0, 0))

    def with_kinematics(self, spectra: Spectra, values: Values) -> LensModel:
        """The stars that the spectra see have the lens light of `values`."""
        scene = self.scene
        jeans = kinematics.tabulate(
            scene.settings, values, spectra, scene.accuracy.min_axis_ratio or 0
        )
        whiten = kinematics.whitening(scene.settings, values, spectra, jeans)
        return eqx.tree_at(
            lambda model: (model.scene.jeans, model.vrms, model.vrms_whiten),
            self,
            (jeans, floats(spectra.vrms), floats(whiten)),
            is_leaf=lambda node: node is None,
        )

    def values(self, theta: Iterable[Any]) -> dict[str, Any]:
        # Unstacking has a cheap derivative, which indexing entry by entry does not.
        entries = jnp.unstack(theta) if isinstance(theta, Array) else theta
        return dict(zip(self.names, entries, strict=True)) | self.scene.known_light

    def point_residuals(self, trace: Trace) -> Array:
        """In units of their errors: each image's offset from the model's, each delay's, each bin's.

        The offset is the inverse Jacobian times the miss, and has the width `astrometric_error`.
        That is the common-source condition, as a density in the image plane.
        """
        settings = self.scene.settings
        ((a, b), (c, d)), (u, v) = jnp.moveaxis(trace.jacobians, 0, -1), trace.misses.T
        offsets = jnp.stack([d * u - b * v, a * v - c * u]).ravel() / jnp.tile(a * d - b * c, 2)
        delays = jnp.subtract(*trace.arrivals[self.delay_pairs])
        return jnp.concatenate(
            [
                offsets / settings.astrometric_error if settings.common_source else jnp.zeros(0),
                split_residual(delays, *self.delay_data),
                self.vrms_whiten @ (trace.vrms[: len(self.vrms)] - self.vrms),
            ]
        )

    def chi_square(self, image: Array | Floats) -> float:
        misfit = (np.asarray(image) - np.asarray(self.image)) * np.asarray(self.inverse_sigma)
        return float(np.sum(misfit**2))

    def log_likelihood(self, theta: Array) -> Array:
        trace, _, image = self.scene.predict(self.values(theta))
        return self.score(trace, image)

    def score(self, trace: Trace, image: Array) -> Array:
        """The log-likelihood of a prediction."""
        pixels = gaussian_log_likelihood(image, self.image, self.inverse_sigma)
        return pixels + self.point_score(trace)

    def point_score(self, trace: Trace) -> Array:
        """The log-likelihood of all but the pixels."""
        settings = self.scene.settings
        widths = jnp.concatenate(
            [
                jnp.full(trace.misses.size * settings.common_source, settings.astrometric_error),
                self.delay_data[1:].mean(axis=0),
                1 / jnp.diag(self.vrms_whiten),
            ]
        )
        return jnp.sum(
            -(self.point_residuals(trace) ** 2) / 2 - jnp.log(np.sqrt(2 * np.pi) * widths)
        )


class Evaluation(NamedTuple):
    """The exact model at one parameter vector."""

    theta: Array
    prediction: Prediction
    log_likelihood: Array


@eqx.filter_jit
def evaluate(model: LensModel, theta: Any) -> Evaluation:
    prediction = model.scene.predict(model.values(theta))
    return Evaluation(theta, prediction, model.score(prediction.trace, prediction.image))


def numpyro_model(model: LensModel, prior: Prior) -> None:
    """The posterior as a NumPyro model, with one sample site for each free parameter."""
    numpyro.factor("data", model.log_likelihood(prior.sample()))


def series_accuracy(
    settings: ModelSettings, values: Values, tolerance: float = TOLERANCE, margin: float = 0.0
) -> mass.Accuracy:
    """Enough terms for the flattest shape among `values`, with `margin` more ellipticity."""
    stars = range(1, settings.gaussians + 1) if settings.mass == "composite" else ()
    pairs = [("e1", "e2"), *((f"light_e1_{i}", f"light_e2_{i}") for i in stars)]
    largest = margin + max(np.hypot(values[first], values[second]) for first, second in pairs)
    # Rounding up lets similar shapes share compiled code.
    step = max(margin, 0.02)
    ellipticity = min(step * np.ceil(largest / step + 1e-9), 0.82)
    return mass.Accuracy(tolerance, float((1 - ellipticity) / (1 + ellipticity)))
