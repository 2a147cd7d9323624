"""Potential, deflection and Hessian by direct quadrature of the intended density.

The one-dimensional integrals are those of Schramm (1990), in the form of Keeton (2001,
astro-ph/0102341), with the potential integrated by parts so that it needs kappa alone.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from lensval.checks.oracle import densities
from lensval.protocol import Array

# The trapezoid rule in t = logit(u) is even in ln u across the scales of any profile. The two
# exponentials hurry through the tails, of which a steep cusp has the longer.
_STEP = 0.25
_TAU = np.arange(-24, 9.5, _STEP)
_T = _TAU - np.exp(-_TAU - 18) + np.exp(_TAU - 6)
_U = expit(_T)
_DU = _STEP * _U * expit(-_T) * (1 + np.exp(-_TAU - 18) + np.exp(_TAU - 6))


class Fields(NamedTuple):
    """A lens at some points. The last axis runs over the points.

    `mean_convergence` is |alpha| / r, summed over components: the scale of every error.
    """

    potential: Array
    deflection: Array
    convergence: Array
    hessian: Array
    mean_convergence: Array


def fields(kind: str, parameters: Mapping[str, Any], x: Array, y: Array) -> Fields:
    """The profile that the protocol means by `kind` and `parameters`, anywhere but its centre."""
    radial = dict(parameters)
    e1, e2, center_x, center_y = (radial.pop(k, 0.0) for k in ("e1", "e2", "center_x", "center_y"))
    match kind:
        case "shear":
            return _uniform(0.0, radial["gamma1"], radial["gamma2"], x - center_x, y - center_y)
        case "sheet":
            return _uniform(radial["kappa"], 0.0, 0.0, x - center_x, y - center_y)
        case "stellarmge":
            flux, sigma = np.asarray(radial["flux"]), np.asarray(radial["sigma"])
            mass = radial["upsilon"] * flux / flux.sum() * sigma ** radial["ml_gradient"]
            gaussians = np.broadcast(mass, sigma, e1, e2, center_x, center_y)
            return total(
                [
                    _elliptical(densities.gaussian(m, s), a, b, x - x0, y - y0)
                    for m, s, a, b, x0, y0 in gaussians
                ]
            )
        case "sis":
            density = densities.epl(**radial, gamma=2.0)
        case "nfw":
            density = densities.gnfw(**radial, gamma_in=1.0)
        case "gnfwmge":
            density = densities.gnfw(**radial)
        case _:
            density = getattr(densities, kind)(**radial)
    return _elliptical(density, e1, e2, x - center_x, y - center_y)


def total(parts: list[Fields]) -> Fields:
    return Fields(*(np.sum(values, axis=0) for values in zip(*parts, strict=True)))


def _uniform(kappa: float, gamma1: float, gamma2: float, x: Array, y: Array) -> Fields:
    xx, xy, yy = hessian = np.outer([kappa + gamma1, gamma2, kappa - gamma1], np.ones_like(x))
    deflection = np.array([xx * x + xy * y, xy * x + yy * y])
    potential = (deflection[0] * x + deflection[1] * y) / 2
    strength = np.full_like(x, np.linalg.norm([kappa, gamma1, gamma2]))
    return Fields(potential, deflection, (xx + yy) / 2, hessian, strength)


def _elliptical(density: densities.Density, e1: float, e2: float, x: Array, y: Array) -> Fields:
    """With a, b along the major and minor axes and s^2 = 1 - (1 - q^2) u, the ring u has
    R^2 = q u (a^2 + b^2 / s^2), and

        alpha_a = q a int kappa / s du        alpha_b = q b int kappa / s^3 du
        psi = q/2 int kappa (a^2 + b^2 / s^4) ln[(1 + s)^2 / ((1 + q)^2 u)] du
    """
    e = np.hypot(e1, e2)
    q = (1 - e) / (1 + e)
    turn = np.exp(0.5j * np.arctan2(e2, e1))
    z = (x + 1j * y) / turn
    a, b = z.real, z.imag
    s = np.sqrt(1 - (1 - q**2) * _U)
    reach = a[:, None] ** 2 + (b[:, None] / s) ** 2
    kappa, slope = density(np.sqrt(q * reach) * np.sqrt(_U))
    kappa = q * kappa * _DU

    j0, j1 = kappa @ s**-1, kappa @ s**-3
    k0, k1, k2 = ((kappa * slope / reach) @ s**-n for n in (1, 3, 5))
    weight = np.log((1 + s) / (1 + q)) - np.log(_U) / 2
    potential = a**2 * (kappa @ weight) + b**2 * (kappa @ (weight / s**4))
    alpha = (a * j0 + 1j * b * j1) * turn
    aa, ab, bb = j0 + a**2 * k0, a * b * k1, j1 + b**2 * k2
    half_trace, shear = (aa + bb) / 2, ((aa - bb) / 2 + 1j * ab) * turn**2
    return Fields(
        potential,
        np.array([alpha.real, alpha.imag]),
        density(np.hypot(a * np.sqrt(q), b / np.sqrt(q)))[0],
        np.array([half_trace + shear.real, shear.imag, half_trace - shear.real]),
        np.abs(alpha) / np.abs(z),
    )
