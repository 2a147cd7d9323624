"""Extra noise under the quasar images, for a PSF that is not quite theirs."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np
from scipy.optimize import minimize_scalar

from lensval.imaging import Camera
from lensval.models.observation import Observation
from lensval.numerics.quadrature import Floats

_GENEROUS = 0.1


def quasar_variance(observation: Observation, psf_variance: Floats, quasars: Floats) -> Floats:
    """The sum over quasars (x, y, flux) of flux^2 times the PSF's variance at each."""
    (x, y, flux), total = quasars, psf_variance.sum()
    if not total:
        return np.zeros_like(observation.image)
    # A bilinear shift keeps a variance positive.
    camera = Camera(observation.grid, psf_variance, 1, shift="bilinear")
    return np.maximum(np.asarray(_render(camera, (x, y, flux**2 * total))), 0)


def with_relative_error(observation: Observation, quasars: Floats) -> Observation:
    """With a generous error in every pixel of the PSF, for a search that has not measured it."""
    variance = (_GENEROUS * observation.psf / observation.psf.sum()) ** 2
    return _noisier(observation, quasar_variance(observation, variance, quasars))


def with_psf_error(
    observation: Observation, image: Floats, quasars: Floats
) -> tuple[Observation, float | None]:
    """sigma^2 + sum_i (alpha I_i)^2, where I_i is a quasar image's light (Li et al. 2026, Eq 16).

    alpha^2 is the observation's variance map over its PSF squared. Without a map, one alpha is
    fitted to the residuals of the model `image`, and returned.
    """
    if observation.psf_variance is not None:
        return _noisier(
            observation, quasar_variance(observation, observation.psf_variance, quasars)
        ), None
    used, square = observation.used, (observation.psf / observation.psf.sum()) ** 2
    extra, misfit = quasar_variance(observation, square, quasars), (observation.image - image)[used]

    def cost(alpha: float) -> float:
        variance = observation.sigma[used] ** 2 + alpha**2 * extra[used]
        return float(np.sum(misfit**2 / variance + np.log(variance)))

    alpha = float(minimize_scalar(cost, bounds=(0, 1), method="bounded").x)
    return _noisier(observation, alpha**2 * extra), alpha


def with_corrected_psf_error(
    observation: Observation, correction: Floats, image: Floats, quasars: Any
) -> tuple[Observation, float | None]:
    """The noise of `with_psf_error` for the PSF times exp(`correction`). The PSF stays as given."""
    corrected = replace(observation, psf=observation.psf * np.exp(correction))
    noisier, alpha = with_psf_error(corrected, image, np.array(quasars))
    return replace(observation, sigma=noisier.sigma), alpha


def _noisier(observation: Observation, variance: Floats) -> Observation:
    return replace(observation, sigma=np.sqrt(observation.sigma**2 + variance))


@jax.jit
def _render(camera: Camera, points: tuple[Any, Any, Any]) -> jax.Array:
    return camera.render(points=points)
