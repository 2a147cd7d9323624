from itertools import product

import numpy as np
import pytest
from scipy import stats

from lensval.stats import ranks


@pytest.mark.parametrize("draw", ["normal", "poisson"])
def test_rank_is_uniform_among_few_draws_with_or_without_ties(draw):
    random = np.random.default_rng(1)
    samples = getattr(random, draw)(1, size=(4000, 4))
    values = [ranks.rank(row[0], row[1:], random) for row in samples]
    assert stats.kstest(values, "uniform").pvalue > 1e-3  # the false-alarm rate


def test_rank_thins_over_the_whole_chain():
    assert ranks.rank(7500, np.arange(10_000), np.random.default_rng(0)) == pytest.approx(
        0.75, 0.01
    )


def test_ecdf_p_value_equals_an_enumeration_of_every_case():
    cases = np.array(list(product(np.arange(0.025, 1, 0.05), repeat=3)))
    counts = (cases[:, :, None] < ranks.ECDF_POINTS).sum(axis=1)
    binomial = stats.binom(3, ranks.ECDF_POINTS)
    strays = np.minimum(binomial.cdf(counts), binomial.sf(counts - 1)).min(axis=1)
    for case in (0, 421, 3000, 4567):
        expected = np.mean(strays <= strays[case] * (1 + 1e-9))
        assert ranks.ecdf_p_value(cases[case]) == pytest.approx(expected)


def test_band_is_simultaneous_and_agrees_with_the_p_value():
    """The tolerance is four Monte Carlo errors (0.0015 each), and 0.003 for discrete counts."""
    low, high = ranks.ecdf_band(200, 0.05)
    samples = np.random.default_rng(2).random((20_000, 200))
    counts = np.array([ranks.ecdf_counts(sample) for sample in samples])
    outside = ((counts < low) | (counts > high)).any(axis=1)
    assert 0.041 < outside.mean() < 0.056
    for index in [*np.flatnonzero(outside)[:5], *np.flatnonzero(~outside)[:5]]:
        assert (ranks.ecdf_p_value(samples[index]) <= 0.05) == outside[index]


def test_coverage_p_value_is_the_doubled_binomial_tail():
    values = np.repeat([0.5, 0.99], [55, 45])
    expected = 2 * stats.binomtest(55, 100, 0.68, alternative="less").pvalue
    assert ranks.coverage_p_value(values, 0.68) == pytest.approx(expected)
