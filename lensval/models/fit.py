"""One fit, from an observation to stored results."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.stats import chi2

from lensval.inference.diagnostics import diagnose, summarise
from lensval.inference.priors import Prior
from lensval.io.images import write_images
from lensval.io.posterior import POSTERIOR, Posterior, write_posterior
from lensval.models import parameters
from lensval.models.descent import BestFit, polish
from lensval.models.model import LensModel, evaluate
from lensval.models.observation import Observation
from lensval.models.priors import build_prior
from lensval.models.psf_error import with_psf_error
from lensval.models.sampling import Progress, sample_posterior
from lensval.models.settings import FitConfig
from lensval.models.start import find_best_fit
from lensval.numerics.quadrature import Floats

MAPS = "maps.fits"
RADII = np.geomspace(0.03, 3, 20)
# How often the right model would be said not to fit the quasars' positions and delays, at most.
POINTS_FALSE_ALARM = 1e-4
_PROFILE_DRAWS = 200
_PSF_ERROR_ROUNDS = 3


@dataclass(frozen=True)
class Fit:
    config: FitConfig
    observation: Observation
    psf_error: float
    model: LensModel
    prior: Prior
    best: BestFit
    posterior: Posterior


def fit_lens(
    config: FitConfig,
    observation: Observation,
    seed: int = 0,
    progress: Progress = lambda step: None,
    earlier: Fit | None = None,
) -> Fit:
    """The posterior. `earlier`, a fit of the same data under other priors, saves the search."""
    rng = np.random.default_rng([seed, 1])  # Apart from the stream of a mock with the same seed.
    prior = build_prior(config, observation)
    model = LensModel(config, observation, prior)
    progress("finding the best fit")
    best = (
        polish(model, prior, earlier.best, rng)
        if earlier
        else find_best_fit(model, prior, observation, rng)
    )
    used, psf_error = observation, 0.0
    for _ in range(_PSF_ERROR_ROUNDS if config.data.fit_psf_error else 0):
        progress("fitting the PSF's error")
        used, psf_error = with_psf_error(observation, model, best.optimum.theta)
        model = LensModel(config, used, prior)
        best = polish(model, prior, best, rng)
    if held := parameters.held_names(config.model):
        prior = prior.holding({name: model.values(best.optimum.theta)[name] for name in held})
        best = polish(model, prior, best, rng)
    points, sampler = _points(best), config.sampler
    if points["chi_square"] > points["limit"]:
        # The fit fails in any case, so hours of NUTS would be wasted.
        sampler = sampler.model_copy(update={"fall_back": False})
    posterior = sample_posterior(model, prior, best, sampler, rng, progress)
    return Fit(config, observation, psf_error, model, prior, best, posterior)


def write_fit(fit: Fit, folder: Path) -> dict[str, Any]:
    """Store the posterior and the maps, and return the results that a summary holds."""
    values = fit.model.values(fit.best.optimum.theta)
    trace, _, image = jax.device_get(evaluate(fit.model, fit.best.optimum.theta).prediction)
    reach = 4 * values["host_R_sersic"]
    offsets = np.linspace(-reach, reach, 101)
    host = _host(values, values["source_x"] + offsets, values["source_y"] + offsets[:, None])
    maps = {
        "data": fit.observation.image,
        "sigma": 1 / fit.model.inverse_sigma,
        "model": image,
        "source": host,
    }
    write_images(folder / MAPS, maps)
    write_posterior(folder / POSTERIOR, fit.posterior)
    arrival = dict(zip(fit.config.images, trace.arrivals, strict=True))
    draws = fit.posterior.resampled(_PROFILE_DRAWS) | fit.prior.fixed
    thetas = np.column_stack(np.broadcast_arrays(*(draws[name] for name in fit.prior.names)))
    return {
        "method": "nuts" if fit.posterior.log_weights is None else "fast",
        "diagnostics": diagnose(fit.posterior),
        "parameters": summarise(fit.posterior),
        "fixed": fit.prior.fixed,
        "best_fit": values,
        "image": {
            "chi_square": fit.model.chi_square(image),
            "pixels": int(np.isfinite(fit.observation.sigma).sum()),
            "masked": int(np.isinf(fit.observation.sigma).sum()),
            "psf_error": fit.psf_error,
            "pixel_scale": fit.observation.pixel_scale,
            "source_reach": reach,
        },
        "points": _points(fit.best),
        "delays": [
            d.model_dump() | {"model": arrival[d.pair[0]] - arrival[d.pair[1]]}
            for d in fit.config.delays
        ],
        "convergence": {"radius": RADII}
        | {
            part: np.quantile(kappa, [0.16, 0.5, 0.84], axis=0)
            for part, kappa in jax.device_get(radial_profiles(fit.model, thetas)).items()
        },
    }


@eqx.filter_jit
def radial_profiles(model: LensModel, thetas: Floats) -> dict[str, Array]:
    """Each part's convergence, averaged on circles of `RADII` about the centre: (rows, radii)."""
    circles = RADII[:, None] * np.exp(1j * np.linspace(0, 2 * np.pi, 12, endpoint=False))

    def profiles(theta: Array) -> dict[str, Array]:
        values = model.values(theta)
        x, y = values["center_x"] + circles.real, values["center_y"] + circles.imag
        parts = parameters.build_galaxy(model.scene.settings, values, model.scene.accuracy)
        return {name: jnp.mean(part.convergence(x, y), axis=1) for name, part in parts.items()}

    return jax.lax.map(profiles, thetas)


def _points(best: BestFit) -> dict[str, float]:
    """The chi^2 of the quasars' positions and delays at the best fit, and the most it may be."""
    misfit = best.surrogate.linearised(best.optimum.theta)[0][len(best.surrogate.target) :]
    limit = chi2.isf(POINTS_FALSE_ALARM, len(misfit))
    return {"chi_square": float(misfit @ misfit), "count": len(misfit), "limit": float(limit)}


@jax.jit
def _host(values: parameters.Values, x: Floats, y: Floats) -> Array:
    return parameters.build_host(values).brightness(x, y)
