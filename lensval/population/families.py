"""For each lens, all the models of stars and a gNFW halo that put both images where they are.

Two numbers pick a model: the halo's inner slope gamma, and the halo's share f of the deflection
alpha(x1) - alpha(x2) that separates the images. Source position, radial stretches, delay and masses
are all linear in f, between a lens of stars alone and a halo alone. So the tables are small, and a
model can be evaluated anywhere rather than on a grid.
"""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.ndimage import map_coordinates

from lensval.numerics.quadrature import Floats
from lensval.population.catalogue import Catalogue
from lensval.population.distances import scales
from lensval.population.model import SLOPE_RANGE
from lensval.population.profiles import (
    IMAGED,
    RADII,
    RoundLenses,
    fermat_difference,
    halo_mass,
    stellar_mass,
)

_TERMS = 10  # of the polynomials in gamma
_CAUSTIC_GRID = (29, 33)  # in gamma and f


class Component(NamedTuple):
    """A lens of stars alone or a halo alone, with the mass that the image separation demands."""

    source: jax.Array  # kpc
    outer_stretch: jax.Array  # 1 / mu_r
    inner_stretch: jax.Array
    delay: jax.Array  # days, for H0 = 70
    log_mass: jax.Array  # of all the stars, or M_DM5


class Models(NamedTuple):
    log_stars: jax.Array
    log_halo: jax.Array
    ratio: jax.Array  # mu_r(x1) / mu_r(x2)
    delay: jax.Array  # days, for H0 = 70
    weight: jax.Array  # the source prior times the Jacobian, per unit gamma, logit f and arcsec^2


class Families(eqx.Module):
    """The lenses run along the last axis of every array, and of every argument and result."""

    stars: Component
    halo_polynomials: Component
    log_caustic: jax.Array  # ln beta_SL, on a grid of gamma and f
    scale: jax.Array
    slope_range: tuple[float, float] = eqx.field(static=True)

    def halo(self, slope: jax.Array) -> Component:
        at = 2 * _fraction(slope, self.slope_range) - 1

        def horner(coefficients: jax.Array) -> jax.Array:
            value = coefficients[0]
            for coefficient in coefficients[1:]:
                value = value * at + coefficient
            return value

        return Component(*map(horner, self.halo_polynomials))

    def models(self, slope: jax.Array, logit_share: jax.Array) -> Models:
        """The models of these gamma and ln(f / (1 - f)).

        The weight is 2 beta / beta_SL^2 |d(log M_*, beta) / d(x1, x2)| |d log M_DM5 / d logit f|,
        in which the Jacobian is 1 / (ln 10 (1 - f) (x1 - x2) mu_r(x1) mu_r(x2)). It is next to
        nothing where the inner image would lie inside the radial critical curve.
        """
        halo = self.halo(slope)
        stellar_share = 1 / (1 + jnp.exp(logit_share))
        source, outer, inner, delay = (
            dark + stellar_share * (bright - dark)
            for bright, dark in zip(self.stars[:4], halo[:4], strict=True)
        )
        rows, columns = _CAUSTIC_GRID
        cell = jnp.broadcast_arrays(
            _fraction(slope, self.slope_range) * (rows - 1), (1 - stellar_share) * (columns - 1)
        )
        log_caustic = jax.vmap(
            lambda table, at: map_coordinates(table, at, order=1, mode="nearest"), -1, -1
        )(self.log_caustic, cell)
        log_share = jnp.log10(stellar_share)
        return Models(
            log_stars=self.stars.log_mass + log_share,
            log_halo=halo.log_mass + log_share + logit_share / np.log(10),
            ratio=inner / outer,
            delay=delay,
            weight=self.scale
            * jnp.maximum(source * outer * inner, 1e-30)
            * jnp.exp(-2 * log_caustic),
        )


def tabulate(catalogue: Catalogue, slope_range: tuple[float, float] = SLOPE_RANGE) -> Families:
    kpc, _, _, days = distances = scales(catalogue.z_lens, catalogue.z_source)
    outer, inner = catalogue.theta1_arcsec * kpc, -catalogue.theta2_arcsec * kpc

    def component(unit: RoundLenses) -> tuple[Floats, Floats]:
        """The fields of a Component, and the factor that turns `unit` into it."""
        factor = (outer + inner) / (unit.deflection(outer) + unit.deflection(inner))
        source = outer - factor * unit.deflection(outer)
        stretches = (1 - factor * (1 - unit.stretch(image)) for image in (outer, inner))
        potentials = factor * np.array([unit.potential(outer), unit.potential(inner)])
        delay = days * fermat_difference(outer, inner, source, potentials)
        mass = np.pi * distances.critical_surface_density * factor
        return np.array([source, *stretches, delay, np.log10(mass)]), factor

    unit_stars = RoundLenses(stellar_mass(catalogue.re_kpc))
    stars, stellar_factor = component(unit_stars)

    nodes = np.polynomial.chebyshev.chebpts1(_TERMS)
    unit_haloes = RoundLenses(halo_mass(np.interp(nodes, (-1, 1), slope_range)), across=True)
    haloes, _ = component(unit_haloes)
    polynomials = np.linalg.solve(np.vander(nodes), haloes)

    unit_haloes = RoundLenses(halo_mass(np.linspace(*slope_range, _CAUSTIC_GRID[0])), across=True)
    _, halo_factor = component(unit_haloes)
    caustic = _radial_caustics(
        (unit_stars.table * stellar_factor)[IMAGED], unit_haloes.table[IMAGED], halo_factor
    )
    return Families(
        stars=Component(*map(jnp.asarray, stars)),
        halo_polynomials=Component(*map(jnp.asarray, polynomials)),
        log_caustic=jnp.asarray(np.log(np.maximum(caustic, 1e-3 * outer))),
        scale=jnp.asarray(2 * kpc**2 / (np.log(10) ** 2 * (outer + inner))),
        slope_range=slope_range,
    )


@jax.jit
def _radial_caustics(stars: Floats, unit_haloes: Floats, halo_factor: Floats) -> jax.Array:
    """beta_SL = max [alpha(R) - R], over the grid of gamma and f, for each lens."""
    share = jnp.linspace(0, 1, _CAUSTIC_GRID[1])[:, None]

    def widen(caustic: jax.Array, ring: Any) -> tuple[jax.Array, None]:
        radius, bright, dark = ring
        deflection = (1 - share) * bright + share * (dark[:, None] * halo_factor)[:, None]
        return jnp.maximum(caustic, deflection - radius), None

    none = jnp.zeros((*_CAUSTIC_GRID, stars.shape[1]))
    return jax.lax.scan(widen, none, (RADII[IMAGED], stars, unit_haloes))[0]


def _fraction(value: jax.Array, interval: tuple[float, float]) -> jax.Array:
    return (value - interval[0]) / (interval[1] - interval[0])
