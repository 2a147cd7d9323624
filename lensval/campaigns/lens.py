"""Campaigns in which each mock is one lensed quasar."""

from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from lensval.campaigns import scenario
from lensval.campaigns.scenario import Recovery
from lensval.inference.diagnostics import MIN_ESS, complaint, weights_ess
from lensval.inference.priors import Marginal, Prior
from lensval.inference.quantiles import Quantiles
from lensval.io import InputError
from lensval.io.posterior import Posterior
from lensval.models import parameters
from lensval.models.fit import Fit, fit_lens
from lensval.models.mock import Mock, simulate
from lensval.models.model import evaluate
from lensval.models.pixels.pipeline import fit_pixels
from lensval.models.priors import build_prior, stated_priors
from lensval.models.scenario import Scenario
from lensval.models.settings import MAX_ESS
from lensval.models.truths import Truths
from lensval.stats.ranks import RANKED_DRAWS

TARGETS = ("ml_gradient", "gamma_in", "H0", "gamma")
_SCORED = (*TARGETS, "r_s", "upsilon", "theta_E", "kappa_ext", "anisotropy")
_DRAWS, _PRIOR_DRAWS = 5 * RANKED_DRAWS, 4096


class LensScenario(Scenario, scenario.Scenario):
    kind: Literal["lens"] = "lens"

    @property
    def scored(self) -> list[str]:
        """The parameters that the mock and the fit share, and that the fit leaves free."""
        fitted = parameters.scene_names(self.fitted_model, self.kinematics is not None)
        return [n for n in _SCORED if n in self.names and n in fitted and n in self._free]

    @property
    def targets(self) -> list[str]:
        return [name for name in TARGETS if name in self.scored]

    @property
    def calibrated(self) -> bool:
        instrument, structure = self.instrument, self.host_structure
        unlike = self.fitted_model != self.model or self.renderer != "lensval" or self.fit_psf_error
        unlike = (
            unlike or instrument.given_blur is not None or bool(structure.arms or structure.knots)
        )
        free, stated = self._free, stated_priors(self)
        held = set(parameters.held_names(self.model)) & free
        wrong = [
            n for n in self.names if n not in free and self._given(n, stated) != self._truth(n)
        ]
        return not (unlike or held or wrong) and free <= set(self.matching(self.draw))

    @property
    def _free(self) -> set[str]:
        stated, known = stated_priors(self), self.matching(self.known)
        return {n for n in self.names if n not in known and not isinstance(stated.get(n), float)}

    def _truth(self, name: str) -> float | None:
        """None if it varies from mock to mock."""
        if name in self.grid:
            return None
        stated = stated_priors(self).get(name)
        if name in self.matching(self.draw):
            return stated if isinstance(stated, float) else None
        return self.truth.get(name, 0.0)

    def _given(self, name: str, stated: dict[str, Marginal | float]) -> Marginal | float | None:
        return self._truth(name) if name in self.matching(self.known) else stated[name]

    @model_validator(mode="after")
    def _can_be_scored(self) -> Self:
        if not self.targets:
            raise ValueError(
                f"a campaign needs one of {', '.join(TARGETS)} free in the mock and the fit"
            )
        stated = stated_priors(self)
        for name in self._free - set(self.matching(self.draw)):
            prior, truths = stated.get(name), self.grid.get(name, [self.truth.get(name, 0.0)])
            if isinstance(prior, Marginal) and not all(
                prior.limits[0] <= t <= prior.limits[1] for t in truths
            ):
                raise ValueError(
                    f"the truth of {name} is outside its prior {prior.limits}; move one of them"
                )
        Truths(self)
        return self

    def recover(self, seed: int) -> Recovery:
        mock = simulate(self, seed)
        build_prior(mock.config, mock.observation)  # Bad priors are bad input, not failed fits.
        fit = _fit(mock, seed, mock.config.sampler.ess)
        posterior, found = self._selected(fit)
        if fit.diagnostics["converged"] and not found["converged"] and fit.best:
            ess = 1.2 * mock.config.sampler.ess * fit.diagnostics["ess"] / found["ess"]
            fit = _fit(mock, seed, min(round(ess), MAX_ESS), fit)
            posterior, found = self._selected(fit)
        truth = {name: mock.truth[name] for name in self.scored}
        if self.calibrated:
            theta = np.array([mock.truth[name] for name in fit.prior.names])
            truth["log_likelihood"] = float(evaluate(fit.model, theta).log_likelihood)
        pixels = fit.observation.used.sum()
        notes = {
            "excess_chi_square": fit.model.chi_square(fit.maps["model"]) - pixels,
            "points_chi_square": fit.points["chi_square"],
        }
        if "rays" in fit.details:
            notes["rays_chi_square"] = fit.details["rays"]["chi_square"]
        draws = posterior.resampled(_DRAWS)
        if {"H0", "r_s"} <= draws.keys():
            notes["H0_r_s_correlation"] = np.corrcoef(draws["H0"], np.log(draws["r_s"]))[0, 1]
        deviations = self.prior_deviations()
        of_epl = complaint(fit.baseline.diagnostics) if fit.baseline else None
        problem = f"{of_epl} in its EPL stage" if of_epl else complaint(found)
        return Recovery(truth, draws, deviations, found["ess"], problem, notes)

    def _selected(self, fit: Fit) -> tuple[Posterior, dict[str, Any]]:
        """The posterior under the truths' own prior, which is a selected one; and diagnostics."""
        posterior, found, truths = fit.posterior, fit.diagnostics, Truths(self)
        if not (self.calibrated and found["converged"]):
            return posterior, found
        shape = posterior.draws["log_likelihood"].shape
        given = fit.model.values(fit.theta) | posterior.draws
        values = {n: np.broadcast_to(given[n], shape).ravel() for n in self.names}
        kept = truths.admits(values) & (posterior.weights > 0)

        def has_images(i: np.integer) -> bool:
            return truths.selected_images({n: v[i] for n, v in values.items()}) is not None

        # Draws that fit the images nearly always have no others, so a few extremes are tried first.
        likely = np.flatnonzero(kept & (posterior.weights > 0.01 * posterior.weights.max()))
        extremes = (
            likely[pick(values[n][likely])] for n in self.targets for pick in (np.argmin, np.argmax)
        )
        if not (likely.size and all(map(has_images, set(extremes)))):
            kept[kept] = list(map(has_images, np.flatnonzero(kept)))
        log_weights = np.zeros(shape) if posterior.log_weights is None else posterior.log_weights
        if not kept.any():
            raise ArithmeticError("no draw of the fit meets the scenario's selection")
        selected = np.where(kept.reshape(shape), log_weights, -np.inf)
        ess = found["ess"] * weights_ess(selected) / weights_ess(log_weights)
        found = found | {"ess": ess, "converged": ess >= MIN_ESS}
        return replace(posterior, log_weights=selected), found

    def prior_deviations(self) -> dict[str, float]:
        """The standard deviation of each scored parameter's stated prior, before any selection."""
        stated = stated_priors(self)
        prior = Prior({name: stated[name] for name in self.scored if name in stated})
        normals = np.random.default_rng(0).normal(size=(_PRIOR_DRAWS, len(prior.names)))
        draws = np.asarray(Quantiles(prior).parameters(normals))
        return dict(zip(prior.names, draws.std(axis=0).tolist(), strict=True))


def _fit(mock: Mock, seed: int, ess: int, earlier: Fit | None = None) -> Fit:
    """Hours of NUTS for one mock would stall a campaign, so a poor fit counts as a failed one."""
    sampler = mock.config.sampler.model_copy(update={"fall_back": False, "ess": ess})
    config = mock.config.model_copy(update={"sampler": sampler})
    try:
        if config.model.source == "pixels":
            return fit_pixels(config, mock.observation, seed)
        return fit_lens(config, mock.observation, seed, earlier=earlier)
    except InputError as error:
        raise ArithmeticError(error) from error
