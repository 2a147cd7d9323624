"""Stochastic variational inference with AdaBelief, as in Li et al. 2026."""

from collections.abc import Callable, Mapping
from typing import Any

import equinox as eqx
import jax
import optax
from jax import Array
from numpyro.infer import SVI, Trace_ELBO, init_to_value
from numpyro.infer.autoguide import AutoLowRankMultivariateNormal, AutoNormal


def two_stage_schedule(steps: int) -> Any:
    """From 0.01, falling by 1 % every 200 steps, and from half way every 10 steps."""
    first = optax.exponential_decay(0.01, 200, 0.99)
    second = optax.exponential_decay(0.01 * 0.99 ** (steps // 2 / 200), 10, 0.99)
    return optax.join_schedules([first, second], [steps // 2])


@eqx.filter_jit
def variational_median(
    model: Callable[[], None],
    start: Mapping[str, Any],
    key: Array,
    steps: int,
    decay_steps: int | None = None,
    low_rank: bool = False,
) -> dict[str, Array]:
    """The median of a normal guide that begins at `start` with a scale of 0.01.

    With `decay_steps`, the rate falls from 0.005 by 1 % in each so many steps.
    """
    family = AutoLowRankMultivariateNormal if low_rank else AutoNormal
    guide = family(model, init_loc_fn=init_to_value(values=start), init_scale=0.01)
    rate = (
        optax.exponential_decay(5e-3, decay_steps, 0.99)
        if decay_steps
        else two_stage_schedule(steps)
    )
    svi = SVI(model, guide, optax.adabelief(rate), Trace_ELBO())
    state, _ = jax.lax.scan(lambda state, _: svi.stable_update(state), svi.init(key), length=steps)
    return guide.median(svi.get_params(state))
