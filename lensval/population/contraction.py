"""NFW haloes that have contracted around their stars (Cautun et al. 2020, MNRAS 494, 4291)."""

from functools import cache

import numpy as np
from scipy.interpolate import CubicSpline

from lensval.numerics.quadrature import Floats
from lensval.population.profiles import RADII, de_vaucouleurs

CONCENTRATION = 5.0
BARYON_FRACTION = 0.157

_SPHERES = np.geomspace(RADII[0], 1e3 * RADII[-1], 415)
# Lines of sight, r = R cosh(t), by the midpoint rule, which is spectrally exact for even functions.
_STEP = 0.1
_COSH = np.cosh(np.arange(_STEP / 2, 20, _STEP))


def contracted_halo_mass(
    m200: Floats, stars: Floats, size: Floats, critical_density: Floats
) -> Floats:
    """The table of projected enclosed mass. `critical_density` is the universe's, in Msun/kpc^3.

    In three dimensions M = M_NFW (0.45 + 0.38 (eta + 1.16)^0.53), where eta is the ratio of the
    stars to the halo's cosmic share of baryons, but no shell has less mass than it had before.
    """
    r200 = np.cbrt(3 * m200 / (800 * np.pi * critical_density))
    nfw = m200 * _nfw(CONCENTRATION * _SPHERES[:, None] / r200) / _nfw(np.array(CONCENTRATION))
    shape = _deprojected_stars()
    stars_inside = stars * np.exp(shape(np.minimum(np.log(_SPHERES[:, None] / size), shape.x[-1])))
    eta = stars_inside / nfw * (1 - BARYON_FRACTION) / BARYON_FRACTION
    contracted = nfw * (0.45 + 0.38 * (eta + 1.16) ** 0.53)
    shells = np.diff([nfw, contracted], axis=1, prepend=0).max(axis=0)
    return _projection() @ shells.cumsum(axis=0)


def _nfw(x: Floats) -> Floats:
    return np.log1p(x) - x / (1 + x)


@cache
def _projection() -> Floats:
    """The matrix of M_2D(R) = integral of M_3D(R cosh t) / cosh(t)^2 dt."""
    basis = CubicSpline(np.log(_SPHERES), np.eye(_SPHERES.size))
    radii = np.minimum(np.outer(_COSH, RADII), _SPHERES[-1])
    terms = (basis(np.log(r)) / cosh**2 for r, cosh in zip(radii, _COSH, strict=True))
    return _STEP * np.asarray(sum(terms))


@cache
def _deprojected_stars() -> CubicSpline:
    """ln of the fraction of the stars within a sphere, against ln(r / R_e): the Abel inverse,

    M_3D(r) = (2 / pi) integral of M_2D (2 - dln M_2D / dln R) / cosh(t)^3 dt, at R = r cosh t.
    """
    projected = de_vaucouleurs()
    cosh = _COSH[:, None]
    at = np.minimum(projected.x + np.log(cosh), projected.x[-1])
    integrand = np.exp(projected(at)) * (2 - projected(at, 1)) / cosh**3
    return CubicSpline(projected.x, np.log(2 / np.pi * _STEP * integrand.sum(axis=0)))
