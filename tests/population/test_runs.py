import numpy as np
import pytest
from typer.testing import CliRunner

from lensval.cli import app
from lensval.io import InputError
from lensval.io.posterior import read_posterior
from lensval.io.results import read_summary
from lensval.population.likelihood import Likelihood
from lensval.population.paper import PUBLISHED
from lensval.population.priors import NAMES, Prior, read_gaussian
from lensval.population.runs import run_fit
from lensval.population.sampling import sample


def lensval(*arguments):
    result = CliRunner().invoke(app, ["population", *map(str, arguments)], catch_exceptions=False)
    return result.exit_code, result.output


def assert_is_published(parameters, column):
    """H0 within 0.3; the others within 0.4 sigma and half of the last digit that was printed."""
    for name, (median, minus, plus) in zip(NAMES, PUBLISHED[column], strict=True):
        digits = max(len(str(value).partition(".")[2]) for value in (median, minus, plus))
        digits = 2 if name == "beta_gamma" else digits
        tolerance = 0.3 if name == "H0" else 0.2 * (minus + plus) + 0.5 * 10**-digits
        assert parameters[name]["median"] == pytest.approx(median, abs=tolerance), name


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The paper's sample and its fit, made as a user would."""
    folder = tmp_path_factory.mktemp("paper")
    assert lensval("simulate", "--out", folder / "sample")[0] == 0
    assert lensval("fit", folder / "sample/catalogue.csv", "--out", folder / "fit")[0] == 0
    return folder


def test_the_first_column_of_table_1(folder):
    parameters = read_summary(folder / "fit")["parameters"]
    assert_is_published(parameters, "flat")
    assert min(value["ess"] for value in parameters.values()) >= 1000
    h0 = parameters["H0"]
    # Each side has a Monte Carlo error of 0.1 here, and of 0.2 in the paper.
    assert (h0["median"] - h0["lower"], h0["upper"] - h0["median"]) == pytest.approx(
        (2.2, 1.7), abs=0.5
    )
    assert (folder / "fit/report.html").read_text().count("<img") == 4


def test_the_physical_alpha_is_the_papers_times_h70(folder):
    draws = read_posterior(folder / "fit/posterior.nc").draws
    ratio = 10 ** (draws["log_alpha_sps"] - draws["log_alpha_sps_paper"])
    np.testing.assert_allclose(ratio, draws["H0"] / 70)


@pytest.mark.full
def test_the_column_with_a_prior_on_h0(folder, tmp_path):
    summary = run_fit(folder / "sample/catalogue.csv", tmp_path, h0_prior=(70, 0.7))
    assert_is_published(summary["parameters"], "h0-prior")


def test_the_column_with_the_prior_from_paper_1(outside_data, tmp_path):
    data = outside_data / "population"
    summary = run_fit(data / "catalogue.csv", tmp_path, data / "paper1_prior.json")
    assert_is_published(summary["parameters"], "given-prior")


def test_importance_sampling_agrees_with_nuts(folder, paper_mock):
    """Within four Monte Carlo errors of the means, which makes 0.1 % false alarms in all."""
    fit = sample(Likelihood.of(paper_mock.catalogue), Prior.of(), 0, 1000, "importance")
    assert fit.posterior.log_weights is not None
    chains = read_posterior(folder / "fit/posterior.nc")
    for name in NAMES:
        error = chains.std(name) * np.sqrt(2 / 1000)
        assert fit.posterior.mean(name) == pytest.approx(chains.mean(name), abs=4 * error)


def test_a_fit_without_delays_serves_as_a_prior_and_an_outlier_is_named(
    altered, paper_mock, tmp_path
):
    assert lensval("simulate", "--no-delays", "--seed", 1, "--out", tmp_path / "sample")[0] == 0
    untimed = run_fit(tmp_path / "sample/catalogue.csv", tmp_path / "untimed", ess=400)
    assert list(untimed["parameters"]) == read_gaussian(tmp_path / "untimed").names == NAMES[1:]

    altered(dt_obs_days=2.5 * paper_mock.catalogue.dt_obs_days[7]).write(path := tmp_path / "a.csv")
    status, output = lensval(
        "fit", path, "--prior", tmp_path / "untimed", "--ess", 400, "--out", tmp_path / "fit"
    )
    assert status == 1
    assert "An outlier: lens '7'" in output
    assert np.isfinite([*read_posterior(tmp_path / "fit/posterior.nc").draws.values()]).all()
    with pytest.raises(InputError, match="that passed"):
        read_gaussian(tmp_path / "fit")


def test_an_impossible_lens_is_refused_before_any_fit(altered, tmp_path):
    altered(rmur_obs=-2).write(path := tmp_path / "lenses.csv")
    with pytest.raises(InputError, match="cannot explain these lenses: lens '7' has rmur_obs = -2"):
        run_fit(path, tmp_path / "fit")
    assert not (tmp_path / "fit").exists()


def test_other_results_are_not_overwritten(folder):
    with pytest.raises(InputError, match="another run"):
        run_fit(folder / "sample/catalogue.csv", folder / "fit", h0_prior=(70, 1))
    with pytest.raises(InputError, match="another run"):
        lensval("simulate", "--seed", 1, "--out", folder / "sample")


@pytest.mark.full
def test_the_whole_paper(outside_data, tmp_path):
    prior = outside_data / "population/paper1_prior.json"
    assert lensval("paper", "--prior", prior, "--out", tmp_path)[0] == 0
    h0 = read_summary(tmp_path)["fits"]["own-prior"]["H0"]
    assert (h0["upper"] - h0["lower"]) / 2 < 1  # section 5.2: a little over 1 %
