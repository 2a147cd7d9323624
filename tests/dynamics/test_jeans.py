import jampy
import jax
import numpy as np
import pytest

from lensval.cosmology import GRAVITY
from lensval.dynamics import Bins, Gaussians, Response, Viewing, vrms
from lensval.mass.expansion import gaussian_peaks

KPC = 7.0
LIGHT = Gaussians(*np.array([[1.0, 3, 6], [0.1, 0.35, 0.9], [0.9, 0.75, 0.7]]))


def points(x, y):
    return Bins(np.array(x), np.array(y), np.eye(len(x)))


def test_a_plummer_sphere_has_its_closed_form_dispersion():
    """sigma^2 = 3 pi G M / (64 sqrt(a^2 + R^2)), here with a = 1 arcsec."""
    widths, radius = np.geomspace(0.05, 500, 45), np.array([0.0, 0.3, 1.0, 3.0])
    peaks = gaussian_peaks(lambda r: 3 / (4 * np.pi) * (1 + r**2) ** -2.5, widths)
    sphere = Gaussians(1e11 * 2 * np.pi * widths**2 * peaks, widths, np.ones(45))
    expected = np.sqrt(3 * np.pi * 1e3 * GRAVITY * 1e11 / (64 * KPC * np.hypot(1, radius)))
    found = vrms(sphere, sphere, points(0.6 * radius, 0.8 * radius), KPC, viewing=Viewing(40.0))
    np.testing.assert_allclose(found, expected, rtol=1e-5)


@pytest.mark.parametrize("seeing", [0.0, 0.7])
def test_an_aperture_that_holds_all_the_light_obeys_the_virial_theorem(seeing):
    light, mass = (
        Gaussians(1.0, 0.3, 1.0),
        Gaussians(np.array([1e11]), np.array([0.05]), np.ones(1)),
    )
    expected = (
        1e3 * GRAVITY * 1e11 / KPC * np.sqrt(2 / np.pi) * 0.3**2 / np.hypot(0.3, 0.05) ** 3 / 3
    )
    found = vrms(light, mass, Bins.aperture(2.2), KPC, viewing=Viewing(90.0, seeing))
    assert found[0] == pytest.approx(np.sqrt(expected), rel=1e-3)


def by_jampy(light, mass, x, y, inclination, anisotropy, **options):
    def peaks(total, sigma, q):
        return total / (2 * np.pi * (1e3 * KPC * sigma) ** 2), sigma / np.sqrt(q), q

    distance = KPC / 1e3 / np.radians(1 / 3600)
    return jampy.axi.proj(
        *peaks(*light), *peaks(*mass), inclination, 0, distance, x, y,
        beta=np.full(len(light.q), anisotropy), plot=False, quiet=True, epsrel=1e-5, **options,
    ).model  # fmt: skip


@pytest.mark.parametrize(
    ("flattening", "inclination", "anisotropy"),
    [(1, 90, 0.0), (1, 60, 0.3), (1, 48, -0.4), (0.5, 90, 0.4), (0.5, 75, 0.1), (1.1, 42, 0.15)],
)
def test_points_agree_with_jampy(flattening, inclination, anisotropy):
    light = LIGHT._replace(q=flattening * LIGHT.q)
    halo = [[3e11, 4e12], [1.5, 9.0], [0.8, 0.85]]
    mass = Gaussians(*np.hstack([[2e10 * light.total, light.sigma, light.q], halo]))
    x, y = np.array([0.02, 0.3, 0.05, 0.9, -1.5]), np.array([0.01, 0.02, 0.4, -0.7, 0.3])
    found = vrms(light, mass, points(x, y), KPC, anisotropy, Viewing(inclination))
    expected = by_jampy(light, mass, x, y, inclination, anisotropy)
    np.testing.assert_allclose(found, expected, rtol=1e-4)


def test_spaxels_in_seeing_agree_with_jampy():
    x, y = np.array([0.0, 0.2, 0.0, 0.8]), np.array([0.0, 0.0, 0.4, -0.6])
    mass, bins = LIGHT._replace(total=2e10 * LIGHT.total), Bins.spaxels(x, y, range(4), 0.2)
    found = vrms(LIGHT, mass, bins, KPC, 0.2, Viewing(70.0, 0.25 * np.sqrt(8 * np.log(2))))
    options = {"sigmapsf": 0.25, "pixsize": 0.2, "step": 0.01, "nrad": 50, "nang": 20}
    np.testing.assert_allclose(found, by_jampy(LIGHT, mass, x, y, 70, 0.2, **options), rtol=0.005)


def test_the_table_repeats_the_integral_and_has_no_value_for_an_impossible_halo():
    bins, viewing, widths = Bins.aperture(1.0), Viewing(60.0, 0.5), Response.WIDTHS
    stars, halo = 2e10 * LIGHT.total, 1e11 * widths**1.7 / (1 + widths / 9) ** 1.7
    mass = Gaussians(*np.hstack([[stars, LIGHT.sigma, LIGHT.q], [halo, widths, 0.66 + 0 * halo]]))
    table = Response(LIGHT, bins, viewing)
    found = jax.vmap(lambda q: table.vrms(stars, halo, q, KPC, -0.2))(np.array([0.66, 0.45]))
    assert float(found[0, 0] / vrms(LIGHT, mass, bins, KPC, -0.2, viewing)[0]) == pytest.approx(
        1, abs=1e-3
    )
    assert np.isnan(found[1, 0])


def test_an_impossible_inclination_is_refused_with_the_possible_ones():
    with pytest.raises(ValueError, match=r"axis ratio 0\.700.*between 46 and 90"):
        vrms(LIGHT, LIGHT, Bins.aperture(1.0), KPC, viewing=Viewing(30.0))
