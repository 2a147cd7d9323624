"""The Jeans model of one galaxy's light, tabulated for any stellar masses and any halo."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lensval.dynamics.bins import Bins
from lensval.dynamics.jeans import Gaussians, Viewing, check_inclination, speeds, unit_moments
from lensval.numerics.arrays import floats
from lensval.numerics.table import Panels

_SHAPES = Panels(0, 1, 1, order=7)


class Response(eqx.Module):
    """Second moments are linear in the masses of Gaussians and in 1 / (1 - beta_z).

    So they are tabulated once: for each Gaussian of the light, and for Gaussians of the `WIDTHS`
    over a halo's axis ratios, from `least_axis_ratio` to 1.
    """

    WIDTHS = np.geomspace(1e-4, 300, 32)  # arcsec

    stars: Array
    halo: Array
    viewing: Viewing
    flattest: Array  # the least intrinsic axis ratio, in which the table is a polynomial

    def __init__(
        self, light: Gaussians, bins: Bins, viewing: Viewing, least_axis_ratio: float = 0.5
    ) -> None:
        check_inclination(viewing.inclination, light.q)
        light, bins, viewing = jax.tree.map(floats, (light, bins, viewing))
        self.viewing = viewing
        self.flattest = viewing.intrinsic(jnp.maximum(least_axis_ratio, viewing.least_axis_ratio))
        shapes = viewing.projected(self.flattest + (1 - self.flattest) * _SHAPES.nodes[0])
        sigma = jnp.append(light.sigma, np.repeat(self.WIDTHS, len(shapes)))
        q = jnp.append(light.q, jnp.tile(shapes, len(self.WIDTHS)))
        self.stars, halo = jnp.split(unit_moments(light, sigma, q, bins, viewing), [light.q.size])
        self.halo = _SHAPES.fit(halo.reshape(len(self.WIDTHS), len(shapes), -1).mT)

    def vrms(self, stars: Any, halo: Any, q: Any, kpc_per_arcsec: Any, anisotropy: Any) -> Array:
        """As `jeans.vrms`, for the solar masses of both sets of Gaussians and the halo's q."""
        offset = (self.viewing.intrinsic(q) - self.flattest) / (1 - self.flattest) - 0.5
        dark = jnp.polyval(jnp.tensordot(floats(halo), self.halo, 1), offset).reshape(2, -1)
        moments = jnp.tensordot(stars, self.stars, 1) + jnp.where(offset < -0.5, jnp.nan, dark)
        return speeds(moments, kpc_per_arcsec, anisotropy)
