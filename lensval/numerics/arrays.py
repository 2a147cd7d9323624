"""Array parameters, and derivatives of functions that act ray by ray."""

from collections.abc import Callable
from functools import partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_derivatives import SymbolicZero
from jax.typing import ArrayLike


class Module(eqx.Module):
    """An Equinox module whose bound methods can be passed to `jax.jit`, which hashes them."""

    def __hash__(self) -> int:
        return id(self)


def floats(values: Any) -> Array:
    return jnp.asarray(values, dtype=float)


def parameter(**options: Any) -> Any:
    """A module field held as an array, so that it has a gradient and never recompiles."""
    return eqx.field(converter=floats, **options)


def is_traced(*values: Any) -> bool:
    """Whether any value is unknown until run time, as under jit, vmap or grad."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values))


def pointwise(function: Callable[..., Array], *arguments: ArrayLike) -> Array:
    """`function(*arguments)`, differentiated through its partial derivatives.

    Each output element may depend only on the matching element of each argument (a scalar matches
    all), and holomorphically on a complex one. Reverse mode then never transposes a table look-up,
    and a Jacobian with many columns shares one set of partials.
    """
    wrapped = jax.custom_jvp(function)

    @partial(wrapped.defjvp, symbolic_zeros=True)
    def _(primals: tuple[Array, ...], tangents: tuple[Any, ...]) -> tuple[Array, Array]:
        def derivative(i: int) -> Array:
            def along(value: Array) -> Array:
                return function(*primals[:i], value, *primals[i + 1 :])

            return jax.jvp(along, (primals[i],), (jnp.ones_like(primals[i]),))[1]

        value = function(*primals)
        moving = [i for i, t in enumerate(tangents) if not isinstance(t, SymbolicZero)]
        return value, sum((derivative(i) * tangents[i] for i in moving), jnp.zeros_like(value))

    return wrapped(*arguments)
