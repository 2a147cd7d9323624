"""Campaigns of single lenses: their scenarios, the CI gate, and other people's fitters."""

import json

import numpy as np
import pytest
from astropy.io import fits
from typer.testing import CliRunner

from lensval import mass
from lensval.campaigns.kinds import load_scenario, load_study
from lensval.campaigns.mock import mock_seeds
from lensval.cli import app
from lensval.io import InputError
from lensval.io.config import SCENARIOS
from lensval.io.tables import write_table
from lensval.models import parameters
from lensval.models.fit import solve
from lensval.models.mock import simulate
from lensval.models.model import evaluate
from lensval.models.truths import Truths

GATED = {"calibration", "gate", "study-kinematics", "population-calibration"}


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def scenario(folder, text, extends="calibration"):
    (folder / "scenario.toml").write_text(f'extends = "{extends}"\n{text}')
    return folder / "scenario.toml"


@pytest.mark.parametrize("name", sorted(path.stem for path in SCENARIOS.glob("*.toml")))
def test_only_scenarios_that_draw_from_the_fits_own_prior_are_gated(name):
    base, variants = load_study(name)
    assert {each.calibrated for each in (base, *variants.values())} == {name in GATED}


@pytest.mark.parametrize(
    "text",
    [
        "known = []",
        'fitted = { halo = "20-gaussians" }',
        "instrument = { given_blur = 0.02 }",
        "priors = { host_offset_x = 0.01 }\ndraw = ['*_in']",
    ],
)
def test_a_fit_that_differs_from_its_mocks_is_not_gated(tmp_path, text):
    assert not load_scenario(scenario(tmp_path, text)).calibrated


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("draw = ['H0']\ntruth = { gamma_in = 2.2 }", "truth of gamma_in is outside its prior"),
        ("draw = ['gama_in']", "did you mean 'gamma_in'"),
        ("draw = ['light_flux_1']", "depends on the data"),
        ("grid = { H0 = [60, 70] }", "both on the grid and drawn"),
        ("fitted = { mass = 'nfw' }", "fitted: mass"),
        ("[variants.'../up']", "names a folder"),
    ],
)
def test_a_bad_scenario_is_refused_before_anything_is_made(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        run("campaign", scenario(tmp_path, text), "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_drawn_lenses_meet_the_selection_and_only_the_known_reach_the_fit():
    mock = simulate(load_scenario("gate"), 5)
    truth, settings = mock.truth, mock.config.model
    stars, halo = parameters.build_galaxy(settings, truth, mass.Accuracy()).values()
    axis = np.linspace(-1.2, 1.2, 600)
    x, y = np.add(
        np.meshgrid(axis, axis), np.array(parameters.light_center(settings, truth))[:, None, None]
    )
    kappa, radius = (
        stars.convergence(x, y) + halo.convergence(x, y) + truth["kappa_ext"],
        np.hypot(axis, axis[:, None]),
    )
    assert kappa[radius < 1.2].mean() < 1 < kappa[radius < 0.8].mean()
    given = {name for name, entry in mock.config.priors.items() if isinstance(entry, float)}
    assert {n for n in given if not n.startswith("light_")} == {
        "r_s",
        "kappa_ext",
        "upsilon",
        "Omega_m",
        "theta_E_X",
        "theta_E_G2",
    }


def test_mocks_take_turns_on_a_grid(tmp_path):
    gridded = load_scenario(
        scenario(
            tmp_path, "grid = { H0 = [60, 70, 80], host_e1 = [0, 0.1] }", "wfi2033-known-light"
        )
    )
    truths = [Truths(gridded).draw(mock_seeds(3, i, gridded.period)[0], None)[0] for i in range(7)]
    points = [(truth["H0"], truth["host_e1"]) for truth in truths]
    assert points == [(60, 0), (60, 0.1), (70, 0), (70, 0.1), (80, 0), (80, 0.1), (60, 0)]


def test_the_ci_gate_passes_and_catches_delays_ten_per_cent_off(tmp_path):
    """The gate's false alarms are 1 %."""
    study = scenario(tmp_path, "[variants.right]\n[variants.long]\ndelay_factor = 1.1", "gate")
    assert run("campaign", study, "-n", 4, "--workers", 1, "--out", tmp_path).exit_code == 1
    right, long = (summary(tmp_path)["variants"][name] for name in ("right", "long"))
    assert (right["passed"], long["failed"]) == (True, 0)
    assert long["gate"]["p_values"]["H0"]["ranks"] <= long["gate"]["threshold"]
    truths = summary(tmp_path / "right")["tdlmc"], summary(tmp_path / "long")["tdlmc"]
    assert truths[1]["accuracy"]["value"] - truths[0]["accuracy"]["value"] == pytest.approx(
        1 / 1.1 - 1, abs=0.01
    )
    assert "lensval campaign scenario.toml -n 4" in (tmp_path / "report.html").read_text()


def test_another_fitters_draws_are_scored_against_truths_that_it_never_saw(tmp_path):
    mocks, truths = tmp_path / "mocks", tmp_path / "truths.json"
    with pytest.raises(InputError, match="which a fitter sees"):
        run("export", "gate", "--out", mocks, "--truths", mocks / "truths.json")
    assert (
        run(
            "export", "gate", "-n", 3, "--seed", 987654, "--out", mocks, "--truths", truths
        ).exit_code
        == 0
    )
    true = np.array([row["H0"] for row in json.loads(truths.read_text())["truths"]])
    texts = "".join(
        path.read_text()
        for pattern in ("*.toml", "*.json", "*.html")
        for path in mocks.rglob(pattern)
    )
    assert not any(secret in texts for secret in ("987654", *(f"{h:.6f}"[:-1] for h in true)))
    gate = load_scenario("gate")
    sigma = simulate(gate, mock_seeds(987654, 0)[0]).observation.sigma
    given = fits.getdata(mocks / "000000" / "noise.fits")
    # The signal that the map implies is as noisy as the image. 10 % is over five errors of that.
    pulls = ((given**2 - sigma**2) / gate.instrument.flux_per_count / sigma)[sigma > 0.036]
    assert pulls.size > 1300
    assert pulls.std() == pytest.approx(1, abs=0.1)

    offsets = np.tile(np.linspace(-6, 8, 400), 2)
    draws = {
        "Mock": np.repeat([0, 2], 400),
        "h0": np.repeat(true[[0, 2]], 400) + offsets,
        "weight": np.exp(-((offsets - 1) ** 2) / 8),
    }
    write_table(tmp_path / "draws.csv", draws)
    assert (
        run(
            "score", tmp_path / "draws.csv", "--truths", truths, "--out", tmp_path / "scores"
        ).exit_code
        == 1
    )
    found = summary(tmp_path / "scores")
    assert [failure["index"] for failure in found["failures"]] == [1]
    scores = found["scores"]["H0"]
    assert (scores["bias"]["value"], scores["sigma"]["value"]) == pytest.approx((1, 2), abs=0.05)
    assert found["unscored"] == ["ml_gradient", "gamma_in"]
    assert (found["calibrated"], found["gate"]) == (True, None)  # Two mocks cannot fail it.
    collapsed = {"mock": draws["Mock"], "H_0": draws["h0"], "weights": np.exp(-50 * offsets)}
    write_table(tmp_path / "draws.csv", collapsed)
    run("score", tmp_path / "draws.csv", "--truths", truths, "--out", tmp_path / "collapsed")
    assert "1 effective draws" in summary(tmp_path / "collapsed")["failures"][0]["problem"]
    write_table(tmp_path / "draws.csv", draws | {"Mock": draws["Mock"] + 1})
    with pytest.raises(InputError, match="line 402: mock must be a whole number from 0 to 2"):
        run("score", tmp_path / "draws.csv", "--truths", truths, "--out", tmp_path / "other")


@pytest.mark.full
@pytest.mark.parametrize("seed", [327196092, 4190741774])
def test_lenses_whose_halo_nearly_vanishes_converge(seed):
    """The first has its posterior far from its peak, and the second is in a corner of the prior."""
    assert load_study("study-kinematics")[1]["none"].recover(seed).problem is None


@pytest.mark.full
@pytest.mark.parametrize("seed", [2428136001, 746330658])
def test_lenses_whose_host_is_on_a_bound_of_its_size_converge(seed):
    assert load_scenario("calibration").recover(seed).problem is None


@pytest.mark.parametrize(
    "seed",
    [3779901600, *(pytest.param(s, marks=pytest.mark.full) for s in (952792326, 2982621697))],
)
def test_the_search_finds_a_halo_that_is_far_from_the_stars(seed):
    """The limit on the image's chi^2 is 4 sigma."""
    config, observation, *_ = simulate(load_scenario("calibration"), seed)
    found = solve(config, observation, np.random.default_rng([seed, 1]), lambda step: None)
    image = evaluate(found.model, found.best.optimum.theta).prediction.image
    assert found.model.chi_square(image) < 6400 + 4 * np.sqrt(2 * 6400)


@pytest.mark.full
@pytest.mark.parametrize("seed", [2733006220, 932082596])
def test_the_search_leaves_a_pit_that_presses_on_a_bound(seed):
    """In each, a local optimum lies 80 to 100 below the truth in ln L."""
    config, observation, _, truth, _ = simulate(load_scenario("calibration"), seed)
    found = solve(config, observation, np.random.default_rng([seed, 1]), lambda step: None)
    thetas = found.best.optimum.theta, np.array([truth[name] for name in found.prior.names])
    best, true = (evaluate(found.model, theta).log_likelihood for theta in thetas)
    assert best > true
