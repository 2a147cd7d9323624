"""Spiral arms and knots, which give a mock's host detail that no Sersic profile has."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from lensval.models.scenario import HostStructure
from lensval.numerics.quadrature import Floats

_WINDING, _BULGE = 4.0, 0.4  # radians of the arms' phase for each e-fold of radius; their inner end
_KNOT_WIDTH, _KNOT_CONTRAST = 0.12, 1.5


class Structure(NamedTuple):
    """Lengths are in the host's half-light radii."""

    arms: Floats  # their contrast and phase
    knots: Floats  # (knots, 2)

    def contrast(self, u: Array, v: Array) -> Array:
        """The factor on the smooth host's brightness."""
        square = u**2 + v**2 + 1e-12
        phase = 2 * jnp.arctan2(v, u) - _WINDING * jnp.log(square) / 2 + self.arms[1]
        factor = 1 + self.arms[0] * jnp.cos(phase) * square / (square + _BULGE**2)
        for x, y in self.knots:
            factor += _KNOT_CONTRAST * jnp.exp(
                -((u - x) ** 2 + (v - y) ** 2) / (2 * _KNOT_WIDTH**2)
            )
        return factor


def draw_structure(settings: HostStructure, rng: np.random.Generator) -> Structure:
    arms = np.array([settings.arms, rng.uniform(0, 2 * np.pi)])
    knots = rng.uniform(0.6, 2, settings.knots) * np.exp(2j * np.pi * rng.random(settings.knots))
    return Structure(arms, np.column_stack([knots.real, knots.imag]))
