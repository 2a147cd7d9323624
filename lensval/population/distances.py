"""What turns angles and masses into lensing, at each lens's own redshifts, for H0 = 70."""

from typing import NamedTuple

import jax
import numpy as np

from lensval.cosmology import FlatLCDM
from lensval.lensing import time_delays
from lensval.numerics.arrays import floats
from lensval.numerics.quadrature import Floats
from lensval.population.model import OMEGA_M, REFERENCE_H0


class Scales(NamedTuple):
    kpc_per_arcsec: Floats
    critical_surface_density: Floats  # Msun / kpc^2
    critical_density: Floats  # of the universe at the lens, Msun / kpc^3
    days_per_kpc2: Floats  # the delay for unit difference in Fermat potential


def scales(z_lens: Floats, z_source: Floats) -> Scales:
    return Scales(*map(np.asarray, _scales(z_lens, z_source)))


@jax.jit
@jax.vmap
def _scales(z_lens: jax.Array, z_source: jax.Array) -> tuple[jax.Array, ...]:
    cosmology = FlatLCDM(H0=floats(REFERENCE_H0), Omega_m=floats(OMEGA_M))
    kpc = cosmology.kpc_per_arcsec(z_lens)
    distance = cosmology.time_delay_distance(z_lens, z_source)
    return (
        kpc,
        cosmology.critical_surface_density(z_lens, z_source) / kpc**2,
        cosmology.critical_density(z_lens),
        time_delays(np.array([0.0, 1.0]), distance)[-1] / kpc**2,
    )
