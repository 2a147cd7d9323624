"""Power series whose coefficients vary from point to point.

Complex numbers are pairs of real arrays, because XLA vectorises only those.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero

from lensval.numerics.table import Functions

Pair = tuple[Array, Array]
_FEW_TERMS = 16


def power_series(terms: Callable[..., Functions], t: Pair, *arguments: Array) -> Pair:
    """sum_m c_m t^m, for the real c_m = `terms(*arguments)`, which act point by point.

    It is differentiated through its partial derivatives. Reverse mode then never transposes a
    table look-up, and a Jacobian with many columns shares one set of partials.
    """

    def total(real: Array, imaginary: Array, *arguments: Array) -> Pair:
        return _goertzel(terms(*arguments), real, imaginary)

    wrapped = jax.custom_jvp(total)

    @partial(wrapped.defjvp, symbolic_zeros=True)
    def _(primals: tuple[Array, ...], tangents: tuple[Any, ...]) -> tuple[Pair, Pair]:
        def derivative(i: int) -> tuple[Pair, Pair]:
            def along(value: Array) -> Pair:
                return total(*primals[:i], value, *primals[i + 1 :])

            return jax.jvp(along, (primals[i],), (jnp.ones_like(primals[i]),))

        moving = [i for i, tangent in enumerate(tangents) if not isinstance(tangent, SymbolicZero)]
        slopes = {}
        for i in sorted({0 if i == 1 else i for i in moving}) or [0]:
            value, slopes[i] = derivative(i)
        if 1 in moving:  # The Cauchy-Riemann equations.
            slopes[1] = -slopes[0][1], slopes[0][0]
        real, imaginary = (
            sum((slopes[i][part] * tangents[i] for i in moving), jnp.zeros_like(value[part]))
            for part in (0, 1)
        )
        return value, (real, imaginary)

    return wrapped(*t, *arguments)


def _goertzel(coefficients: Functions, real: Array, imaginary: Array) -> Pair:
    twice_real, modulus = 2 * real, real**2 + imaginary**2

    def step(last: Pair, row: Array) -> tuple[Pair, None]:
        return (coefficients.at(row) + twice_real * last[0] - modulus * last[1], last[0]), None

    zero = jnp.zeros_like(modulus)
    # XLA repeats an unrolled sum inside everything that uses it, so only a cheap one is unrolled.
    rows = coefficients.rows
    unroll = True if rows.ndim == 1 and len(rows) <= _FEW_TERMS else 2
    (first, second), _ = lax.scan(step, (zero, zero), rows, reverse=True, unroll=unroll)
    return first - real * second, imaginary * second
