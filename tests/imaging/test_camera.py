import numpy as np
import pytest
from scipy import stats

from lensval import light
from lensval.imaging import Camera, Grid, gaussian_log_likelihood, telescope_psf

GRID = Grid((40, 46), 0.1)


def blob(grid, sigma, x=0.0, y=0.0):
    """A Gaussian of unit flux, sampled on the pixels."""
    columns, rows = grid.coordinates()
    return stats.norm.pdf(columns, x, sigma) * stats.norm.pdf(rows, y, sigma) * grid.pixel_scale**2


def moments(image):
    x, _ = GRID.coordinates()
    mean = np.average(x, weights=image)
    return image.sum(), mean, np.average((x - mean) ** 2, weights=image)


@pytest.mark.parametrize("size", [15, 16])
@pytest.mark.parametrize("shift", [0.0, 0.02, 0.05])
def test_a_shift_does_not_blur_a_quasar(size, shift):
    """Bilinear interpolation would add up to a quarter of a square pixel, 17 %, to the variance."""
    camera = Camera(GRID, blob(Grid((size, size), 0.1), 0.12))
    image = np.asarray(camera.render(points=(0.35 + shift, -0.2, 3.0)))
    np.testing.assert_allclose(moments(image), (3, 0.35 + shift, 0.12**2), rtol=1e-6)
    expected = 3 * blob(GRID, 0.12, 0.35 + shift, -0.2)
    assert np.abs(image - expected).max() < 0.005 * expected.max()


@pytest.mark.parametrize("supersampling", [2, 3])
@pytest.mark.parametrize(("binning", "pixels"), [("sinc", 0), ("box", 1)])
def test_variances_add_and_only_box_binning_adds_the_pixels(binning, pixels, supersampling):
    camera = Camera(GRID, blob(Grid((15, 15), 0.1), 0.12), supersampling, binning)
    sky = light.MGE(flux=2.0, sigma=0.15, center_x=0.33).brightness(*camera.rays)
    variance = 0.15**2 + 0.12**2 + pixels * 0.1**2 / 12 * (1 - 1 / supersampling**2)
    np.testing.assert_allclose(
        moments(np.asarray(camera.render(sky))), (2, 0.33, variance), rtol=1e-6
    )


def test_an_undersampled_kernel_does_not_ring_across_the_frame():
    image = np.asarray(Camera(GRID, np.pad([[1.0]], 2)).render(points=(-1.0, 0.0, 1.0)))
    assert np.abs(image[:, 24:]).max() < 1e-7


def test_light_does_not_wrap_round_the_edge():
    camera = Camera(GRID, np.ones((21, 21)))
    assert np.abs(camera.render(points=(2.25, 0.05, 1.0))[:, :20]).max() < 1e-12
    assert np.abs(camera.render(points=(9.0, 0.05, 1.0))).max() == 0


@pytest.mark.parametrize("n", [0.7, 2.0])
def test_a_sersic_holds_half_its_flux_within_its_radius(n):
    radius = np.geomspace(1e-6, 0.7, 20_001)
    brightness = light.Sersic(5.0, 0.7, n).brightness(radius, 0.0)
    assert np.trapezoid(2 * np.pi * radius * brightness, radius) == pytest.approx(2.5, rel=1e-6)


def test_the_likelihood_is_normalised_and_skips_masked_pixels():
    model, data, sigma = np.array([1.0, 2, 3]), np.array([1.5, 90, 2]), np.array([0.5, np.inf, 2])
    expected = stats.norm.logpdf(data, model, sigma)[[0, 2]].sum()
    assert gaussian_log_likelihood(model, data, 1 / sigma) == pytest.approx(expected)


def test_the_psf_has_the_width_and_the_spikes_of_a_segmented_mirror():
    psf = telescope_psf(161, 0.008, 2.0, 0.0)
    half = 0.008 * np.interp(-0.5, -psf[80, 80:88] / psf.max(), np.arange(8))
    # An Airy pattern's FWHM is 1.03 lambda / D, here for a 6.5 m circle.
    assert 2 * half == pytest.approx(1.03 * 2e-6 / 6.5 * 206265, rel=0.05)
    # Far out, the segments' edges throw a spike along y, and nothing does at 45 degrees.
    wings = telescope_psf(161, 0.03, 2.0, 0.0)
    assert wings[130:, 80].mean() > 10 * wings.diagonal()[115:137].mean()
