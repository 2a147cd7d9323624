"""What is stored of a fit."""

from pathlib import Path
from typing import Any

import equinox as eqx
import jax
import numpy as np
from scipy.special import logsumexp

from lensval.inference.diagnostics import summarise, weights_ess
from lensval.io.images import write_images
from lensval.io.posterior import POSTERIOR, write_posterior
from lensval.models.derived import RADII, with_derived
from lensval.models.fit import Fit, judge_image
from lensval.models.imf import imf_bands
from lensval.models.parameters import COSMOLOGY, mass_names
from lensval.models.scene import Scene
from lensval.stats import CENTRAL_68

MAPS = "maps.fits"
_PROFILE_DRAWS = 400
_NEAR_BOUND = 1.5  # sigmas; a flat posterior's median is 1.46 from its bounds


def write_fit(fit: Fit, folder: Path) -> dict[str, Any]:
    """Store the posterior and the maps, and return the results that a summary holds."""
    model, observation = fit.model, fit.observation
    values = {name: float(value) for name, value in model.values(fit.theta).items()}
    trace = jax.device_get(eqx.filter_jit(Scene.trace_points)(model.scene, model.values(fit.theta)))
    posterior = with_derived(fit.posterior, model.scene, fit.prior, int(trace.fermat.argmin()))
    with np.errstate(divide="ignore"):
        sigma = 1 / np.asarray(model.inverse_sigma)
    write_images(folder / MAPS, {"data": observation.image, "sigma": sigma} | fit.maps)
    write_posterior(folder / POSTERIOR, posterior)
    arrival, draws = (
        dict(zip(fit.config.images, trace.arrivals, strict=True)),
        posterior.resampled(_PROFILE_DRAWS),
    )
    spectra, diagnostics = fit.config.kinematics and observation.spectra, fit.diagnostics
    image = judge_image(model.chi_square(fit.maps["model"]), int(observation.used.sum()))
    summarised, tests = summarise(posterior), (image, fit.points, fit.details.get("rays"))
    return fit.details | {
        "passed": diagnostics["converged"] and all(test["passed"] for test in tests if test),
        "method": "nuts" if posterior.log_weights is None else "fast",
        "diagnostics": diagnostics,
        "parameters": summarised,
        "at_bounds": _at_bounds(fit, summarised),
        "units": posterior.units,
        "fixed": {name: value for name, value in values.items() if name not in posterior.draws},
        "best_fit": values,
        "image": image
        | {
            "masked": int((~observation.used).sum()),
            "pixel_scale": observation.pixel_scale,
            "orientation": observation.grid.orientation,
            "zero_point": observation.zero_point,
        },
        "points": fit.points,
        "delays": [
            d.model_dump() | {"model": arrival[d.pair[0]] - arrival[d.pair[1]]}
            for d in fit.config.delays
        ],
        "kinematics": spectra
        and {
            "vrms": spectra.vrms,
            "error": spectra.error,
            "model": trace.vrms,
        },
        "profiles": {"radius": RADII}
        | {name: np.quantile(draws[name], CENTRAL_68, axis=0) for name in posterior.profiles},
        "imf": imf_bands(fit.config, observation.zero_point, values),
        "comparison": _comparison(fit),
    }


def _at_bounds(fit: Fit, summarised: dict[str, dict[str, float]]) -> list[str]:
    """The parameters of the mass and cosmology whose posterior a bound of their prior cuts."""

    def is_cut(name: str) -> bool:
        row, limits = summarised[name], fit.prior.marginals[name].limits
        room = min(abs(row["median"] - limit) for limit in limits)
        return room < _NEAR_BOUND * (row["upper"] - row["lower"]) / 2

    names = *mass_names(fit.config.model), *COSMOLOGY
    return [name for name in names if name in fit.prior.marginals and is_cut(name)]


def _comparison(fit: Fit) -> dict[str, Any] | None:
    """BIC = k ln n - 2 ln L_max, and the log evidence, which is the log of the mean weight.

    A chain on a pixel source has neither: its best draw is far from the peak.
    """
    if fit.config.model.source == "pixels" and fit.posterior.log_weights is None:
        return None
    posterior, count = fit.posterior, fit.observation.used.sum() + fit.points["count"]
    free = fit.prior.free.sum() + fit.details.get("latents", 0)
    best = max(posterior.draws["log_likelihood"].max(), fit.details.get("log_likelihood", -np.inf))
    found = {"parameters": free, "data": count, "bic": free * np.log(count) - 2 * best}
    if (weights := posterior.log_weights) is None:
        return found
    error = np.sqrt(max(1 / weights_ess(weights) - 1 / weights.size, 0))
    evidence = logsumexp(weights) - np.log(weights.size)
    return found | {"log_evidence": evidence, "log_evidence_error": error}
