"""Two bands of one lens, in which the outer Gaussians of the light are made redder."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

from lensval.cli import app
from lensval.models.derived import RADII, light_profile
from lensval.models.scenario import read_scenario

BAND = """
extends = "wfi2033-epl"
known = []
fit_psf_error = false

[instrument]
pixels = 60
pixel_scale = 0.06
psf_pixels = 21
supersampling = 2
sky_noise = 0.08
"""
BLUE = BAND + "wavelength = 2.0\nblur = 0.035\nzero_point = 28.0\n"
RED = (
    BAND
    + """wavelength = 2.6
blur = 0.04
given_blur = 0.037
zero_point = 27.5

[truth]
light_flux_4 = 800.0
light_flux_5 = 3600.0
host_R_sersic = 0.17
"""
)


def run(*arguments):
    assert CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).exit_code == 0


@pytest.mark.full
def test_a_known_colour_gradient_is_recovered(tmp_path):
    """The gradient is 0.55 mag. Beyond the PSF's core, each radius must be within 0.05 mag."""
    for seed, (band, text) in enumerate({"blue": BLUE, "red": RED}.items()):
        (tmp_path / f"{band}.toml").write_text(text)
        run("simulate", tmp_path / f"{band}.toml", "--seed", seed, "--out", tmp_path / band)
    run("fit", tmp_path / "blue" / "fit.toml", "--out", tmp_path / "fit")
    (tmp_path / "red" / "band.toml").write_text(
        '[data]\nimage = "image.fits"\nnoise = "noise.fits"\npsf = "psf.fits"\n'
        "pixel_scale = 0.06\nzero_point = 27.5"
    )
    run("colour", tmp_path / "fit", tmp_path / "red" / "band.toml", "--out", tmp_path / "colour")
    found = json.loads((tmp_path / "colour" / "summary.json").read_text())
    blue, red = (read_scenario(tmp_path / f"{band}.toml") for band in ("blue", "red"))
    ratio = light_profile(red.model, red.truth) / light_profile(blue.model, blue.truth)
    radius, (lower, median, upper) = np.array(found["radius"]), np.array(found["colour"])
    expected = np.interp(radius, RADII, -2.5 * np.log10(ratio) - 0.5)
    print(np.round([radius, expected, median, (upper - lower) / 2], 3), found["image"])
    assert found["image"]["chi_square"] < 1.1 * found["image"]["pixels"]
    np.testing.assert_allclose(median[radius > 0.1], expected[radius > 0.1], atol=0.05)
