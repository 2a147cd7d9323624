"""Densities of ridge coordinates, fitted to weighted draws."""

from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import ndtr, softmax

from lensval.inference.diagnostics import weights_ess
from lensval.numerics.quadrature import Floats


def tempered(log_weights: Floats, ess: float) -> Floats:
    """Normalised weights, flattened until their effective number is `ess`, or half of them all."""
    power = 1.0
    while weights_ess(power * log_weights) < min(ess, np.isfinite(log_weights).sum() / 2):
        power *= 0.9
    return softmax(power * log_weights)


class Mixture:
    """A density for one group of loose coordinates, which may lie on a thin, curved sheet.

    Each coordinate is measured from a quadratic in those before it. A kernel estimate then follows
    the draws. A Student t covers their outskirts, and the standard normal, which is a uniform prior
    in the original coordinates, bounds the weights everywhere else.
    """

    def __init__(self, points: Floats, weights: Floats, prior_share: float = 0.03) -> None:
        root = np.sqrt(weights)
        self.bends = [
            np.linalg.lstsq(root[:, None] * _quadratic(points[:, :i]), root * points[:, i])[0]
            for i in range(points.shape[1])
        ]
        straight = self._straightened(points)
        self.kernel = stats.gaussian_kde(straight.T, weights=weights)
        spread = self.kernel.covariance / self.kernel.factor**2
        self.outskirts = stats.multivariate_t(weights @ straight, 2 * spread, df=3)
        self.prior = stats.multivariate_normal(np.zeros(len(spread)))
        self.shares = np.array([0.85 - prior_share, 0.15, prior_share])

    def sample(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Points, and their log density."""
        near, wide, anywhere = (
            self.kernel.resample(count, rng).T,
            *(part.rvs(count, rng).reshape(count, -1) for part in (self.outskirts, self.prior)),
        )
        options = np.stack([self._bent(near), self._bent(wide), anywhere])
        points = options[rng.choice(len(options), count, p=self.shares), np.arange(count)]
        straight = self._straightened(points)
        densities = (
            self.kernel.pdf(straight.T),
            self.outskirts.pdf(straight),
            self.prior.pdf(points),
        )
        return points, np.log(self.shares @ densities)

    def _straightened(self, points: Floats) -> Floats:
        trends = [_quadratic(points[:, :i]) @ bend for i, bend in enumerate(self.bends)]
        return points - np.column_stack(trends)

    def _bent(self, straight: Floats) -> Floats:
        points = straight.copy()
        for i, bend in enumerate(self.bends):
            points[:, i] += _quadratic(points[:, :i]) @ bend
        return points


def _quadratic(coordinates: Floats) -> Floats:
    """The monomials of up to second order in the parameters, which are the coordinates' CDFs."""
    linear = np.column_stack([np.ones(len(coordinates)), ndtr(coordinates) - 0.5])
    first, second = np.triu_indices(linear.shape[1])
    return linear[:, first] * linear[:, second]


class Proposal(NamedTuple):
    """A mixture for each group of loose coordinates. The others are N(shift, 1)."""

    mixtures: dict[tuple[int, ...], Mixture]
    shift: Floats

    def refitted(self, coordinates: Floats, weights: Floats) -> Proposal:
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
