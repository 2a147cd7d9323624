import pytest

from lensval.population import misfits
from lensval.population.likelihood import Likelihood
from lensval.population.recipe import PAPER_TRUTH, Survey
from lensval.population.simulate import simulate


def complaints(catalogue):
    likelihood = Likelihood.of(catalogue)
    residuals = misfits.best_models(likelihood, PAPER_TRUTH)[1]
    return misfits.impossible(catalogue, likelihood, (20, 100)), misfits.outliers(
        catalogue, residuals
    )


@pytest.mark.parametrize(
    "value",
    [
        {"rmur_obs": -0.9},
        {"rmur_obs": 9},
        {"dt_obs_days": -50},
        {"dt_obs_days": 5000},
        {"log_mstar_obs": 13.2},
        {"log_mstar_obs": 9},
        {"re_kpc": 0.2},
    ],
)
def test_an_impossible_value_is_named(altered, value):
    (sentence,), _ = complaints(altered(**value))
    assert sentence.startswith(f"lens '7' has {next(iter(value))} = ")


def test_a_delay_that_only_another_h0_explains_is_an_outlier(altered, paper_mock):
    impossible, (sentence,) = complaints(
        altered(dt_obs_days=2.5 * paper_mock.catalogue.dt_obs_days[7])
    )
    assert not impossible
    assert sentence.startswith("lens '7'")
    assert "dt_obs_days is +" in sentence


@pytest.mark.parametrize("samples", [10, pytest.param(1000, marks=pytest.mark.full)])
def test_lenses_from_the_model_are_left_alone(samples):
    """At the stated rate of 0.1 % a catalogue, this test raises at most 0.1 % false alarms."""
    survey = Survey(haloes="model", max_asymmetry=1)
    found = [complaints(simulate(survey, seed).catalogue) for seed in range(samples)]
    assert not any(impossible for impossible, _ in found)
    assert sum(bool(outliers) for _, outliers in found) <= 1 + samples // 250
