"""Modules whose parameters are arrays, and control of how XLA computes with them."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lensval.numerics.backend import configure

configure()  # for lensval's own physics, where that is the code under test


class Module(eqx.Module):
    """An Equinox module whose bound methods can be passed to `jax.jit`, which hashes them."""

    def __hash__(self) -> int:
        return id(self)


def floats(values: Any) -> Array:
    return jnp.asarray(values, dtype=float)


def constant(values: np.ndarray) -> np.ndarray:
    """A long-lived NumPy array for a trace. JAX would keep the precision of its first trace."""
    return values.view()


def parameter(**options: Any) -> Any:
    """A module field held as an array, so that it has a gradient and never recompiles."""
    return eqx.field(converter=floats, **options)


def is_traced(*values: Any) -> bool:
    """Whether any value is unknown until run time, as under jit, vmap or grad."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values))


def take(values: Array, indices: Array) -> Array:
    """`values[indices]`, without the checks that would stop XLA from vectorising it."""
    return values.at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)


def stored[Tree](tree: Tree) -> Tree:
    """The same arrays, but computed once and kept in memory, as are their derivatives.

    On the CPU, XLA otherwise repeats a calculation inside each of its users, and does not vectorise
    it there if that user pads, joins or transposes. It fuses nothing across a conditional.
    """

    def through_conditional(tree: Tree) -> Tree:
        always = jax.lax.optimization_barrier(jnp.array(True))
        return jax.lax.cond(always, lambda t: t, lambda t: jax.tree.map(jnp.negative, t), tree)

    return jax.lax.platform_dependent(tree, cpu=through_conditional, default=lambda t: t)


def in_float32(function: Callable[..., Any], *arguments: Any) -> Callable[..., Any]:
    """A compiled `function` in single precision, with its first `arguments` converted once."""

    def narrow(leaf: Any) -> Any:
        return jnp.asarray(np.asarray(leaf)) if eqx.is_array(leaf) else leaf

    with jax.enable_x64(False):
        narrowed = jax.tree.map(narrow, arguments)

    def call(*rest: Any) -> Any:
        with jax.enable_x64(False):
            return function(*narrowed, *jax.tree.map(narrow, rest))

    return call
