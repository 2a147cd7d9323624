"""Sampling the posterior of a population until it can be trusted."""

from dataclasses import replace
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import jax
import numpy as np
from scipy.special import softmax
from scipy.stats import multivariate_t

from lensval.inference.diagnostics import MAX_DIVERGENT_FRACTION, MIN_ESS, complaint, diagnose
from lensval.inference.nuts import run_nuts
from lensval.io.posterior import Posterior
from lensval.numerics.arrays import floats
from lensval.numerics.quadrature import Floats
from lensval.population.likelihood import RULES, Likelihood
from lensval.population.model import Population, reported
from lensval.population.priors import NAMES, Prior
from lensval.population.target import Target

Sampler = Literal["nuts", "importance"]

MAX_QUADRATURE_ERROR = 0.1

_CHAINS, _DRAWS, _DISCARDED = 4, 350, 20  # for NUTS; the draws are those of one round
_FIRST_STRIDE, _LEAST_STRIDE = 1.4, 0.1  # multiples of run_nuts's untuned step of 0.3
_BATCH = 1000  # importance draws in one round
_MAX_ROUNDS = 20


class Fit(NamedTuple):
    posterior: Posterior
    diagnostics: dict[str, Any]
    likelihood: Likelihood  # with the quadrature rule that was used
    log_likelihoods: Floats  # at the draws

    @property
    def problem(self) -> str | None:
        return complaint(self.diagnostics)


def sample(
    likelihood: Likelihood, prior: Prior, seed: int, ess: float = MIN_ESS, sampler: Sampler = "nuts"
) -> Fit:
    """Sample, moving from the likelihood's quadrature rule to finer ones until the next agrees.

    Importance sampling is several times faster than NUTS, which takes over if it fails.
    """
    random, start = np.random.default_rng(seed), np.zeros(len(NAMES))
    for rule, finer in pairwise(RULES[RULES.index(likelihood.rule) :]):
        target = Target.of(replace(likelihood, rule=rule), prior, start)
        start = target.coordinates.peak
        rough = target.points(random.normal(size=(_BATCH, len(NAMES)))).parameters
        if finer != RULES[-1] and target.quadrature_error(finer, rough) > MAX_QUADRATURE_ERROR:
            continue
        fit = _importance(target, ess, random) if sampler == "importance" else None
        fit = fit or _nuts(target, ess, random)
        draws = fit.posterior.resampled(_BATCH)
        error = target.quadrature_error(finer, np.transpose([draws[name] for name in NAMES]))
        fit.diagnostics["quadrature_error"] = error
        if error <= MAX_QUADRATURE_ERROR:
            return fit
    assert fit is not None
    fit.diagnostics["converged"] = False
    return fit


def _nuts(target: Target, ess: float, random: np.random.Generator) -> Fit:
    """Lengthen the chains until they converge. Each round takes its metric from those before.

    The step is not tuned to an acceptance rate. The quadrature's gradient is a little off that of
    its value, so some rejections remain at any step, and tuning can shrink it without end.
    """
    starts, metric = random.normal(size=(_CHAINS, len(NAMES))), np.eye(len(NAMES))
    rounds, stride = [], _FIRST_STRIDE
    for _ in range(_MAX_ROUNDS):
        key, covariance = jax.random.key(random.integers(2**32)), floats(stride**2 * metric)
        chains = run_nuts(
            target, floats(starts), key, warmup=0, draws=_DRAWS, covariance=covariance
        )
        rounds.append((*chains[:3], *target.points(np.asarray(chains.positions))))
        y, log_density, diverging, parameters, log_prior = (
            np.hstack(parts)[:, _DISCARDED:] for parts in zip(*rounds, strict=True)
        )
        posterior = Posterior(_named(parameters), diverging=diverging)
        fit = _judge(target, posterior, log_density - log_prior, ess)
        if fit.diagnostics["converged"] or stride < _LEAST_STRIDE:
            break
        starts, metric = y[:, -1], 0.8 * np.cov(y.reshape(-1, len(NAMES)).T) + 0.2 * metric
        if diverging.mean() > MAX_DIVERGENT_FRACTION:  # begin again, with shorter steps
            rounds, stride = [], stride / 1.6
    return fit


def _importance(target: Target, ess: float, random: np.random.Generator) -> Fit | None:
    """Draw batches from Student's t, each with the posterior's moments as those before show them.

    A draw is weighted against the mixture of all the batches' distributions (Cornuet et al. 2012).
    """
    centre, shape = np.zeros(len(NAMES)), np.eye(len(NAMES))
    proposals, batches = [], []
    for _ in range(_MAX_ROUNDS):
        proposals.append(multivariate_t(centre, shape, df=6))
        y = proposals[-1].rvs(_BATCH, random)
        points = target.points(y)
        batches.append((y, *points, target.log_likelihoods(points.parameters)))
        y, parameters, log_prior, log_likelihoods = map(np.concatenate, zip(*batches, strict=True))
        log_proposal = np.logaddexp.reduce([proposal.logpdf(y) for proposal in proposals])
        log_weights = log_prior + log_likelihoods - log_proposal
        posterior = Posterior(_named(parameters[None]), log_weights[None])
        fit = _judge(target, posterior, log_likelihoods[None], ess)
        # Unless the posterior is as good as Gaussian, the first batch can miss a tail unnoticed.
        settled = len(batches) >= 3 or fit.diagnostics["ess"] > 0.6 * len(y)
        if fit.diagnostics["converged"] and settled:
            return fit
        # Capping the largest weights keeps one draw from collapsing the next proposal.
        weights = softmax(np.minimum(log_weights, np.sort(log_weights)[-30]))
        centre, shape = weights @ y, np.cov(y.T, aweights=weights)
    return None


def _named(parameters: Floats) -> dict[str, Floats]:
    return reported(Population(*np.moveaxis(parameters, -1, 0)))


def _judge(target: Target, posterior: Posterior, log_likelihoods: Floats, ess: float) -> Fit:
    diagnostics = diagnose(posterior)
    diagnostics["converged"] &= diagnostics["ess"] >= ess
    return Fit(posterior, diagnostics, target.likelihood, log_likelihoods)
