"""What the conformance checks cannot see: closed forms of the internals, refusals, transforms."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import gammaincinv, ive

from lensval import Lens, mass
from lensval.mass.gaussian import gaussian_moments
from lensval.numerics.special import sersic_b


def test_gaussian_moments_are_modified_spherical_bessel_functions():
    accuracy = mass.Accuracy(min_axis_ratio=0.3)
    log_x, m = np.linspace(-14, 9, 500), np.arange(accuracy.terms)[:, None]
    a = np.exp(2 * log_x) / 4
    expected = (-1.0) ** m * np.sqrt(np.pi / (2 * a)) * ive(m + 0.5, a)
    found = gaussian_moments(jnp.asarray(log_x), accuracy).stacked()[:-1]
    assert np.max(np.abs(found - expected) / expected[0] * accuracy.max_ellipticity**m) < 1e-10


def test_sersic_b_halves_the_flux():
    n = np.geomspace(0.3, 10, 50)
    np.testing.assert_allclose(sersic_b(n), gammaincinv(2 * n, 0.5), rtol=1e-12)


@pytest.mark.parametrize(
    ("profile", "tolerance"),
    [
        (mass.GNFW(0.1, 9.0, 1.6, e1=0.1), 1e-9),
        (mass.Sersic(1.0, 1.0, 0.5, e1=0.1), 1e-9),
        (mass.GNFW(0.1, 9.0, 1.6, e1=0.1, accuracy=mass.Accuracy(1e-6, 0.8)), 1e-6),
    ],
)
def test_many_rays_through_a_table_equal_a_few_by_quadrature(profile, tolerance):
    x = np.geomspace(1e-3, 100, 2000)
    many, few = np.array(profile.deflection(x, x))[:, ::40], profile.deflection(x[::40], x[::40])
    np.testing.assert_allclose(many, few, rtol=tolerance)


def test_the_papers_expansion_lacks_the_cusp():
    """Per cent, at R = 1" and r_s = 20", from a separate quadrature of the authors' recipe."""
    for gamma_in, deficit in [(1.0, 0.37), (1.3, 1.0), (1.6, 2.7), (2.0, 8.7)]:
        exact = mass.GNFW(1.0, 20.0, gamma_in).deflection(1.0, 0.0)[0]
        paper = mass.GNFWMGE(1.0, 20.0, gamma_in, expansion=mass.PAPER_EXPANSION)
        assert 100 * (1 - paper.deflection(1.0, 0.0)[0] / exact) == pytest.approx(deficit, rel=0.04)


@pytest.mark.parametrize(
    ("profile", "message"),
    [
        (mass.EPL(1.0, 2.0, e1=0.9), "axis ratio must be at least 0.1"),
        (mass.EPL(1.0, 3.0), "gamma"),
        (mass.GNFW(0.1, 5.0, 2.9), "gamma_in"),
        (mass.GNFW(0.1, -5.0, 1.0), "r_s"),
        (mass.Sersic(1.0, 1.0, 20.0), "n_sersic"),
        (Lens([mass.Shear(0.1, 0.0), mass.Gaussian(1.0, 0.0)]), r"Gaussian \(profile 1\): sigma"),
    ],
)
def test_parameters_out_of_range_are_refused(profile, message):
    with pytest.raises(ValueError, match=message):
        profile.deflection(1.0, 0.5)
    assert np.isnan(jax.jit(lambda profile: profile.deflection(1.0, 0.5))(profile)).all()


def test_a_shape_too_flat_for_the_compiled_series_is_nan_until_it_is_declared():
    def deflection(e1, accuracy):
        return mass.EPL(1.0, 2.0, e1=e1, accuracy=accuracy).deflection(1.0, 0.0)[0]

    q = 0.15
    e1, compiled = (1 - q) / (1 + q), jax.jit(deflection, static_argnums=1)
    isothermal = np.sqrt(q / (1 - q**2)) * np.arctan(np.sqrt(1 - q**2) / q)
    assert np.isnan(compiled(e1, mass.Accuracy()))
    assert compiled(e1, mass.Accuracy(min_axis_ratio=q)) == pytest.approx(isothermal, rel=1e-9)


def test_a_ray_beyond_the_tables_is_nan():
    assert np.isnan(mass.Gaussian(1.0, 1e-6).deflection(1.0, 0.0)[0])
    assert np.isnan(mass.GNFW(1.0, 1e-6, 1.0).deflection(1.0, 0.0)[0])


def test_a_bound_method_can_be_compiled():
    np.testing.assert_allclose(jax.jit(mass.SIS(2.0).deflection)(3.0, 4.0), (1.2, 1.6))


@pytest.mark.parametrize("ratio", [4, 64, 256])
@pytest.mark.parametrize(("gamma_in", "r_s"), [(0.2, 1.0), (2.2, 2.0), (1.3, 20.0)])
def test_a_promised_range_of_radii_costs_a_halo_no_accuracy(ratio, gamma_in, r_s):
    z = np.geomspace(3 / ratio, 3, 60) * np.exp(1j * np.arange(60))
    values = {"kappa_s": 0.1, "r_s": r_s, "gamma_in": gamma_in, "e1": 0.05, "e2": -0.08}
    halo = mass.GNFW(**values, accuracy=mass.Accuracy(1e-6, 0.8, ratio))
    expected = np.array(
        mass.GNFW(**values, accuracy=mass.Accuracy(1e-6, 0.8)).deflection(z.real, z.imag)
    )
    error = np.hypot(*(halo.deflection(z.real, z.imag) - expected)) / np.hypot(*expected)
    assert error.max() < 1e-6
