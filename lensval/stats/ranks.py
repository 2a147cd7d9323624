"""Ranks of truths among posterior draws, and exact tests that they are uniform.

If truths are drawn from the prior and posteriors are right, the ranks are uniform (Talts et al.
2018, arXiv:1804.06788). The simultaneous band is that of Säilynoja et al. 2022 (arXiv:2103.10522).
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import bisect
from scipy.stats import binom

Array = NDArray[np.float64]

ECDF_POINTS = np.linspace(0, 1, 21)[1:-1]
RANKED_DRAWS = 199  # few enough to be nearly independent if the effective sample size is 400


def rank(truth: float, draws: ArrayLike, random: np.random.Generator) -> float:
    """The truth's place among evenly thinned draws, spread over its step to lie in (0, 1).

    It is exactly uniform for any number of independent draws, and ties are broken at random.
    """
    draws = np.ravel(draws)
    kept = draws[np.linspace(0, draws.size - 1, min(draws.size, RANKED_DRAWS)).astype(int)]
    place = np.sum(kept < truth) + random.random() * (1 + np.sum(kept == truth))
    return float(place / (kept.size + 1))


def covered(ranks: Array, level: float) -> int:
    """How many truths lie in the central interval of this probability."""
    return int(np.sum(abs(ranks - 0.5) < level / 2))


def coverage_p_value(ranks: Array, level: float) -> float:
    return min(1.0, 2 * float(_tail(covered(ranks, level), ranks.size, level)))


def ecdf_counts(ranks: Array) -> NDArray[np.intp]:
    return np.searchsorted(np.sort(ranks), ECDF_POINTS)


def ecdf_p_value(ranks: Array) -> float:
    """The chance that uniform ranks stray as far, in binomial probability, at any of the points."""
    return _chance_of_straying(ranks.size, _tail(ecdf_counts(ranks), ranks.size, ECDF_POINTS).min())


def ecdf_band(count: int, false_alarms: float) -> tuple[Array, Array]:
    """The least and greatest `ecdf_counts` that give a p-value above `false_alarms`."""
    safe = false_alarms / (4 * ECDF_POINTS.size)
    tail = bisect(
        lambda tail: _chance_of_straying(count, tail) - false_alarms, safe, 1, xtol=1e-6 * safe
    )
    allowed = _allowed_counts(count, tail - 2e-6 * safe)
    return np.array([counts[0] for counts in allowed]), np.array([counts[-1] for counts in allowed])


def _tail(successes: ArrayLike, trials: int, chance: ArrayLike) -> Array:
    """The smaller of the two binomial tails that include this count."""
    upper = binom.sf(np.subtract(successes, 1), trials, chance)
    return np.minimum(binom.cdf(successes, trials, chance), upper)


def _allowed_counts(count: int, tail: float) -> list[NDArray[np.intp]]:
    tails = _tail(np.arange(count + 1), count, ECDF_POINTS[:, None])
    return [np.flatnonzero(row > tail * (1 + 1e-9)) for row in tails]


def _chance_of_straying(count: int, tail: float) -> float:
    """Follow the distribution of the count from point to point, and add up what leaves the band."""
    if tail < 1e-15:  # Bonferroni's bound will do, and the band would be needlessly wide
        return 2 * ECDF_POINTS.size * float(tail)
    counts, chances, previous, strayed = np.zeros(1, int), np.ones(1), 0.0, 0.0
    for point, allowed in zip(ECDF_POINTS, _allowed_counts(count, tail), strict=True):
        if not allowed.size:
            return 1.0
        arrivals = binom(count - counts, (point - previous) / (1 - previous))
        leaving = arrivals.cdf(allowed[0] - 1 - counts) + arrivals.sf(allowed[-1] - counts)
        strayed += leaving @ chances
        counts, chances, previous = (
            allowed,
            arrivals.pmf(allowed[:, None] - counts) @ chances,
            point,
        )
    return min(1.0, float(strayed))
