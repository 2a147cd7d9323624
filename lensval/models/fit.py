"""One fit with a Sersic host, from an observation to a posterior."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import jax
import numpy as np
from scipy.stats import chi2

from lensval.inference.diagnostics import diagnose
from lensval.inference.priors import Prior
from lensval.io.posterior import Posterior
from lensval.models import parameters
from lensval.models.descent import BestFit, polish
from lensval.models.model import LensModel, evaluate
from lensval.models.observation import Observation
from lensval.models.priors import build_prior
from lensval.models.psf_error import with_psf_error, with_relative_error
from lensval.models.sampling import Progress, sample_posterior
from lensval.models.settings import FitConfig
from lensval.models.start import LOST, find_best_fit, first_guess
from lensval.numerics.quadrature import Floats

FALSE_ALARM = 1e-4  # of each test of the best fit's residuals, at most
_PSF_ERROR_ROUNDS = 3


@dataclass(frozen=True)
class Fit:
    """`theta` is the best fit, and `maps` are its images. `details` go into the summary.

    `baseline` is the EPL fit that a composite one with a pixel source started from.
    """

    config: FitConfig
    observation: Observation
    model: LensModel
    prior: Prior
    theta: Floats
    posterior: Posterior
    points: dict[str, Any]
    maps: dict[str, Floats]
    details: dict[str, Any] = field(default_factory=dict)
    best: BestFit | None = None
    baseline: Fit | None = None

    @cached_property
    def diagnostics(self) -> dict[str, Any]:
        """A fit has not converged unless its baseline has."""
        found = self.details.get("diagnostics") or diagnose(self.posterior)
        earlier = self.baseline is None or self.baseline.diagnostics["converged"]
        return found | {"converged": bool(found["converged"] and earlier)}


@dataclass(frozen=True)
class Solution:
    """The best fit, with the model and prior that it was made under."""

    model: LensModel
    prior: Prior
    best: BestFit
    psf_error: float | None = None

    @property
    def values(self) -> dict[str, Any]:
        return self.model.values(self.best.optimum.theta)


def fit_lens(
    config: FitConfig,
    observation: Observation,
    seed: int = 0,
    progress: Progress = lambda step: None,
    earlier: Fit | None = None,
) -> Fit:
    """The posterior. `earlier`, a fit of the same data under other priors, saves the search."""
    rng = np.random.default_rng([seed, 1])  # Apart from the stream of a mock with the same seed.
    found = solve(config, observation, rng, progress, earlier.best if earlier else None)
    model, prior, best = found.model, found.prior, found.best
    points, sampler = (
        judge_residuals(best.surrogate.linearised(best.optimum.theta, "points")[0]),
        config.sampler,
    )
    if not points["passed"]:
        # The fit fails in any case, so hours of NUTS would be wasted.
        sampler = sampler.model_copy(update={"fall_back": False})
    posterior = sample_posterior(model, prior, best, sampler, rng, progress)
    reach = 4 * found.values["host_R_sersic"]
    at = jax.device_get(evaluate(model, best.optimum.theta))
    maps = {
        "model": at.prediction.image,
        "source": np.asarray(_host(found.values, np.linspace(-reach, reach, 101))),
    }
    details = {
        "psf_error": found.psf_error,
        "source_reach": reach,
        "log_likelihood": at.log_likelihood,
    }
    return Fit(
        config,
        observation,
        model,
        prior,
        best.optimum.theta,
        posterior,
        points,
        maps,
        details,
        best,
    )


def solve(
    config: FitConfig,
    observation: Observation,
    rng: np.random.Generator,
    progress: Progress,
    near: BestFit | None = None,
) -> Solution:
    """Search, and then add the PSF's error and the kinematics, and hold the inner widths."""
    prior = build_prior(config, observation)
    model = LensModel(config, observation, prior)
    progress("finding the best fit")
    if near is None:
        # The search starts from the quasars' positions, which say nothing without a common source.
        tied = config.model_copy(update={"model": config.model.revised(common_source=True)})
        wary = observation
        if config.data.fit_psf_error:  # Otherwise the host shrinks to a point, to mend the PSF.
            guess = model.values(first_guess(model, prior, observation))
            wary = with_relative_error(observation, np.array(model.scene.quasars(guess)))
        near = find_best_fit(LensModel(tied, wary, prior), prior, observation, rng)
        settled = config.model.common_source or config.data.fit_psf_error
    else:
        settled = config.data.fit_psf_error
    found = Solution(model, prior, near if settled else polish(model, prior, near, rng))

    def revised(**changes: Any) -> Solution:
        changed = replace(found, **changes)
        return replace(changed, best=polish(changed.model, changed.prior, found.best, rng))

    for _ in range(_PSF_ERROR_ROUNDS if config.data.fit_psf_error else 0):
        progress("fitting the PSF's error")
        image = np.asarray(evaluate(found.model, found.best.optimum.theta).prediction.image)
        noisier, alpha = with_psf_error(
            observation, image, np.array(model.scene.quasars(found.values))
        )
        found = revised(model=LensModel(config, noisier, prior), psf_error=alpha)
    if held := [name for name in parameters.held_names(config.model) if name in prior.marginals]:
        found = revised(prior=prior.holding({name: found.values[name] for name in held}))
    if observation.spectra:
        found = revised(model=found.model.with_kinematics(observation.spectra, found.values))
    return found


def judge_residuals(residuals: Floats, count: int | None = None) -> dict[str, Any]:
    """Their chi^2, and the most that it may be with `count` degrees of freedom, or one for each."""
    count = len(residuals) if count is None else count
    found, limit = float(residuals @ residuals), chi2.isf(FALSE_ALARM, max(count, 1))
    return {
        "chi_square": found,
        "count": count,
        "limit": limit,
        "passed": bool(found <= limit),
    }


def judge_image(chi_square: float, pixels: int) -> dict[str, Any]:
    """Loosely, since a real image's noise is seldom known to better than a factor."""
    return {"chi_square": chi_square, "pixels": pixels, "passed": bool(chi_square < LOST * pixels)}


@jax.jit
def _host(values: parameters.Values, offsets: Floats) -> jax.Array:
    x, y = values["source_x"] + offsets, values["source_y"] + offsets[:, None]
    return parameters.build_host(values).brightness(x, y)
