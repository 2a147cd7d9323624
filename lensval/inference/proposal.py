"""Densities of ridge coordinates, fitted to weighted draws."""

from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import softmax

from lensval.inference.diagnostics import weights_ess
from lensval.numerics.quadrature import Floats


def tempered(log_weights: Floats, ess: float) -> Floats:
    """Normalised weights, flattened until their effective number is `ess`, or half of them all."""
    power = 1.0
    while weights_ess(power * log_weights) < min(ess, len(log_weights) / 2):
        power *= 0.9
    return softmax(power * log_weights)


class Mixture:
    """A density for one group of loose coordinates.

    A kernel estimate follows the draws. A Student t covers their outskirts, and the standard
    normal, which is a uniform prior in these coordinates, bounds the weights everywhere else.
    """

    def __init__(self, points: Floats, weights: Floats, prior_share: float = 0.03) -> None:
        self.kernel = stats.gaussian_kde(points.T, weights=weights)
        spread = self.kernel.covariance / self.kernel.factor**2
        self.outskirts = stats.multivariate_t(weights @ points, 1.5 * spread, df=4)
        self.prior = stats.multivariate_normal(np.zeros(len(spread)))
        self.shares = np.array([0.91 - prior_share, 0.09, prior_share])

    def sample(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Points, and their log density."""
        wide = (part.rvs(count, rng).reshape(count, -1) for part in (self.outskirts, self.prior))
        options = np.stack([self.kernel.resample(count, rng).T, *wide])
        points = options[rng.choice(len(options), count, p=self.shares), np.arange(count)]
        densities = self.kernel.pdf(points.T), self.outskirts.pdf(points), self.prior.pdf(points)
        return points, np.log(self.shares @ densities)


class Proposal(NamedTuple):
    """A mixture for each group of loose coordinates. The others are N(shift, 1)."""

    mixtures: dict[tuple[int, ...], Mixture]
    shift: Floats

    def refitted(self, coordinates: Floats, weights: Floats) -> "Proposal":
        mixtures = {group: Mixture(coordinates[:, group], weights) for group in self.mixtures}
        # Shrinking each mean by its own error keeps sampling noise out of the proposal.
        mean, variance = weights @ coordinates, weights @ weights
        return Proposal(mixtures, mean * np.maximum(0, 1 - 2 * variance / mean**2))

    def sample(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Coordinates, and their log density split among the columns."""
        normals = rng.normal(size=(count, len(self.shift)))
        coordinates, log_density = normals + self.shift, stats.norm.logpdf(normals)
        for group, mixture in self.mixtures.items():
            coordinates[:, group], joint = mixture.sample(count, rng)
            log_density[:, group] = joint[:, None] / len(group)
        return coordinates, log_density
