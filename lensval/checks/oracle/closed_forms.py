"""Profiles with closed forms, about the origin."""

import numpy as np

from lensval.checks.oracle.profiles import Fields
from lensval.protocol import Array


def isothermal(theta_E: float, q: float, phi: float, x: Array, y: Array) -> Fields:
    """The singular isothermal ellipsoid (Kormann et al. 1994), with phi in radians."""
    z, turn = x + 1j * y, np.exp(1j * phi)
    a, b = (z / turn).real, (z / turn).imag
    radius, f = np.hypot(a * np.sqrt(q), b / np.sqrt(q)), np.sqrt(1 / q - q)
    if q == 1:
        alpha = theta_E * z / radius
    else:
        alpha = theta_E / f * (np.arctan(f * a / radius) + 1j * np.arctanh(f * b / radius)) * turn
    kappa = theta_E / (2 * radius)
    return _fields((alpha * z.conj()).real, alpha, kappa, kappa, z)


def nfw(kappa_s: float, r_s: float, x: Array, y: Array) -> Fields:
    """The round NFW profile inside r_s (Bartelmann 1996)."""
    z = x + 1j * y
    s = np.abs(z) / r_s
    root, angle = np.sqrt(1 - s**2), np.arccosh(1 / s)
    mean = 4 * kappa_s * (np.log(s / 2) + angle / root) / s**2
    kappa = 2 * kappa_s * (angle / root - 1) / root**2
    potential = 2 * kappa_s * r_s**2 * (np.log(s / 2) ** 2 - angle**2)
    return _fields(potential, mean * z, kappa, mean - kappa, z)


def _fields(potential: Array, alpha: Array, kappa: Array, tangential: Array, z: Array) -> Fields:
    shear = -tangential * z / z.conj()
    hessian = np.array([kappa + shear.real, shear.imag, kappa - shear.real])
    return Fields(potential, np.array([alpha.real, alpha.imag]), kappa, hessian, np.abs(alpha / z))
