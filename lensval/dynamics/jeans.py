"""The Jeans model with cylindrical alignment and constant anisotropy (Cappellari 2008).

For a tracer Gaussian k of central density nu and a mass Gaussian j, with major-axis widths s and
intrinsic axis ratios q, seen at inclination i, and with b = 1 / (1 - beta_z):

    Sigma <v_los^2> = 4 pi^(3/2) G nu q_j rho_j integral_0^1 u^2 du
        [s_k^2 q_k^2 (cos^2 i + b sin^2 i) + D x^2 sin^2 i]
        / [(1 - C u^2) sqrt((A + B cos^2 i) F)] exp(-A [x^2 + y^2 (A + B) / (A + B cos^2 i)])

    F = 1 - (1 - q_j^2) u^2                  A = (u^2 / s_j^2 + 1 / s_k^2) / 2
    C = 1 - q_j^2 - s_k^2 q_k^2 / s_j^2
    B = [(1 - q_k^2) / (s_k q_k)^2 + (1 - F) u^2 / (s_j^2 F)] / 2
    D = 1 - b q_k^2 - [(1 - b) C + (1 - q_j^2) b] u^2

x lies along the major axis. Each node in u is a Gaussian on the sky, so seeing is applied exactly.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lensval.cosmology import GRAVITY
from lensval.dynamics.bins import Bins
from lensval.numerics.arrays import floats, is_traced
from lensval.numerics.quadrature import gauss_legendre

_NODES, _WEIGHTS = gauss_legendre(32)
_FWHM = np.sqrt(8 * np.log(2))
FLATTEST = 0.1  # the least intrinsic axis ratio


class Gaussians(NamedTuple):
    """Concentric and coaxial on the sky: each one's total, sqrt(major x minor) width, and q."""

    total: Any
    sigma: Any
    q: Any


class Viewing(NamedTuple):
    """The inclination in degrees (90 is edge-on), and the FWHM of Gaussian seeing in arcsec."""

    inclination: Any = 90.0
    seeing: Any = 0.0

    def projected(self, q: Any) -> Any:
        """The axis ratio on the sky of a spheroid with this intrinsic one."""
        return jnp.sqrt(1 - (1 - q**2) * jnp.sin(jnp.radians(self.inclination)) ** 2)

    def intrinsic(self, q: Any) -> Any:
        return jnp.sqrt(1 - (1 - q**2) / jnp.sin(jnp.radians(self.inclination)) ** 2)

    @property
    def least_axis_ratio(self) -> Any:
        return self.projected(FLATTEST)


def check_inclination(inclination: float, q: Any) -> None:
    """Raise ValueError unless a spheroid at this inclination can look as flat as every q."""
    flattest = float(np.min(q))
    least = np.degrees(np.arcsin(np.sqrt(min(1, (1 - flattest**2) / (1 - FLATTEST**2)))))
    if not max(least, 1e-3) <= inclination <= 90:
        raise ValueError(
            f"no spheroid at an inclination of {inclination:g} degrees has the axis ratio "
            f"{flattest:.3f} on the sky; use an inclination between {np.ceil(least):g} and 90"
        )


def vrms(
    light: Gaussians,
    mass: Gaussians,
    bins: Bins,
    kpc_per_arcsec: Any,
    anisotropy: Any = 0.0,
    viewing: Viewing = Viewing(),  # noqa: B008
) -> Array:
    """sqrt(V^2 + sigma^2) in km/s, weighted by light in each bin. Masses are in solar masses.

    x lies along the major axis, and `anisotropy` is beta_z = 1 - sigma_z^2 / sigma_R^2.
    """
    if not is_traced(light.q, mass.q, viewing):
        check_inclination(viewing.inclination, np.append(light.q, mass.q))
    moments = unit_moments(*jax.tree.map(floats, (light, mass.sigma, mass.q, bins, viewing)))
    return speeds(jnp.tensordot(floats(mass.total), moments, 1), kpc_per_arcsec, anisotropy)


def speeds(moments: Array, kpc_per_arcsec: Any, anisotropy: Any) -> Array:
    """V_rms in km/s from the sum of `unit_moments`, each times its mass in solar masses."""
    return jnp.sqrt(1e3 * GRAVITY / kpc_per_arcsec * (moments[0] + moments[1] / (1 - anisotropy)))


@jax.jit
def unit_moments(light: Gaussians, sigma: Array, q: Array, bins: Bins, viewing: Viewing) -> Array:
    """<v_los^2> / (G M) per arcsec for each mass Gaussian, as (Gaussians, 2, bins).

    The two rows are the part that is free of b, and the part that b multiplies.
    """
    sine2 = jnp.sin(jnp.radians(viewing.inclination)) ** 2
    cosine2, blur = 1 - sine2, (viewing.seeing / _FWHM) ** 2
    total, width, flattening = (a.reshape(-1, 1) for a in jnp.broadcast_arrays(*light))
    s_k, q_k2 = width / jnp.sqrt(flattening), viewing.intrinsic(flattening) ** 2
    height2, nu = s_k**2 * q_k2, total / ((2 * np.pi) ** 1.5 * s_k**3 * jnp.sqrt(q_k2))

    def binned(flat: Array, curved: Array, along: Array, across: Array) -> Array:
        """Sums of (flat + curved x^2) exp(-along x^2 - across y^2), blurred, in each bin."""
        keep_x, keep_y = 1 / (1 + 2 * along * blur), 1 / (1 + 2 * across * blur)
        factors = jnp.stack([flat + curved * blur * keep_x, curved * keep_x**2])
        exponent = jnp.outer(along * keep_x, floats(bins.x**2))
        exponent += jnp.outer(across * keep_y, floats(bins.y**2))
        rows = (factors * jnp.sqrt(keep_x * keep_y)).reshape(-1, along.size)
        level, rise = (rows @ jnp.exp(-exponent)).reshape(2, -1, len(bins.x))
        return (level + rise * bins.x**2) @ bins.weights.T

    def one(gaussian: tuple[Array, Array]) -> Array:
        s_j, e_j2 = gaussian[0] / jnp.sqrt(gaussian[1]), (1 - gaussian[1] ** 2) / sine2
        # The integrand turns over near u = s_j / s_k, so nodes are logarithmic from there up.
        knee = s_j / s_k / 2
        stretch = jnp.arcsinh(1 / knee)
        u2 = (knee * jnp.sinh(stretch * _NODES)) ** 2
        du = knee * stretch * jnp.cosh(stretch * _NODES) * _WEIGHTS
        f, c = 1 - e_j2 * u2, e_j2 - height2 / s_j**2
        a = (u2 / s_j**2 + 1 / s_k**2) / 2
        b = ((1 - q_k2) / height2 + e_j2 * u2**2 / (s_j**2 * f)) / 2
        scale = (
            np.sqrt(2) * nu / s_j**3 * u2 * du / ((1 - c * u2) * jnp.sqrt((a + b * cosine2) * f))
        )
        flat = height2 * jnp.stack([cosine2 * scale, sine2 * scale])
        curved = sine2 * scale * jnp.stack([1 - c * u2, (c - e_j2) * u2 - q_k2])
        return binned(flat, curved, a, a * (a + b) / (a + b * cosine2))

    peak, along = total / (2 * np.pi * width**2), 1 / (2 * s_k**2)
    brightness = binned(peak, 0 * peak, along, along / flattening**2)
    return jax.lax.map(one, tuple(map(jnp.ravel, jnp.broadcast_arrays(sigma, q)))) / brightness
