"""The gate on a model with a known posterior: x ~ N(0, 1) in three dimensions, y ~ N(x, 0.3)."""

import numpy as np
import pytest
from scipy import stats

from lensval.stats.gate import gate

NOISE = 0.3
WIDTH = NOISE / np.hypot(1, NOISE)


def campaign(random, narrowing=1.0, shift=0.0, prior=False, mocks=200):
    truth = random.normal(size=(mocks, 1, 3))
    data = random.normal(truth, NOISE)
    mean = data * (WIDTH / NOISE) ** 2 + shift * WIDTH
    draws = random.normal(*((0, 1) if prior else (mean, narrowing * WIDTH)), (mocks, 49, 3))
    values = np.concatenate([truth, draws], axis=1)
    values = np.dstack([values, -((values - data) ** 2).sum(axis=-1)])
    ranks = ((values[:, 1:] < values[:, :1]).sum(axis=1) + random.random((mocks, 4))) / 50
    return dict(zip(["a", "b", "c", "log_likelihood"], ranks.T, strict=True))


@pytest.mark.parametrize("fault", [{"narrowing": 0.7}, {"shift": 0.5}, {"prior": True}])
def test_wrong_posteriors_fail(fault):
    random = np.random.default_rng(3)
    assert not any(gate(campaign(random, **fault)).passed for _ in range(3))


def test_only_the_log_likelihood_exposes_a_posterior_that_is_the_prior():
    ranks = campaign(np.random.default_rng(4), prior=True)
    assert not gate({"log_likelihood": ranks.pop("log_likelihood")}).passed
    assert gate(ranks).passed  # false alarms: 1 %


@pytest.mark.parametrize(
    ("rate", "trials"), [(0.3, 50), pytest.param(0.01, 3000, marks=pytest.mark.full)]
)
def test_false_alarms_are_no_more_frequent_than_stated(rate, trials):
    """Nor are they under a quarter as frequent. This test's own false-alarm rate is below 1 %."""
    random = np.random.default_rng(5)
    alarms = sum(not gate(campaign(random), rate).passed for _ in range(trials))
    assert stats.binom.ppf(0.005, trials, rate / 4) < alarms <= stats.binom.isf(1e-3, trials, rate)
