"""The oracle against mpmath, by other formulas: rings in the complex plane, and shells."""

import mpmath as mp
import numpy as np
import pytest

from lensval.checks import kinds, oracle
from lensval.checks.oracle import closed_forms, densities, lenses


def sersic_b(n):
    return mp.findroot(lambda b: mp.gammainc(2 * n, 0, b, regularized=True) - 0.5, 2 * n - 0.33)


def gnfw_kappa(x, gamma):
    """Wyithe, Turner & Spergel (2001), for kappa_s = 1."""
    angles = [0, *(mp.asin(s) for s in (x / 10, x, 10 * x) if s < 1), mp.pi / 2]
    integral = mp.quad(lambda t: mp.sin(t) * (mp.sin(t) + x) ** (gamma - 3), angles)
    return 2 * x ** (1 - gamma) * integral


def kappa_of(kind, p):
    if kind == "epl":
        return lambda R: (3 - p["gamma"]) / 2 * (p["theta_E"] / R) ** (mp.mpf(p["gamma"]) - 1)
    if kind == "gaussian":
        return lambda R: p["mass"] * mp.npdf(R, 0, p["sigma"]) * mp.npdf(0, 0, p["sigma"])
    b = sersic_b(p["n_sersic"])
    return lambda R: p["k_eff"] * mp.exp(b - b * (R / p["R_sersic"]) ** (1 / mp.mpf(p["n_sersic"])))


def by_rings(kappa, q, phi, z):
    """Bourassa & Kantowski (1975): a ring of radius r adds 2 kappa r dr / sqrt(z^2 - f^2 r^2) to
    conj(alpha), and the real part of that term's integral in z to psi.
    """
    turn, q = mp.expj(mp.radians(phi)), mp.mpf(q)
    z, focus = z / turn, 1 / q - q
    outer = mp.sqrt(q * z.real**2 + z.imag**2 / q)

    def root(r):
        return z * mp.sqrt(1 - focus * r**2 / z**2)

    def over_rings(term):
        def integrand(v):
            r = outer * v**10
            return 20 * kappa(r) * r**2 / v * term(r)

        return mp.quad(integrand, mp.linspace(0, 1, 11))

    alpha = mp.conj(over_rings(lambda r: 1 / root(r))) * turn
    psi = over_rings(lambda r: mp.log(abs(z + root(r)) / (r * (1 + q) / mp.sqrt(q))))
    inside = over_rings(lambda r: -z / root(r) ** 3)
    edge = kappa(outer) * (q * z.real - 1j * z.imag / q) / root(outer)
    return psi, alpha, kappa(outer), mp.conj(inside + edge) * turn**2


@pytest.mark.parametrize(
    ("kind", "values", "q", "z"),
    [
        ("epl", {"theta_E": 1.3, "gamma": 2.8}, 0.3, 0.007 - 0.008j),
        ("epl", {"theta_E": 0.4, "gamma": 1.2}, 0.1, -6 + 7j),
        ("gaussian", {"mass": 3.0, "sigma": 0.01}, 0.3, 60 + 70j),
        ("gaussian", {"mass": 3.0, "sigma": 0.8}, 0.1, 0.4 + 0.9j),
        ("sersic", {"k_eff": 0.7, "R_sersic": 0.1, "n_sersic": 6}, 0.3, 5 - 8j),
        ("sersic", {"k_eff": 0.7, "R_sersic": 2.0, "n_sersic": 0.5}, 0.9, -1 - 2j),
    ],
)
def test_elliptical_fields_agree_with_mpmath(kind, values, q, z):
    psi, alpha, kappa, shear = map(complex, by_rings(kappa_of(kind, values), q, 37, mp.mpc(z)))
    values = values | kinds.ellipticity(q, 37.0) | {"center_x": 0.5, "center_y": -1.0}
    got = oracle.fields(kind, values, np.array([z.real + 0.5]), np.array([z.imag - 1]))
    (xx,), (xy,), (yy,) = got.hessian
    scale = abs(alpha / z)
    assert got.potential[0] == pytest.approx(psi, abs=1e-9 * scale * abs(z) ** 2)
    assert complex(*got.deflection[:, 0]) == pytest.approx(alpha, rel=1e-9)
    assert [got.convergence[0], (xx + yy) / 2] == pytest.approx([kappa, kappa], abs=1e-9 * scale)
    assert (xx - yy) / 2 + 1j * xy == pytest.approx(shear, abs=1e-9 * scale)


@pytest.mark.parametrize("gamma", [0.2, 1.0, 1.37, 2.0])
@pytest.mark.parametrize("x", [3e-5, 0.04, 1.0, 40.0])
def test_projected_gnfw_agrees_with_mpmath(gamma, x):
    (kappa,), (slope,) = densities.gnfw(0.3, 7.0, gamma)(np.array([7.0 * x]))
    with mp.workdps(25):
        step = mp.mpf(10) ** -7
        below, above = (gnfw_kappa(x * mp.exp(s), mp.mpf(gamma)) for s in (-step, step))
        assert kappa == pytest.approx(0.3 * float(above + below) / 2, rel=1e-9)
        assert slope == pytest.approx(float(mp.log(above / below) / (2 * step)), abs=1e-9)


@pytest.mark.parametrize("gamma", [0.2, 2.0])
@pytest.mark.parametrize("x", [5e-4, 1.0])
def test_gnfw_deflection_is_the_mass_of_shells_within_a_cylinder(gamma, x):
    def shell(r):
        inside = 1 if r < x else (x / r) ** 2 / (1 + mp.sqrt(1 - (x / r) ** 2))
        return 4 * r ** (2 - gamma) * (1 + r) ** (gamma - 3) * inside

    alpha = mp.quad(shell, [0, x, 10 * x, 100 * x, 1e4 * x, mp.inf]) / x
    values = {"kappa_s": 1.0, "r_s": 1.0, "gamma_in": gamma}
    got = oracle.fields("gnfw", values, np.array([x]), np.zeros(1))
    assert got.deflection[0, 0] == pytest.approx(float(alpha), rel=1e-9)


def test_quadrature_and_closed_forms_agree():
    x, y = kinds.spiral(3, radii=(0.1, 9.0))
    isothermal = {"theta_E": 1.2, "gamma": 2.0, **kinds.ellipticity(0.4, 20.0)}
    for closed, summed in (
        (closed_forms.isothermal(1.2, 0.4, np.radians(20), x, y), ("epl", isothermal)),
        (closed_forms.nfw(0.2, 10.0, x, y), ("nfw", {"kappa_s": 0.2, "r_s": 10.0})),
    ):
        for expected, got in zip(closed, oracle.fields(*summed, x, y), strict=True):
            np.testing.assert_allclose(got, expected, rtol=1e-9, atol=1e-10)


def test_the_solver_finds_the_einstein_cross_of_an_sis_with_shear():
    parts = [("sis", {"theta_E": 1.0}), ("shear", {"gamma1": 0.1, "gamma2": 0.0})]
    origin = np.zeros((2, 1))
    found = lenses.images(parts, origin, kinds.spiral(0, 96, (0.2, 2.2)), origin)
    expected = [(-1 / 0.9, 0), (0, -1 / 1.1), (0, 1 / 1.1), (1 / 0.9, 0)]
    np.testing.assert_allclose(sorted(found.T.round(10).tolist()), expected, atol=1e-9)
