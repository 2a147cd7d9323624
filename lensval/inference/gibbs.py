"""NumPyro's NUTS within Gibbs, advanced in batches so that a run can be stored and resumed."""

from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array, lax
from numpyro.infer.hmc import HMCState, hmc
from numpyro.infer.util import ParamInfo

Sites = dict[str, Array]
States = tuple[Any, ...]  # NumPyro's state of each block


class Block(NamedTuple):
    """Sites that NUTS moves together. Each of the `dense` ones has a dense metric of its own."""

    sites: tuple[str, ...]
    target_acceptance: float
    dense: tuple[str, ...] = ()


class Sweeps(NamedTuple):
    positions: Sites
    diverging: Array
    steps: Array


class Gibbs(eqx.Module):
    """Samples exp(-potential(sites)). The first `warmup` sweeps adapt the step and the metric."""

    potential: Callable[[Sites], Array]
    blocks: tuple[Block, ...] = eqx.field(static=True)
    warmup: int = eqx.field(static=True)
    max_depth: int = eqx.field(static=True)
    adapt_metric: bool = eqx.field(static=True)

    @eqx.filter_jit
    def start(
        self, position: Sites, value: Array, gradient: Sites, step: Any, key: Array
    ) -> States:
        """At `position`, where the potential has this `value` and `gradient`."""
        return tuple(
            self._kernel(
                block, ParamInfo(_own(block, position), value, _own(block, gradient)), step, key
            )[0]
            for block, key in zip(self.blocks, jax.random.split(key, len(self.blocks)), strict=True)
        )

    @eqx.filter_jit
    def advance(self, states: States, sweeps: int) -> tuple[States, Sweeps]:
        kernels = [
            self._kernel(
                block, ParamInfo(s.z, s.potential_energy, s.z_grad), jnp.ones(()), s.rng_key
            )[1]
            for block, s in zip(self.blocks, states, strict=True)
        ]

        def sweep(states: States, _: None) -> tuple[States, Sweeps]:
            position, moved = {site: z for state in states for site, z in state.z.items()}, []
            for kernel, state in zip(kernels, states, strict=True):
                if len(states) > 1:  # The other blocks have moved since this one was evaluated.
                    value, gradient = jax.value_and_grad(self._given(position))(state.z)
                    state = state._replace(potential_energy=value, z_grad=gradient)
                moved.append(kernel(state, model_args=(position,)))
                position = position | moved[-1].z
            diverging = jnp.any(jnp.stack([state.diverging for state in moved]))
            steps = jnp.sum(jnp.stack([state.num_steps for state in moved]))
            return tuple(moved), Sweeps(position, diverging, steps)

        return lax.scan(sweep, states, length=sweeps)

    def _given(self, others: Sites) -> Callable[[Sites], Array]:
        return lambda own: self.potential(others | own)

    def _kernel(self, block: Block, at: ParamInfo, step: Array, key: Array) -> tuple[Any, Any]:
        """NumPyro keeps a kernel's settings in a closure, which only initialising it fills."""
        initialise, advance = hmc(potential_fn_gen=self._given, algo="NUTS")
        state = initialise(
            at,
            self.warmup,
            step_size=step,
            adapt_mass_matrix=self.adapt_metric,
            dense_mass=[(site,) for site in block.dense],
            target_accept_prob=block.target_acceptance,
            max_tree_depth=self.max_depth,
            model_args=({},),
            rng_key=key,
        )
        return state, advance


def with_steps_times(factor: float, states: States) -> States:
    return tuple(
        s._replace(adapt_state=s.adapt_state._replace(step_size=factor * s.adapt_state.step_size))
        if isinstance(s, HMCState)
        else s
        for s in states
    )


@eqx.filter_jit
def value_and_gradient(potential: Callable[[Sites], Array], sites: Sites) -> tuple[Array, Sites]:
    return jax.value_and_grad(potential)(sites)


def _own(block: Block, sites: Sites) -> Sites:
    return {site: sites[site] for site in block.sites}
