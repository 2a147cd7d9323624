"""Adaptive importance sampling in the coordinates of a `Ridge`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lensval.inference.diagnostics import MAX_PARETO_K, pareto_k, weights_ess
from lensval.inference.priors import Prior
from lensval.inference.proposal import Mixture, Proposal, tempered
from lensval.inference.ridge import Ridge
from lensval.io import InputError
from lensval.numerics.quadrature import Floats

_SCAN, _SCAN_ESS = 160, 40
_PILOT, _PILOT_ESS, _MAX_PILOTS = 512, 100, 5
_ROUND, _FEWEST_VALID = 256, 16
_DRAWS_PER_ESS = (6, 12, 24)  # the budget of each attempt


class Draws(NamedTuple):
    """Independent draws, one to a row."""

    coordinates: Floats
    theta: Floats
    log_ratio: Floats  # of the prior to the density that they were drawn from
    log_likelihood: Floats

    @property
    def log_weights(self) -> Floats:
        return self.log_ratio + self.log_likelihood


def adapt(
    ridge: Ridge, prior: Prior, covariance: Floats, rng: np.random.Generator
) -> tuple[Proposal, Draws]:
    """A proposal refitted to its own draws, starting from the `covariance` of Laplace's method."""
    mixtures = {group: _explore(ridge, prior, group, covariance, rng) for group in ridge.free_loose}
    proposal = Proposal(mixtures, np.zeros(len(prior.names)))
    for _ in range(_MAX_PILOTS):
        draws = _weigh(ridge, prior, *proposal.sample(_PILOT, rng))
        proposal = proposal.refitted(draws.coordinates, tempered(draws.log_weights, _PILOT_ESS))
        if weights_ess(draws.log_weights) >= _PILOT_ESS:
            break
    return proposal, draws


def _explore(
    ridge: Ridge, prior: Prior, group: tuple[int, ...], covariance: Floats, rng: np.random.Generator
) -> Mixture:
    """Search one group's whole prior with all else at its best, where weights have no noise."""
    origin = ridge.origin
    start = rng.multivariate_normal(origin[list(group)], 2 * ridge.spread(group, covariance), _SCAN)
    mixture = Mixture(start, np.full(_SCAN, 1 / _SCAN), prior_share=0.4)
    for _ in range(_MAX_PILOTS):
        coordinates, log_density = np.tile(origin, (_SCAN, 1)), np.zeros((_SCAN, len(origin)))
        coordinates[:, group], log_density[:, group[0]] = mixture.sample(_SCAN, rng)
        draws = _weigh(ridge, prior, coordinates, log_density)
        mixture = Mixture(draws.coordinates[:, group], tempered(draws.log_weights, _SCAN_ESS))
        if weights_ess(draws.log_weights) >= _SCAN_ESS:
            break
    return mixture


def sample(
    ridge: Ridge,
    prior: Prior,
    proposal: Proposal,
    log_likelihood: Callable[[Floats], Floats],
    ess: float,
    rng: np.random.Generator,
) -> Draws:
    """Draws weighted by the exact `log_likelihood` of each row, until their ESS reaches `ess`.

    An attempt that overruns its budget teaches the next one's proposal, and is then dropped whole.
    The last may fall short, which its diagnostics show.
    """
    for budget in _DRAWS_PER_ESS:
        rounds = []
        for _ in range(round(budget * ess / _ROUND)):
            draws = _weigh(ridge, prior, *proposal.sample(_ROUND, rng))
            rounds.append(draws._replace(log_likelihood=log_likelihood(draws.theta)))
            found = Draws(*map(np.concatenate, zip(*rounds, strict=True)))
            if weights_ess(found.log_weights) >= ess:
                break
        # Pareto k gets one look in an attempt, since among many one would pass by chance.
        if weights_ess(found.log_weights) >= ess and pareto_k(found.log_weights) < MAX_PARETO_K:
            break
        proposal = proposal.refitted(found.coordinates, tempered(found.log_weights, 2 * _PILOT_ESS))
    return found


def _weigh(ridge: Ridge, prior: Prior, coordinates: Floats, log_density: Floats) -> Draws:
    """Draws weighted by the ridge's own approximate likelihood."""
    theta, log_jacobian, log_likelihood = map(np.asarray, ridge.transform(coordinates))
    # The map fails where a bound cuts off all but 1e-300 of a Gaussian, and that has no weight.
    valid = np.isfinite(log_jacobian + log_likelihood + theta.sum(axis=1))
    if valid.sum() < _FEWEST_VALID:
        margin = np.minimum(ridge.center - prior.low, prior.high - ridge.center) / prior.width
        pressed = ", ".join(np.array(prior.names)[prior.free & (margin < 1e-6)])
        raise InputError(
            f"the data lie far outside the prior, and the best fit is on the bounds of {pressed}. "
            "Check the signs of the delays, the labels and the priors"
        )
    log_prior = prior.log_prob(np.where(valid[:, None], theta, prior.low))
    draws = coordinates, theta, log_prior + log_jacobian - log_density @ prior.free, log_likelihood
    return Draws(*(column[valid] for column in draws))
