"""Extra noise under the quasar images, for a PSF that is not quite theirs."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar

from lensval.models.model import LensModel, evaluate
from lensval.models.observation import Observation
from lensval.numerics.quadrature import Floats


def with_psf_error(
    observation: Observation, model: LensModel, theta: Floats
) -> tuple[Observation, float]:
    """sigma^2 + (alpha I)^2, where I is the quasars' light, and the likeliest fraction alpha.

    This is Eq 16 of Li et al. 2026 with one alpha for the whole PSF, fitted to the residuals.
    """
    quasars = [model.names.index(f"flux_{label}") for label in model.scene.labels]
    without = theta.copy()
    without[quasars] = 0
    image, extended = (np.asarray(evaluate(model, t).prediction.image) for t in (theta, without))
    used = np.isfinite(observation.sigma)

    def sigma(alpha: float) -> Floats:
        return np.hypot(observation.sigma, alpha * (image - extended))

    def cost(alpha: float) -> float:
        noise = sigma(alpha)[used]
        return float(np.sum(((observation.image - image)[used] / noise) ** 2 / 2 + np.log(noise)))

    alpha = float(minimize_scalar(cost, bounds=(0, 1), method="bounded").x)
    return replace(observation, sigma=sigma(alpha)), alpha
