"""Flat LCDM without radiation, and published constraints on it."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from astropy import constants, units
from jax import Array
from jax.typing import ArrayLike

from lensval.numerics.arrays import Module, constant, floats, parameter
from lensval.numerics.quadrature import gauss_legendre

ARCSEC = np.pi / 648_000
LIGHT_SPEED = constants.c.to_value("km/s")
GRAVITY = constants.G.to_value(units.Mpc * (units.km / units.s) ** 2 / units.Msun)
_NODES, _WEIGHTS = gauss_legendre(24)


class FlatLCDM(Module):
    """H(z) = H0 sqrt(Omega_m (1 + z)^3 + 1 - Omega_m), with H0 in km/s/Mpc."""

    H0: Array = parameter()
    Omega_m: Array = parameter()

    def _expansion_rate(self, z: Array, omega_m: Array) -> Array:
        return jnp.sqrt(omega_m * (1 + z) ** 3 + 1 - omega_m)

    def angular_diameter_distance(self, z: ArrayLike, z_from: ArrayLike = 0.0) -> Array:
        """D = c / (1 + z) integral_{z_from}^z dz' / H(z'), in Mpc."""
        nodes, weights = constant(_NODES), constant(_WEIGHTS)
        start, stop = jnp.log1p(floats(z_from)), jnp.log1p(floats(z))
        growth = jnp.exp(start[..., None] + (stop - start)[..., None] * nodes)
        integrand = growth / self._expansion_rate(growth - 1, self.Omega_m[..., None])
        return LIGHT_SPEED / self.H0 * jnp.exp(-stop) * (stop - start) * (integrand @ weights)

    def time_delay_distance(self, z_lens: ArrayLike, z_source: ArrayLike) -> Array:
        """D_dt = (1 + z_lens) D_l D_s / D_ls, in Mpc."""
        distance = self.angular_diameter_distance
        ratio = distance(z_source) / distance(z_source, z_lens)
        return (1 + floats(z_lens)) * distance(z_lens) * ratio

    def critical_surface_density(self, z_lens: ArrayLike, z_source: ArrayLike) -> Array:
        """Sigma_crit = c^2 D_s / (4 pi G D_l D_ls), in solar masses per arcsec^2."""
        distance = self.time_delay_distance(z_lens, z_source) / (1 + floats(z_lens))
        return LIGHT_SPEED**2 / (4 * jnp.pi * GRAVITY) * distance * ARCSEC**2

    def critical_density(self, z: ArrayLike) -> Array:
        """3 H(z)^2 / (8 pi G), in solar masses per kpc^3."""
        hubble = self.H0 * self._expansion_rate(floats(z), self.Omega_m)
        return 3 * hubble**2 / (8 * jnp.pi * GRAVITY) / 1e9

    def kpc_per_arcsec(self, z: ArrayLike) -> Array:
        return 1e3 * ARCSEC * self.angular_diameter_distance(z)


class GaussianConstraint(NamedTuple):
    """A normal distribution of (H0, Omega_m)."""

    mean: tuple[float, float]
    covariance: tuple[tuple[float, float], tuple[float, float]]


# As used by Li et al. 2026.
CONSTRAINTS = {
    "planck+desi": GaussianConstraint(
        (68.171897, 0.302677), ((0.0795465064, -9.99369024e-4), (-9.99369024e-4, 1.32040617e-5))
    ),
    "pantheon+sh0es": GaussianConstraint(
        (73.502685, 0.332865), ((1.14066999, -2.64977897e-3), (-2.64977897e-3, 3.51300615e-4))
    ),
}
