"""NumPyro's No-U-Turn Sampler, compiled once for any number of data sets."""

from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array, lax
from numpyro.infer.hmc import hmc


class Chains(NamedTuple):
    """Draws after warm-up. Every array starts with the axes (chain, draw)."""

    positions: Array
    log_density: Array
    diverging: Array
    steps: Array


@eqx.filter_jit
def run_nuts(
    log_density: Callable[..., Array],
    starts: Array,
    key: Array,
    *data: Any,
    warmup: int,
    draws: int,
    covariance: Array | None = None,
    adapt_metric: bool = True,
    target_acceptance: float = 0.85,
) -> Chains:
    """Sample `log_density(position, *data)` with one chain from each row of `starts`.

    The metric starts as `covariance`, or the identity, and is dense only if that is a matrix.
    """
    initialise, advance = hmc(lambda position: -log_density(position, *data), algo="NUTS")

    def chain(start: Array, key: Array) -> Chains:
        def step(state: Any, _: None) -> tuple[Any, Chains]:
            state = advance(state)
            return state, Chains(state.z, -state.potential_energy, state.diverging, state.num_steps)

        state = initialise(
            start,
            warmup,
            step_size=0.3,
            inverse_mass_matrix=covariance,
            dense_mass=covariance is not None and jnp.ndim(covariance) == 2,
            adapt_mass_matrix=adapt_metric,
            target_accept_prob=target_acceptance,
            rng_key=key,
        )
        return jax.tree.map(
            lambda all: all[warmup:], lax.scan(step, state, length=warmup + draws)[1]
        )

    return lax.map(lambda row: chain(*row), (starts, jax.random.split(key, len(starts))))
