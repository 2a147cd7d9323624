import json
import tomllib
from dataclasses import replace

import numpy as np
import pytest
import tomli_w
from astropy.io import fits
from astropy.wcs import WCS
from scipy import stats
from typer.testing import CliRunner

from lensval import mass
from lensval.cli import app
from lensval.inference.diagnostics import diagnose, effective_size
from lensval.io import InputError
from lensval.io.posterior import read_posterior
from lensval.models import parameters
from lensval.models.fit import fit_lens
from lensval.models.mock import simulate
from lensval.models.model import LensModel, evaluate
from lensval.models.priors import build_prior
from lensval.models.reading import read_fit
from lensval.models.scenario import read_scenario
from lensval.models.settings import Sampler

EXAMPLE = """
images = ["first", "<b>second"]
quasar_flux = 300.0
delays = [{ pair = ["<b>second", "first"], error = [0.3, 0.5] }]

[instrument]
pixels = 48
pixel_scale = 0.08
psf_pixels = 15
wavelength = 2.5
blur = 0.05
sky_noise = 0.03
flux_per_count = 1e-3

[model]
z_lens = 0.5
z_source = 2.0
mass = "epl"
lens_light = "sersic"

[priors]
Omega_m = 0.3

[truth]
H0 = 70.0
Omega_m = 0.3
theta_E = 1.1
gamma = 2.1
e1 = 0.05
e2 = -0.03
center_x = 0.05
center_y = -0.04
gamma1 = 0.02
gamma2 = 0.01
source_x = 0.3
source_y = 0.1
host_brightness = 800.0
host_R_sersic = 0.25
host_n_sersic = 1.0
host_e1 = 0.1
host_e2 = 0.0
light_flux = 2000.0
light_R_sersic = 0.7
light_n_sersic = 1.0
light_e1 = 0.04
light_e2 = 0.0
light_center_x = 0.05
light_center_y = -0.04
"""


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def double(tmp_path_factory):
    """A power-law lens with two images, as `lensval simulate` writes it."""
    folder = tmp_path_factory.mktemp("double")
    (folder / "scenario.toml").write_text(EXAMPLE)
    assert (
        run("simulate", folder / "scenario.toml", "--seed", 3, "--out", folder / "mock").exit_code
        == 0
    )
    return folder / "mock"


def load(folder):
    return read_fit(folder / "fit.toml")


def truth_of(folder):
    return json.loads((folder / "truth.json").read_text())


def test_a_fit_from_files_recovers_a_double_without_its_truth(double, tmp_path):
    """Three pulls within 4 sigma: 0.02 % false alarms."""
    for name in ("image.fits", "noise.fits", "psf.fits"):
        (tmp_path / name).write_bytes((double / name).read_bytes())
    assert (
        run("fit", double / "fit.toml", "--data", tmp_path, "--out", tmp_path / "fit").exit_code
        == 0
    )
    summary = json.loads((tmp_path / "fit" / "summary.json").read_text())
    posterior = read_posterior(tmp_path / "fit" / "posterior.nc")
    for name, widest in (("H0", 4), ("theta_E", 0.005), ("gamma", 0.05)):
        assert summary["parameters"][name]["ess"] >= 400
        assert posterior.std(name) < widest
        assert summary["parameters"][name]["median"] == pytest.approx(
            truth_of(double)[name], abs=4 * posterior.std(name)
        )
    page = (tmp_path / "fit" / "report.html").read_text()
    assert "&lt;b&gt;second" in page
    assert "<b>second" not in page
    for standard in ("lenstronomy", "coolest"):
        run("convert", tmp_path / "fit", "--to", standard, "--out", tmp_path / f"{standard}.json")
        assert str(summary["best_fit"]["theta_E"]) in (tmp_path / f"{standard}.json").read_text()
    with pytest.raises(InputError, match="another run"):
        run("fit", double / "fit.toml", "--seed", 1, "--out", tmp_path / "fit")


def test_a_fit_that_misses_the_image_fails_and_a_cutting_bound_is_named(double, tmp_path):
    config = tomllib.loads((double / "fit.toml").read_text())
    fits.writeto(tmp_path / "small.fits", load(double)[1].sigma / 1.6)
    config["data"]["noise"] = str(tmp_path / "small.fits")
    config.setdefault("priors", {})["H0"] = {"uniform": [40, truth_of(double)["H0"] - 3]}
    (tmp_path / "fit.toml").write_text(tomli_w.dumps(config))
    result = run("fit", tmp_path / "fit.toml", "--data", double, "--out", tmp_path / "out")
    assert result.exit_code == 1
    assert "DOES NOT FIT the image" in result.output
    assert "H0" in json.loads((tmp_path / "out" / "summary.json").read_text())["at_bounds"]


def test_the_default_prior_has_room_for_the_stars_of_a_large_lens(double):
    config, observation = load(double)
    model = config.model.revised(mass="composite", lens_light="mge")
    images = {"first": (2.5, 0.0), "second": (0.0, -2.5)}
    large = config.model_copy(update={"model": model, "images": images, "priors": {}})
    assert build_prior(large, observation).marginals["upsilon"].limits[1] >= np.pi * 2.5**2


def test_the_units_of_flux_do_not_matter(double):
    """Both means of H0 have errors under 0.05 sigma, so false alarms are under 0.01 %."""
    config, observation = load(double)
    faint = replace(observation, image=1e-19 * observation.image, sigma=1e-19 * observation.sigma)
    usual, scaled = (fit_lens(config, each).posterior for each in (observation, faint))
    assert scaled.mean("H0") == pytest.approx(usual.mean("H0"), abs=0.28 * usual.std("H0"))


@pytest.mark.full
def test_a_delay_of_the_wrong_sign_does_not_pass(double, tmp_path):
    config = tomllib.loads((double / "fit.toml").read_text())
    config["delays"][0]["days"] *= -1
    (tmp_path / "fit.toml").write_text(tomli_w.dumps(config))
    result = run("fit", tmp_path / "fit.toml", "--data", double, "--out", tmp_path / "out")
    assert result.exit_code == 1
    assert "DOES NOT FIT" in result.output


def test_the_likelihood_is_flat_along_the_mass_sheet_transform(double):
    config, observation = load(double)
    prior, truth = build_prior(config, observation), truth_of(double)
    model, lam = LensModel(config, observation, prior), 0.8
    scaled = ("gamma1", "gamma2", "source_x", "source_y", "host_R_sersic", "H0")
    moved = truth | {name: lam * truth[name] for name in scaled}
    moved |= {"kappa_ext": 1 - lam, "theta_E": truth["theta_E"] * lam ** (1 / (truth["gamma"] - 1))}
    before, after, wrong = (
        evaluate(model, np.array([values[name] for name in prior.names])).log_likelihood
        for values in (truth, moved, moved | {"H0": truth["H0"]})
    )
    assert after == pytest.approx(float(before), abs=1e-3)
    assert wrong < before - 100


def test_the_point_terms_are_normal_offsets_and_a_split_normal_delay(double):
    config, observation = load(double)
    prior, truth = build_prior(config, observation), truth_of(double)
    model = LensModel(config, observation, prior)
    at = evaluate(model, np.array([truth[name] for name in prior.names]))
    lens = parameters.build_lens(config.model, truth, mass.Accuracy())
    solved, (delay,) = lens.images(truth["source_x"], truth["source_y"]), config.delays
    offsets = np.array(model.scene.quasars(truth)[:2]) - np.array([solved.x, solved.y])
    late = at.prediction.trace.arrivals[1] - delay.days
    width = 0.3 if late < 0 else 0.5
    expected = (
        stats.norm.logpdf(observation.image, at.prediction.image, observation.sigma).sum()
        + stats.norm.logpdf(offsets, scale=0.001).sum()
        + stats.norm.logpdf(late, scale=width)
        + np.log(2 * width / (0.3 + 0.5))
    )
    # The model takes the offsets to first order.
    assert at.log_likelihood == pytest.approx(expected, abs=0.02)


@pytest.mark.full
def test_the_exact_sampler_agrees_with_the_fast_one_on_a_double(double):
    """About 25 means, each within 4.5 Monte Carlo errors: 0.02 % false alarms."""
    config, observation = load(double)
    fast = fit_lens(config, observation)
    exact = fit_lens(
        config.model_copy(update={"sampler": Sampler(method="nuts")}), observation, earlier=fast
    ).posterior
    print(diagnose(exact))
    assert diagnose(exact)["converged"]
    for name in exact.draws:
        noise = np.sqrt(sum(1 / effective_size(p, name) for p in (fast.posterior, exact)))
        assert fast.posterior.mean(name) == pytest.approx(
            exact.mean(name), abs=4.5 * noise * exact.std(name)
        )


@pytest.mark.full
def test_the_challenge_lens_gives_h0_within_five_per_cent(outside_data, tmp_path, request):
    config = request.config.rootpath / "docs" / "examples" / "tdlmc.toml"
    assert (
        run(
            "fit", config, "--data", outside_data / "tdlmc" / "rung0_seed3", "--out", tmp_path
        ).exit_code
        == 0
    )
    found = json.loads((tmp_path / "summary.json").read_text())["parameters"]["H0"]
    assert found["median"] == pytest.approx(72.032, rel=0.05)


@pytest.mark.parametrize(
    ("table", "change", "message"),
    [
        ("model", {"z_source": 0.2}, "z_source must exceed z_lens"),
        ("model", {"supersample": 2}, "unknown key 'supersample'; did you mean 'supersampling'"),
        ("priors", {"thetaE": 1.0}, "did you mean 'theta_E'"),
        ("priors", {"gamma": {"uniform": [2.5, 1.5]}}, "priors.gamma.*lower bound"),
        ("priors", {"gamma": {"uniform": [1.5, 3.5]}}, "gamma must lie between 1 and 3"),
        ("priors", {"e1": {"uniform": [-1, 1]}}, "axis ratio"),
        ("images", {"a/b": [0.5, 0.0]}, "images.a/b"),
        ("images", {"first": [9.0, 0.0]}, "images.first.*outside"),
        ("data", {"noise": "psf.fits"}, "psf.fits has shape"),
        ("data", {"noise": "image.fits", "image": "noise.fits"}, "image.fits: the noise at row"),
        ("data", {"psf": "absent.fits"}, "absent.fits is missing"),
        (
            None,
            {"delays": [{"pair": ["first", "third"], "days": 1, "error": 1}]},
            "image in delays 'third'",
        ),
    ],
)
def test_bad_input_is_named_before_anything_is_made(double, tmp_path, table, change, message):
    config = tomllib.loads((double / "fit.toml").read_text())
    (config[table] if table else config).update(change)
    (tmp_path / "fit.toml").write_text(tomli_w.dumps(config))
    with pytest.raises(InputError, match=message):
        run("fit", tmp_path / "fit.toml", "--data", double, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "matrix", [((0, 1), (-1, 0)), pytest.param(((-1, 0), (0, 1)), marks=pytest.mark.full)]
)
def test_a_rotated_or_mirrored_image_gives_the_same_posterior(double, tmp_path, matrix):
    """About 25 means, each within 4.5 Monte Carlo errors: 0.02 % false alarms."""
    _, observation = load(double)
    mask = np.ones((48, 48), "uint8")
    mask[5:12, 30:44] = 0
    lopsided = observation.psf * (1 + 1e-3 * np.arange(15))
    arrays = {"image": observation.image, "noise": observation.sigma, "psf": lopsided, "mask": mask}
    posteriors = []
    for folder, (west, north) in (
        (tmp_path / "plain", np.eye(2)),
        (tmp_path / "turned", np.array(matrix)),
    ):
        folder.mkdir()
        wcs = WCS(naxis=2)
        wcs.wcs.ctype, wcs.wcs.cd = ["RA---TAN", "DEC--TAN"], 0.08 / 3600 * np.array([-west, north])
        for name, array in arrays.items():
            middle = (len(array) - 1) / 2
            columns, rows = (
                np.tensordot([west, north], np.indices(array.shape)[::-1] - middle, 1) + middle
            )
            fits.writeto(
                folder / f"{name}.fits",
                array[rows.astype(int), columns.astype(int)],
                wcs.to_header(),
            )
        (folder / "fit.toml").write_text(
            (double / "fit.toml").read_text().replace("[data]", '[data]\nmask = "mask.fits"')
        )
        posteriors.append(fit_lens(*load(folder), seed=len(posteriors)).posterior)
    for name in posteriors[0].draws:
        noise = np.sqrt(sum(1 / effective_size(posterior, name) for posterior in posteriors))
        assert posteriors[1].mean(name) == pytest.approx(
            posteriors[0].mean(name), abs=4.5 * noise * posteriors[0].std(name)
        )


@pytest.mark.full
def test_single_precision_weights_give_the_same_posterior():
    """The same draws are weighted again in double precision, so there is no Monte Carlo error."""
    mock = simulate(read_scenario("wfi2033-known-light"), 0)
    fit = fit_lens(
        mock.config.model_copy(update={"sampler": Sampler(float32=True)}), mock.observation
    )
    single, given = fit.posterior, fit.prior.fixed | fit.posterior.draws
    thetas = np.stack(np.broadcast_arrays(*(given[name] for name in fit.prior.names)), axis=-1)
    exact = [[evaluate(fit.model, theta).log_likelihood for theta in run] for run in thetas]
    errors = single.draws["log_likelihood"] - np.array(exact)
    double = replace(single, log_weights=single.log_weights - errors)
    shifts = [abs(single.mean(n) - double.mean(n)) / double.std(n) for n in double.draws]
    print(
        f"worst shift {max(shifts):.3f} sigma; "
        f"ln L scatters by {np.sqrt(np.cov(errors.ravel(), aweights=double.weights)):.3f}"
    )
    assert max(shifts) < 0.1


def test_the_built_in_lens_has_the_images_of_wfi2033():
    scenario = read_scenario("wfi2033")
    lens = parameters.build_lens(scenario.model, scenario.truth, mass.Accuracy())
    images = lens.images(scenario.truth["source_x"], scenario.truth["source_y"])
    observed = [[-1.0537, 1.2108, 0.9119, -0.1265], [1.0154, -0.1236, 0.5315, -0.9030]]
    assert np.hypot(*(np.array([images.x[:4], images.y[:4]]) - observed)).max() < 0.005
