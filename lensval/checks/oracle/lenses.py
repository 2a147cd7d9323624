"""Sums of profiles, and their images by Newton's method from many starts."""

import numpy as np
from astropy import constants, units
from astropy.cosmology import FlatLambdaCDM

from lensval.checks.oracle.profiles import Fields, fields, total
from lensval.protocol import Array, Components


def lens(components: Components, points: Array) -> Fields:
    return total([fields(kind, parameters, *points) for kind, parameters in components])


def source(components: Components, points: Array) -> Array:
    return points - lens(components, points).deflection


def jacobian(hessian: Array) -> Array:
    """d beta / d theta, as one 2 x 2 matrix for each point."""
    xx, xy, yy = hessian
    return np.moveaxis(np.array([[1 - xx, -xy], [-xy, 1 - yy]]), -1, 0)


def magnification(components: Components, points: Array) -> Array:
    return 1 / np.linalg.det(jacobian(lens(components, points).hessian))


def fermat_potential(components: Components, points: Array, beta: Array) -> Array:
    return ((points - beta) ** 2).sum(axis=0) / 2 - lens(components, points).potential


def images(components: Components, beta: Array, starts: Array, centre: Array) -> Array:
    """The distinct solutions that `starts` lead to, but for those deep in the cusp at `centre`."""
    points, found = starts, np.zeros((2, 0))
    for _ in range(40):
        here = lens(components, points)
        miss = (points - here.deflection - beta).T[..., None]
        step = np.linalg.solve(jacobian(here.hessian), miss)[..., 0].T
        length, radius = np.hypot(*step), np.hypot(*(points - centre))
        points = points - step / np.maximum(1, length / (0.25 * radius))
        found = np.hstack([found, points[:, length < 1e-10]])
        points = _distinct(points[:, (length >= 1e-10) & (radius > 0.01)], 1e-4)
        if not points.size:
            break
    return _distinct(found, 1e-6)


def separations(first: Array, second: Array) -> Array:
    return np.hypot(*(first[:, :, None] - second[:, None, :]))


def _distinct(points: Array, gap: float) -> Array:
    return points[:, ~np.tril(separations(points, points) < gap, -1).any(axis=1)]


def distances(z_lens: float, z_source: float, H0: float, Omega_m: float) -> Array:
    """D_l, D_s, D_ls and D_dt in Mpc, from astropy's flat LCDM without radiation."""
    comoving = FlatLambdaCDM(H0, Omega_m).comoving_distance([z_lens, z_source]).to_value("Mpc")
    d_l, d_s = comoving / [1 + z_lens, 1 + z_source]
    d_ls = (comoving[1] - comoving[0]) / (1 + z_source)
    return np.array([d_l, d_s, d_ls, (1 + z_lens) * d_l * d_s / d_ls])


def days_per_square_arcsec(**cosmology: float) -> float:
    unit = (units.Mpc / constants.c).to_value("day") * units.arcsec.to("rad") ** 2
    return float(distances(**cosmology)[-1] * unit)
