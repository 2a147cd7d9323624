"""Adaptive importance sampling in the coordinates of a `Ridge`."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from lensval.inference.diagnostics import diagnose, weights_ess
from lensval.inference.priors import Prior
from lensval.inference.proposal import Mixture, Proposal, tempered
from lensval.inference.ridge import Ridge
from lensval.io import InputError
from lensval.io.posterior import Posterior
from lensval.numerics.quadrature import Floats

_SCAN, _SCAN_ESS = 96, 24
_PILOT, _PILOT_ESS, _MAX_PILOTS = 256, 64, 5
_ROUND, _FEWEST_VALID = 256, 16
_DRAWS_PER_ESS = (6, 12, 24)  # the budget of each attempt


class Draws(NamedTuple):
    """Independent draws, one to a row. Those of several runs have an axis for the run in front."""

    coordinates: Floats
    theta: Floats
    log_ratio: Floats  # of the prior to the density that they were drawn from
    log_likelihood: Floats

    @property
    def log_weights(self) -> Floats:
        return self.log_ratio + self.log_likelihood

    def posterior(self, prior: Prior) -> Posterior:
        finite = np.isfinite(self.log_likelihood)
        fit = np.where(finite, self.log_likelihood, self.log_likelihood[finite].min())
        return Posterior(prior.named(self.theta) | {"log_likelihood": fit}, self.log_weights)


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

    def scan(count: int) -> Draws:
        coordinates, log_density = np.tile(origin, (count, 1)), np.zeros((count, len(origin)))
        coordinates[:, group], log_density[:, group[0]] = mixture.sample(count, rng)
        return _weigh(ridge, prior, coordinates, log_density)

    for _ in range(_MAX_PILOTS):
        try:
            draws = scan(_SCAN)
        except InputError:  # Near a corner of the prior, most of a first scan can be cut off.
            draws = scan(8 * _SCAN)
        mixture = Mixture(draws.coordinates[:, group], tempered(draws.log_weights, _SCAN_ESS))
        if weights_ess(draws.log_weights) >= _SCAN_ESS:
            break
    return mixture


def sample(
    ridge: Ridge,
    prior: Prior,
    proposals: Sequence[Proposal],
    log_likelihood: Callable[[Floats], Floats],
    ess: float,
    rng: np.random.Generator,
) -> Draws:
    """One run for each proposal, weighted by the exact `log_likelihood` of each row.

    The runs go on until their ESS together is `ess`. An attempt that overruns its budget or has not
    converged teaches the next one's proposals, and is then dropped whole. The last may fall short,
    which its diagnostics show.
    """
    for budget in _DRAWS_PER_ESS:
        rounds = []
        for _ in range(round(budget * ess / _ROUND)):
            drawn = [proposal.sample(_ROUND // len(proposals), rng) for proposal in proposals]
            draws = _weigh(ridge, prior, *map(np.concatenate, zip(*drawn, strict=True)))
            exact = np.nan_to_num(log_likelihood(draws.theta), nan=-np.inf, neginf=-np.inf)
            columns = draws._replace(log_likelihood=exact)
            rounds.append([a.reshape(len(proposals), -1, *a.shape[1:]) for a in columns])
            found = Draws(*map(np.hstack, zip(*rounds, strict=True)))
            if weights_ess(found.log_weights) >= ess:
                break
        # The diagnostics get one look in an attempt, since among many one would pass by chance.
        if weights_ess(found.log_weights) >= ess and diagnose(found.posterior(prior))["converged"]:
            break
        weights = tempered(found.log_weights.ravel(), 2 * _PILOT_ESS)
        proposals = [proposals[0].refitted(np.concatenate(found.coordinates), weights)] * len(
            proposals
        )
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
    theta = np.where(valid[:, None], theta, theta[valid][0])
    log_ratio = prior.log_prob(theta) + log_jacobian - log_density @ prior.free
    return Draws(
        coordinates, theta, np.where(valid, log_ratio, -np.inf), np.nan_to_num(log_likelihood)
    )
