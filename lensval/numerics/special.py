"""Special functions."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.special import gammaincinv

SERSIC_INDICES = (0.3, 10.0)
_LOG_B = np.polynomial.Chebyshev.interpolate(
    lambda log_n: np.log(gammaincinv(2 * np.exp(log_n), 0.5)), 24, np.log(SERSIC_INDICES)
)


def sersic_b(n: Array) -> Array:
    """The b for which exp(-b R^(1/n)) has half its flux within R = 1: P(2n, b) = 1/2.

    Interpolated to 1e-14 over `SERSIC_INDICES`, and NaN beyond.
    """
    offset, scale = _LOG_B.mapparms()
    powers = np.polynomial.chebyshev.cheb2poly(_LOG_B.coef)[::-1]
    b = jnp.exp(jnp.polyval(powers, offset + scale * jnp.log(n), unroll=len(powers)))
    return jnp.where((n >= SERSIC_INDICES[0]) & (n <= SERSIC_INDICES[1]), b, jnp.nan)


@jax.custom_jvp
def log(x: Array) -> Array:
    """ln x for x > 0, to round-off. XLA vectorises the logarithm in single precision alone."""
    mantissa, exponent = jnp.frexp(x)
    rough = jnp.log(mantissa.astype(jnp.float32)).astype(x.dtype)
    miss = mantissa * jnp.exp(-rough) - 1
    return exponent * np.log(2) + rough + miss * (1 - miss / 2)


log.defjvps(lambda change, _, x: change / x)
