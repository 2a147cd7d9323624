import numpy as np
import pytest
from scipy import stats

from lensval.stats.scores import Estimates, mean, proportion, scores, spread, tdlmc_metrics

TWO = Estimates(
    *np.array([[70, 80], [77, 76], [70, 72], [84, 80], [0.1, 0.7], [2, 4]], dtype=float)
)


def test_scores_of_a_worked_example():
    values = {name: score["value"] for name, score in scores(TWO).items()}
    expected = {"bias": 1.5, "sigma": 5.5, "mean_pull": 0, "contraction": 3}
    expected |= {"coverage_68": 0.5, "coverage_95": 1}
    assert {name: values[name] for name in expected} == pytest.approx(expected)


def test_tdlmc_metrics_of_a_worked_example():
    values = {name: score["value"] for name, score in tdlmc_metrics(TWO, attempted=4).items()}
    expected = {"efficiency": 0.5, "goodness": 1, "precision": 0.075, "accuracy": 0.025}
    assert values == pytest.approx(expected)


@pytest.mark.parametrize("score", [mean, spread])
def test_errors_match_the_scatter_between_repeats(score):
    """2,000 repeats measure the scatter to 1.6 %, so 8 % is five errors."""
    repeats = [score(row) for row in np.random.default_rng(6).laplace(size=(2000, 500))]
    scatter = np.std([repeat["value"] for repeat in repeats])
    assert np.mean([repeat["error"] for repeat in repeats]) == pytest.approx(scatter, rel=0.08)


@pytest.mark.parametrize("successes", [0, 30, 50])
def test_error_of_a_proportion_is_wilsons(successes):
    low, high = stats.binomtest(successes, 50).proportion_ci(0.682689, method="wilson")
    assert proportion(successes, 50)["error"] == pytest.approx((high - low) / 2, rel=1e-4)
