"""Campaigns in which each mock is a whole population of lenses."""

from dataclasses import replace
from typing import Literal

import numpy as np

from lensval.campaigns.scenario import Recovery, Scenario
from lensval.population.likelihood import RULES, Likelihood
from lensval.population.model import NEED_H0, Population, reported
from lensval.population.priors import Prior
from lensval.population.recipe import Recipe
from lensval.population.sampling import Sampler, sample
from lensval.population.simulate import simulate
from lensval.population.target import log_likelihood


class PopulationScenario(Recipe, Scenario):
    """The keys are described in docs/population.md."""

    kind: Literal["population"] = "population"
    sampler: Sampler = "nuts"

    @property
    def targets(self) -> list[str]:
        names = ["H0", "log_alpha_sps_paper", "mu_DM0", "mu_gamma0"]
        return [name for name in names if name not in self._unmeasured]

    @property
    def calibrated(self) -> bool:
        survey = self.survey
        from_model = survey.haloes == "model" and not survey.halo_correlation
        return self.truth_from_prior and from_model and survey.max_asymmetry == 1

    @property
    def _unmeasured(self) -> tuple[str, ...]:
        return NEED_H0 if self.survey.delay_errors == "no delays" else ()

    def recover(self, seed: int) -> Recovery:
        mock, prior = (
            simulate(self.survey, seed, self.draw_truth(seed)),
            Prior.of(bounds=self.prior),
        )
        fit = sample(Likelihood.of(mock.catalogue, RULES[0]), prior, seed, sampler=self.sampler)
        truth = {
            name: x for name, x in reported(mock.truth).items() if name not in self._unmeasured
        }
        if self.calibrated:
            truth["log_likelihood"] = float(log_likelihood(fit.likelihood, np.array(mock.truth)))
        draws = fit.posterior.draws | {"log_likelihood": fit.log_likelihoods}
        draws = replace(fit.posterior, draws=draws).resampled(fit.log_likelihoods.size)

        from_prior = np.random.default_rng(0).uniform(
            prior.low, prior.high, (10_000, prior.low.size)
        )
        deviations = {name: x.std() for name, x in reported(Population(*from_prior.T)).items()}
        return Recovery(truth, draws, deviations, fit.diagnostics["ess"], fit.problem)
