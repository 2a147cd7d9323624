"""Scores of many recoveries of one quantity. Each is {"value", "error"}, a standard error."""

from typing import NamedTuple

import numpy as np

from lensval.stats.gate import COVERAGE_LEVELS
from lensval.stats.ranks import Array, covered

Score = dict[str, float]


class Estimates(NamedTuple):
    """One entry for each mock. `lower` and `upper` bound the central 68 %."""

    truth: Array
    median: Array
    lower: Array
    upper: Array
    rank: Array
    contraction: Array  # the prior's standard deviation over the posterior's

    @property
    def sigma(self) -> Array:
        return (self.upper - self.lower) / 2

    @property
    def pull(self) -> Array:
        return (self.median - self.truth) / self.sigma


def scores(estimates: Estimates) -> dict[str, Score]:
    count = estimates.rank.size
    return {
        "bias": mean(estimates.median - estimates.truth),
        "scatter": spread(estimates.median - estimates.truth),
        "sigma": mean(estimates.sigma),
        "mean_pull": mean(estimates.pull),
        "pull_spread": spread(estimates.pull),
        "contraction": mean(estimates.contraction),
    } | {
        name: proportion(covered(estimates.rank, level), count)
        for name, level in COVERAGE_LEVELS.items()
    }


def tdlmc_metrics(estimates: Estimates, attempted: int) -> dict[str, Score]:
    """The four metrics for H0 of the Time Delay Lens Modelling Challenge (Ding et al. 2021)."""
    return {
        "efficiency": proportion(estimates.rank.size, attempted),
        "goodness": mean(estimates.pull**2),
        "precision": mean(estimates.sigma / estimates.truth),
        "accuracy": mean(estimates.median / estimates.truth - 1),
    }


def mean(values: Array) -> Score:
    error = values.std(ddof=1) / np.sqrt(values.size) if values.size > 1 else np.nan
    return {"value": float(values.mean()), "error": float(error)}


def spread(values: Array) -> Score:
    """The standard deviation. Its error comes from the fourth moment, so heavy tails widen it."""
    if values.size < 3:
        return {"value": np.nan, "error": np.nan}
    variance = mean((values - values.mean()) ** 2 * values.size / (values.size - 1))
    deviation = np.sqrt(variance["value"])
    return {"value": float(deviation), "error": float(variance["error"] / (2 * deviation))}


def proportion(successes: int, trials: int) -> Score:
    """The error is half of Wilson's one-sigma interval, which is not zero at 0 or 100 %."""
    error = np.sqrt(successes * (1 - successes / trials) + 1 / 4) / (trials + 1)
    return {"value": successes / trials, "error": float(error)}
