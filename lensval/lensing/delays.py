"""Time delays."""

import jax.numpy as jnp
from astropy import constants, units
from jax import Array
from jax.typing import ArrayLike

from lensval.cosmology import ARCSEC

_DAYS_PER_MPC_ARCSEC2 = (units.Mpc / constants.c).to_value("day") * ARCSEC**2


def time_delays(fermat_potential: ArrayLike, distance: ArrayLike) -> Array:
    """t_i - t_0 = D_dt / c (phi_i - phi_0) in days, for phi in arcsec^2 and D_dt in Mpc."""
    phi = jnp.asarray(fermat_potential)
    return _DAYS_PER_MPC_ARCSEC2 * distance * (phi - phi[..., :1])
