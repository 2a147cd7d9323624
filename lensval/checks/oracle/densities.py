"""The intended convergence of each elliptical profile, as a function of its radius R.

Each function returns a `Density`, which maps R to (kappa, d ln kappa / d ln R).
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy.interpolate import BSpline, make_interp_spline
from scipy.special import gammaincinv

from lensval.protocol import Array

Density = Callable[[Array], tuple[Array, Array]]


def epl(theta_E: float, gamma: float) -> Density:
    """kappa = (3 - gamma) / 2 (theta_E / R)^(gamma - 1)."""
    return lambda R: ((3 - gamma) / 2 * (theta_E / R) ** (gamma - 1), np.full_like(R, 1 - gamma))


def gaussian(mass: float, sigma: float) -> Density:
    """kappa = mass / (2 pi sigma^2) exp(-R^2 / (2 sigma^2))."""

    def density(R: Array) -> tuple[Array, Array]:
        slope = -((R / sigma) ** 2)
        return mass / (2 * np.pi * sigma**2) * np.exp(slope / 2), slope

    return density


def sersic(k_eff: float, R_sersic: float, n_sersic: float) -> Density:
    """kappa = k_eff exp(b - b (R / R_sersic)^(1/n)), with half the mass inside R_sersic."""
    b = gammaincinv(2 * n_sersic, 0.5)

    def density(R: Array) -> tuple[Array, Array]:
        depth = b * (R / R_sersic) ** (1 / n_sersic)
        return k_eff * np.exp(b - depth), -depth / n_sersic

    return density


def gnfw(kappa_s: float, r_s: float, gamma_in: float) -> Density:
    """The projection of rho / Sigma_crit = (kappa_s / r_s) x^-gamma_in (1 + x)^(gamma_in - 3)."""
    table = _gnfw_table(gamma_in)

    def density(R: Array) -> tuple[Array, Array]:
        log_x = np.log(R / r_s)
        inside = np.maximum(log_x, table.t[0])
        log_kappa, slope = np.moveaxis(table(inside), -1, 0)
        return kappa_s * np.exp(log_kappa + slope * (log_x - inside)), slope

    return density


@lru_cache(maxsize=64)
def _gnfw_table(gamma_in: float) -> BSpline:
    """ln(kappa / kappa_s) and its slope against ln x, by the trapezoid rule in r = x cosh t."""
    log_x = np.arange(-32, 10, 0.2)
    step = 0.35
    log_r = log_x[:, None] + np.log(np.cosh(step * (np.arange(135) + 0.5)))
    r = np.exp(log_r)
    column = np.exp((1 - gamma_in) * log_r + (gamma_in - 3) * np.log1p(r))
    column_slope = 1 - gamma_in + (gamma_in - 3) * r / (1 + r)
    total = column.sum(axis=1)
    values = [np.log(2 * step * total), (column * column_slope).sum(axis=1) / total]
    return make_interp_spline(log_x, np.transpose(values), k=7)
