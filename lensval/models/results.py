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
from lensval.models.fit import Fit
from lensval.models.imf import imf_bands
from lensval.models.scene import Scene

MAPS = "maps.fits"
_PROFILE_DRAWS = 400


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
    spectra, diagnostics = observation.spectra, fit.diagnostics
    return fit.details | {
        "passed": bool(diagnostics["converged"] and fit.points["passed"]),
        "method": "nuts" if posterior.log_weights is None else "fast",
        "diagnostics": diagnostics,
        "parameters": summarise(posterior),
        "units": posterior.units,
        "fixed": {name: value for name, value in values.items() if name not in posterior.draws},
        "best_fit": values,
        "image": {
            "chi_square": model.chi_square(fit.maps["model"]),
            "pixels": int(observation.used.sum()),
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
        | {
            name: np.quantile(draws[name], [0.16, 0.5, 0.84], axis=0) for name in posterior.profiles
        },
        "imf": imf_bands(fit.config, observation.zero_point, values),
        "comparison": _comparison(fit),
    }


def _comparison(fit: Fit) -> dict[str, Any]:
    """BIC = k ln n - 2 ln L_max, and the log evidence, which is the log of the mean weight."""
    posterior, count = fit.posterior, fit.observation.used.sum() + fit.points["count"]
    free = fit.prior.free.sum() + fit.details.get("latents", 0)
    best = max(posterior.draws["log_likelihood"].max(), fit.details.get("log_likelihood", -np.inf))
    found = {"parameters": free, "data": count, "bic": free * np.log(count) - 2 * best}
    if (weights := posterior.log_weights) is None:
        return found
    error = np.sqrt(max(1 / weights_ess(weights) - 1 / weights.size, 0))
    evidence = logsumexp(weights) - np.log(weights.size)
    return found | {"log_evidence": evidence, "log_evidence_error": error}
