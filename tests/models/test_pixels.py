"""The pixel pipeline. Its long runs are `full`; docs/pixel-source.md has their results."""

import json
import shutil
import tomllib
from types import SimpleNamespace

import jax
import numpy as np
import pytest
import tomli_w
from astropy.io import fits
from scipy import ndimage
from typer.testing import CliRunner

from lensval.cli import app
from lensval.imaging import Grid
from lensval.io import results
from lensval.io.checkpoints import Checkpoints
from lensval.io.posterior import read_posterior
from lensval.models.fit import Fit
from lensval.models.observation import Observation
from lensval.models.pixels import source
from lensval.models.pixels.arcs import find_mask
from lensval.models.pixels.start import outer_centres, with_sky_floor
from lensval.models.priors import build_prior
from lensval.models.psf_error import with_psf_error
from lensval.models.reading import read_fit
from lensval.models.results import MAPS
from lensval.models.scenario import read_scenario

TINY = """
extends = "wfi2033-small-pixels"
known = ["light_*", "theta_E_*"]
fitted = { source_pixels = 24, supersampling = 1 }
truth = { light_sigma_1 = 0.07, light_sigma_2 = 0.08 }  # wide enough for one ray a pixel
sampler = { minutes = 0.001, ess = 400 }

[instrument]
pixels = 44
pixel_scale = 0.075
psf_pixels = 15
wavelength = 2.5
blur = 0.05
given_blur = 0.045
sky_noise = 0.3
supersampling = 2
"""


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def variant(config, name, **changes):
    table = tomllib.loads(config.read_text())
    table |= {
        key: table[key] | new if isinstance(new, dict) else new for key, new in changes.items()
    }
    config.with_name(name).write_text(tomli_w.dumps(table))
    return config.with_name(name)


@pytest.mark.parametrize(("link", "slope"), [("exp", 1), ("softplus", 0.5)])
def test_the_field_has_the_covariance_of_the_papers_spectrum(link, slope):
    n, rho, sigma, size = 0.7, 3.0, 2.0, 10
    k = source.wavenumbers(size)

    def spectrum(k):
        return (
            sigma**2 * 4 * np.pi * n * (2 * n / rho**2) ** n * (2 * n / rho**2 + k**2) ** -(n + 1)
        )

    values = {
        "source_log_n": np.log(n),
        "source_log_rho": np.log(rho),
        "source_log_power": np.log(spectrum(source.PIVOT)),
    }
    response = jax.jacfwd(lambda white: source.positive_field(values, white, link) / slope)(
        np.zeros((size, size))
    )
    covariance = np.einsum("kl,ijkl->ij", response[0, 0], response)
    np.testing.assert_allclose(covariance, np.fft.ifft2(spectrum(k)).real, atol=1e-12)


@pytest.mark.parametrize(("interpolation", "order"), [("bilinear", 1), ("quadratic", 2)])
def test_rays_read_a_b_spline_that_is_dark_outside(interpolation, order):
    rng = np.random.default_rng(0)
    pixels, (u, v) = rng.random((9, 9)), rng.uniform(-5, 5, (2, 300))
    grid = source.SourceGrid(9, interpolation, np.array([0.2, -0.3]), np.asarray(0.5))
    places = [(v + 0.3) / 0.5 + 4, (u - 0.2) / 0.5 + 4]
    expected = ndimage.map_coordinates(
        pixels, places, order=order, mode="grid-constant", prefilter=False
    )
    np.testing.assert_allclose(grid.read(pixels, u, v), expected, atol=1e-12)


def test_the_arc_mask_keeps_the_hosts_light_inside_the_ring():
    """An exponential host behind an isothermal sphere: chi^2 of what the mask leaves out."""
    grid, flat = Grid((46, 46), 0.08), np.ones((46, 46))
    radius = np.hypot(*grid.coordinates())
    host = 40 * np.exp(-np.abs(radius - 1) / 0.22)  # in units of the noise
    mask = find_mask(Observation(host, flat, np.ones((3, 3)), grid), host, (0, 0), 1.0)
    assert np.sum(host[~mask & (radius < 1)] ** 2) < 4


def test_the_outer_gaussians_are_centred_on_the_inner_light_unless_they_have_priors():
    values = {f"light_flux_{i}": flux for i, flux in enumerate([1, 1, 2, 50, 50], 1)}
    values |= {f"light_center_{axis}_{i}": i / 100 for axis in "xy" for i in range(1, 6)}
    config = SimpleNamespace(model=read_scenario("wfi2033").model, priors={"light_center_y_5": 0.0})
    expected = dict.fromkeys(["light_center_x_4", "light_center_x_5", "light_center_y_4"], 0.0225)
    assert outer_centres(config, values) == pytest.approx(expected)


@pytest.mark.parametrize("converged", [True, False])
def test_a_composite_fit_has_converged_only_if_its_epl_stage_has(converged):
    def fit(verdict, baseline=None):
        return Fit(*[None] * 8, {"diagnostics": {"converged": verdict}}, baseline=baseline)

    assert fit(True, fit(converged)).diagnostics["converged"] == converged


def test_a_source_cannot_lower_the_sky_unless_the_sky_has_a_prior(tiny):
    config, seen = read_fit(tiny)
    sky = build_prior(with_sky_floor(config, seen, 5.0), seen).marginals["background"]
    assert sky.limits[0] == pytest.approx(5.0 - 0.3, abs=0.05)
    fixed = config.holding({"background": -9.0})
    assert with_sky_floor(fixed, seen, 5.0) == fixed


def test_a_variance_map_adds_each_quasars_flux_squared_times_it():
    variance, flat = np.arange(9.0).reshape(3, 3), np.ones((9, 9))
    seen = Observation(0 * flat, flat, np.ones((3, 3)), Grid((9, 9), 1.0), variance)
    noisier, _ = with_psf_error(seen, 0 * flat, np.array([[2.0, -3.0], [1.0, -2.0], [3.0, 5.0]]))
    expected = 1 + 9 * np.pad(variance, ((4, 2), (5, 1))) + 25 * np.pad(variance, ((1, 5), (0, 6)))
    np.testing.assert_allclose(noisier.sigma**2, expected, atol=1e-9)


def test_a_checkpoint_serves_only_its_own_settings_and_a_damaged_one_is_made_again(tmp_path):
    store = Checkpoints(tmp_path).depending_on({"seed": 1})
    assert store.cached("stage", lambda: {"x": 1})["x"] == 1
    assert store.cached("stage", lambda: {"x": 2})["x"] == 1
    assert Checkpoints(tmp_path).depending_on({"seed": 2}).load("stage") is None
    (tmp_path / "stage.npz").write_bytes((tmp_path / "stage.npz").read_bytes()[:90])
    assert store.cached("stage", lambda: {"x": 3})["x"] == 3


def test_an_edit_of_the_source_changes_the_version_that_work_is_stored_under(tmp_path, monkeypatch):
    monkeypatch.setattr(results, "__file__", tmp_path / "io" / "results.py")
    versions = []
    for text in ("a = 1", "a = 1", "a = 2"):
        (tmp_path / "model.py").write_text(text)
        versions.append(results.fitting_versions.__wrapped__())
    assert versions[0] == versions[1] != versions[2]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pixels")
    (folder / "scenario.toml").write_text(TINY)
    run("simulate", folder / "scenario.toml", "--out", folder)
    return folder / "fit.toml"


@pytest.mark.parametrize("corrects_psf", [False, pytest.param(True, marks=pytest.mark.full)])
def test_every_stage_runs_resumes_and_serves_another_cosmology(tiny, tmp_path, corrects_psf):
    """The chains stop after one batch, which the verdict must say."""
    tiny = variant(tiny, "own.toml", model={"psf_correction": corrects_psf})
    assert run("fit", tiny, "--out", tmp_path / "first").exit_code == 1
    first, truth = summary(tmp_path / "first"), summary(tiny.parent)["truth"]
    assert not first["diagnostics"]["chain"]["converged"]
    chi_square = {stage["name"]: stage["chi_square"] / 44**2 for stage in first["stages"]}
    assert ("epl-posterior" in chi_square) == corrects_psf
    assert all(0.7 < chi_square[name] < 1.1 for name in list(chi_square)[3:])
    assert first["parameters"]["gamma2"]["median"] == pytest.approx(truth["gamma2"], abs=0.04)

    shutil.copytree(tmp_path / "first" / "stages", tmp_path / "killed" / "stages")
    (tmp_path / "killed" / "stages" / "ray-posterior.npz").unlink()
    run("fit", tiny, "--out", tmp_path / "killed")
    assert summary(tmp_path / "killed")["parameters"] == first["parameters"]

    other = variant(tiny, "other.toml", cosmology="pantheon+sh0es")
    run("fit", other, "--reuse", tmp_path / "first", "--out", tmp_path / "other")
    assert summary(tmp_path / "other")["stages"] == first["stages"]
    higher = summary(tmp_path / "other")["parameters"]["H0"]
    assert higher["lower"] > first["parameters"]["H0"]["upper"]
    run("tabulate", f"<b>={tmp_path / 'first'}", tmp_path / "other", "--out", tmp_path / "both")
    page = (tmp_path / "both" / "report.html").read_text()
    assert "&lt;b&gt;" in page
    assert "other data" not in page


@pytest.mark.full
def test_the_composite_samples_the_light_and_the_psf_unless_they_are_frozen(tmp_path):
    (tmp_path / "scenario.toml").write_text(TINY.replace('"light_*", ', '"light_*_[123]", '))
    run("simulate", tmp_path / "scenario.toml", "--out", tmp_path)
    run("fit", tmp_path / "fit.toml", "--out", tmp_path / "free")
    config = variant(tmp_path / "fit.toml", "frozen.toml", model={"freeze_light": True})
    run("fit", config, "--reuse", tmp_path / "free", "--out", tmp_path / "frozen")
    for name, frozen in (("free", False), ("frozen", True)):
        first, last = (fits.getdata(tmp_path / name / at / MAPS, "PSF") for at in ("epl", ""))
        assert np.allclose(first, last) == frozen
        assert ("light_flux_5" in summary(tmp_path / name)["fixed"]) == frozen


@pytest.mark.full
def test_the_papers_method_runs_every_stage(tiny, tmp_path):
    config = variant(tiny, "paper.toml", sampler={"method": "paper", "paper_effort": 0.02})
    assert run("fit", config, "--out", tmp_path).exit_code == 1
    assert read_posterior(tmp_path / "posterior.nc").draws["gamma_in"].shape[0] == 8
    chi_square = [stage["chi_square"] / 44**2 for stage in summary(tmp_path)["stages"]]
    assert chi_square[-1] < 2
    assert "stopped within their warm-up" in (tmp_path / "report.html").read_text()


@pytest.mark.full
def test_the_default_agrees_with_an_exact_chain_on_an_anchored_mock(tmp_path):
    """Medians within 0.15 sigma and widths within 15 %, each plus three Monte Carlo errors."""
    run("simulate", "pixel-recovery", "--out", tmp_path)
    assert run("fit", tmp_path / "fit.toml", "--out", tmp_path / "fast").exit_code == 0
    chain = variant(tmp_path / "fit.toml", "nuts.toml", sampler={"method": "nuts", "minutes": 60})
    assert (
        run("fit", chain, "--reuse", tmp_path / "fast", "--out", tmp_path / "exact").exit_code == 0
    )
    fast, exact = (summary(tmp_path / name)["parameters"] for name in ("fast", "exact"))
    for name in ("ml_gradient", "gamma_in", "H0", "kappa_s", "e1", "e2", "gamma1", "gamma2"):
        (ours, theirs), widths = (
            (fast[name], exact[name]),
            [r[name]["upper"] - r[name]["lower"] for r in (fast, exact)],
        )
        found = np.array(
            [2 * (ours["median"] - theirs["median"]) / widths[1], widths[0] / widths[1] - 1]
        )
        errors = np.sqrt(np.array([np.pi / 2, 0.93]) * (1 / ours["ess"] + 1 / theirs["ess"]))
        print(name, found.round(3), errors.round(3))
        assert (np.abs(found) <= 0.15 + 3 * errors).all()
