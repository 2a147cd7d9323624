import jax
import numpy as np
import pytest
from scipy.optimize import least_squares

from lensval.imaging import Camera, Grid, telescope_psf
from lensval.imaging.stars import error_map, fit_stars
from lensval.models.field_stars import read_stars


def test_stars_correct_a_wrong_kernel_that_has_zeros():
    rng, truth = np.random.default_rng(0), telescope_psf(21, 0.05, 1.6, 0.04, "hst")
    start = telescope_psf(21, 0.05, 1.6, 0.02, "hst") * (rng.random((21, 21)) > 0.1)
    camera, places = Camera(Grid((21, 21), 1.0), truth, 1), rng.uniform(-0.5, 0.5, (5, 2))
    clean = np.array([camera.render(points=(*place, 2e4)) for place in places]) + 0.3
    fit = fit_stars(start, rng.normal(clean, 0.2), np.full(clean.shape, 0.2), steps=1500)
    assert np.abs(fit.psf - truth).sum() < 0.2 * np.abs(start / start.sum() - truth).sum()
    np.testing.assert_allclose(fit.stars[:, :2] - fit.stars[0, :2], places - places[0], atol=0.03)


def test_the_error_map_finds_a_relative_scatter_beneath_the_noise_and_is_clipped_at_zero():
    """The mean of 25 x 400 squares has an error of 2 %, so five of those give no false alarms."""
    rng, models = np.random.default_rng(0), np.full((400, 5, 5), 10.0)
    sigma, places = np.full(models.shape, 0.4), np.zeros((400, 2))
    alpha = error_map(rng.normal(0, np.hypot(sigma, 0.06 * models)), models, sigma, places, (5, 5))
    assert np.mean(alpha**2) == pytest.approx(0.06**2, rel=0.1)
    assert not error_map(0 * models, models, sigma, places, (5, 5)).any()


def misfit(kernel, image, sigma):
    """The least chi^2 per pixel over the star's position, flux and background."""
    render = jax.jit(Camera(Grid(image.shape, 1.0), kernel, 1).render)

    def residuals(p):
        return ((render(points=(p[0], p[1], p[2] * image.sum())) + p[3] - image) / sigma).ravel()

    return 2 * least_squares(residuals, [0.1, 0.1, 1, 0]).cost / np.isfinite(sigma).sum()


@pytest.mark.parametrize(
    "left_out", [1, *(pytest.param(i, marks=pytest.mark.full) for i in range(3, 8))]
)
def test_real_stars_predict_one_left_out_better_than_their_stack(outside_data, left_out):
    """The two stars that are not tried have masked cores."""
    images, sigma = read_stars(sorted((outside_data / "hst_stars").glob("*.fits")))
    rest, used = np.delete(images, left_out, 0), np.delete(np.isfinite(sigma), left_out, 0)
    whole = rest[used[:, 45:56, 45:56].all(axis=(1, 2))]
    stack = np.mean(whole / whole.sum(axis=(1, 2), keepdims=True), axis=0)
    start = telescope_psf(101, 0.05, 0.8, 0.03, "hst")
    fitted = fit_stars(start, rest, np.delete(sigma, left_out, 0)).psf
    ours, plain = (misfit(kernel, images[left_out], sigma[left_out]) for kernel in (fitted, stack))
    print(f"chi^2 per pixel: {ours:.2f} fitted, {plain:.2f} stacked")
    assert ours < plain
