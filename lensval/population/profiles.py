"""Round lenses by the thousand: enclosed masses tabulated on one grid of radii.

A table has a row for each of `RADII` and a column for each lens. The shapes come from `mass`.
"""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.interpolate import BarycentricInterpolator, CubicSpline, PPoly
from scipy.optimize.elementwise import find_root

from lensval import mass
from lensval.numerics.arrays import floats
from lensval.numerics.quadrature import Floats

RADII = np.geomspace(1e-3, 1e3, 277)
# The inner limit bounds the strongly lensed region of a cusp that has no radial caustic.
IMAGED = (RADII >= 0.01) & (RADII <= 100)
SCALE_RADIUS = 100.0
APERTURE = 5.0  # kpc; M_DM5 is the halo's projected mass inside it
HALO_SLOPES = (0.2, 2.2)


@cache
def de_vaucouleurs() -> CubicSpline:
    """ln of the fraction of the stars within R, against ln(R / R_e), for R / R_e of 1e-5 to 1e3."""
    radii = np.geomspace(1e-5, 1e3, RADII.size)
    stars = mass.Sersic(k_eff=floats(1), R_sersic=floats(1), n_sersic=floats(4))
    enclosed = radii * np.asarray(stars.deflection(radii, 0 * radii)[0])
    return CubicSpline(np.log(radii), np.log(enclosed / enclosed[-1]))


def stellar_mass(size: ArrayLike) -> Floats:
    """The table of enclosed mass for stars of unit mass and these half-light radii."""
    shape = de_vaucouleurs()
    return np.exp(shape(np.minimum(np.log(RADII[:, None] / np.asarray(size)), shape.x[-1])))


@cache
def _log_halo_mass() -> BarycentricInterpolator:
    slopes = np.interp(np.polynomial.chebyshev.chebpts1(14), (-1, 1), HALO_SLOPES)
    halos = [mass.GNFW(floats(1), floats(SCALE_RADIUS), floats(slope)) for slope in slopes]
    table = np.log([RADII * halo.deflection(RADII, 0 * RADII)[0] for halo in halos]).T
    table -= CubicSpline(np.log(RADII), table)(np.log(APERTURE))
    return BarycentricInterpolator(slopes, table, axis=1, rng=0)


def halo_mass(slope: ArrayLike) -> Floats:
    """The table of enclosed mass for gNFW haloes of unit M_DM5 and these inner slopes."""
    return np.exp(_log_halo_mass()(slope))


class RoundLenses:
    """alpha(R) = M(<R) / (pi Sigma_crit R), splined in ln R.

    The methods take one radius for each lens, or any array that broadcasts against the lenses.
    With `across`, they take a list of radii and return a row for each lens.
    """

    def __init__(
        self,
        enclosed_mass: Floats,
        critical_density: Floats | float = 1 / np.pi,
        across: bool = False,
    ):
        self.table = enclosed_mass / (np.pi * RADII[:, None] * critical_density)
        self._lenses = np.arange(self.table.shape[1]).reshape((-1, 1) if across else -1)
        self._deflection = CubicSpline(np.log(RADII), self.table)

    def deflection(self, radius: Floats) -> Floats:
        return _evaluate(self._deflection, radius, self._lenses)

    def derivative(self, radius: Floats) -> Floats:
        """d alpha / d ln R."""
        return _evaluate(self._deflection.derivative(), radius, self._lenses)

    def convergence(self, radius: Floats) -> Floats:
        return (self.deflection(radius) + self.derivative(radius)) / (2 * radius)

    def stretch(self, radius: Floats) -> Floats:
        """1 / mu_r = 1 - d alpha / dR."""
        return 1 - self.derivative(radius) / radius

    def potential(self, radius: Floats) -> Floats:
        """The integral of alpha, up to a constant."""
        integrand = CubicSpline(np.log(RADII), self.table * RADII[:, None])
        return _evaluate(integrand.antiderivative(), radius, self._lenses)

    def radial_critical_radius(self) -> Floats:
        """The tabulated radius at which alpha(R) - R is greatest, and equal to beta_SL."""
        return RADII[IMAGED][np.argmax(self.table[IMAGED].T - RADII[IMAGED], axis=1)]

    def solve(self, source: ArrayLike = 0.0, ratio: float = 1.0) -> Floats:
        """The R beyond the radial critical curve at which alpha(R) - R, averaged over R and
        ratio * R, equals `source`. It is the critical radius if there is no such R.

        So solve() is the Einstein radius, solve(beta) and solve(-beta) are the radii of the inner
        and outer image, and solve(ratio=k) is the inner one of a pair whose radii are as 1 to k.
        """
        critical = self.radial_critical_radius()

        def excess(radius: Floats, source: Floats, lenses: NDArray[np.intp]) -> Floats:
            pair = np.array([radius, ratio * radius])
            return np.mean(_evaluate(self._deflection, pair, lenses) - pair, axis=0) - source

        root = find_root(excess, (critical, RADII[-1] / ratio), args=(source, self._lenses))
        return np.where(root.success, root.x, critical)


def fermat_difference(outer: Floats, inner: Floats, source: Floats, potentials: Floats) -> Floats:
    """How much later light arrives at -inner than at +outer, given the potential at each."""
    return ((inner + source) ** 2 - (outer - source) ** 2) / 2 + potentials[0] - potentials[1]


def _evaluate(spline: PPoly, radius: Floats, columns: NDArray[np.intp]) -> Floats:
    """Each column at its own radius. SciPy would evaluate every column at every radius."""
    log_radius = np.log(radius)
    piece = np.searchsorted(spline.x[1:-1], log_radius)
    return np.polyval(spline.c[:, piece, columns], log_radius - spline.x[piece])
