import pytest

from lensval.campaigns.kinds import load_scenario
from lensval.campaigns.population_bias import run_bias_study
from lensval.campaigns.run import run_campaign
from lensval.io import InputError
from lensval.io.results import read_summary
from lensval.reporting import write_report


def test_only_mocks_from_the_fits_own_prior_and_model_are_gated():
    for name in ("contracted", "model", "forecast"):
        assert not load_scenario(f"population-{name}").calibrated
    calibration = load_scenario("population-calibration")
    assert calibration.calibrated
    cut = calibration.survey.model_copy(update={"max_asymmetry": 0.5})
    assert not calibration.model_copy(update={"survey": cut}).calibrated


def test_a_scenario_of_no_known_kind_is_refused(tmp_path):
    (path := tmp_path / "scenario.toml").write_text('kind = "cluster"')
    with pytest.raises(InputError, match='kind = "population"'):
        load_scenario(path)


@pytest.mark.parametrize(
    ("sampler", "count"), [("importance", 6), pytest.param("nuts", 100, marks=pytest.mark.full)]
)
def test_calibration(tmp_path, sampler, count):
    """The gate's false-alarm rate is 1 %."""
    scenario = load_scenario("population-calibration").model_copy(update={"sampler": sampler})
    summary = run_campaign(scenario, count, 0, tmp_path)
    assert summary["passed"]
    assert "log_likelihood" in summary["gate"]["p_values"]
    assert summary["scores"]["H0"]["contraction"]["value"] > 2


@pytest.mark.full
def test_the_bias_study_adds_up(tmp_path):
    run_bias_study(tmp_path, scale=0.01)
    summary = read_summary(tmp_path)
    bias = {name: each["tdlmc"]["accuracy"] for name, each in summary["campaigns"].items()}
    explained = sum(cause["value"] for cause in summary["causes"].values())
    assert explained == pytest.approx(bias["contracted-100"]["value"])
    assert explained < 0
    assert "Forecast for 400 lenses" in write_report(tmp_path).read_text()
