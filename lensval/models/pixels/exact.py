"""An exact chain for the composite model, which checks the Gaussian in the ray modes.

NUTS cannot follow the mass model's curved ridge. So the mass jumps among many importance draws,
by Metropolis, with the source moving in its linear response, and NUTS then moves the source. The
Gaussian that made those draws only proposes: it cancels from the chain's target.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any

import equinox as eqx
import jax
import numpy as np

from lensval.inference.diagnostics import diagnose
from lensval.inference.gibbs import Gibbs, Sites, States, Sweeps, value_and_gradient
from lensval.inference.priors import Prior
from lensval.inference.whitening import Pinned
from lensval.io.posterior import Posterior
from lensval.models.model import LensModel
from lensval.models.pixels import features
from lensval.models.pixels.chains import Sampled, Task, run_chains
from lensval.models.pixels.fast import Target
from lensval.models.pixels.features import Basis
from lensval.models.pixels.model import Latents
from lensval.models.surrogate import Surrogate
from lensval.numerics.quadrature import Floats

POOL_PER_ESS = 20
_JUMPS = 6  # in a sweep
_WIDENING = 1.3


@dataclass(frozen=True)
class Jumps:
    """A state is that of NUTS, and the index of a row of `thetas`."""

    nuts: Gibbs
    target: Target
    lens: LensModel
    basis: Basis
    positions: list[int]  # the columns of `thetas` that are features
    thetas: Floats
    pool: Posterior

    @property
    def warmup(self) -> int:
        return 2 * self.nuts.warmup

    def advance(self, states: States, sweeps: int) -> tuple[States, Sweeps]:
        (state, index), done, weights = states, [], self.pool.weights
        for _ in range(sweeps):
            rng, best = np.random.default_rng(np.asarray(state.rng_key)), np.inf
            for other in (index, *rng.choice(len(weights), _JUMPS, p=weights)):
                target, points, rest = self.given(other)
                value, gradient = value_and_gradient(target, state.z)
                if float(value) + rest - best < rng.exponential():
                    index, best = np.asarray(other), float(value) + rest
                    sites = {"index": index[None], "points": np.array([points])}
                    nuts = replace(self.nuts, potential=target)
                    state = state._replace(potential_energy=value, z_grad=gradient)
            (state,), sweep = jax.device_get(nuts.advance((state,), 1))
            done.append(sweep._replace(positions=sweep.positions | sites))
        return (state, index), jax.tree.map(lambda *parts: np.concatenate(parts), *done)

    def given(self, index: Any) -> tuple[Target, float, float]:
        """The fields' potential under a draw's exact rays, its points' ln L, and -ln of the rest.

        That rest undoes the Gaussian in the draw's weight, and the pseudo-prior in the potential.
        """
        trace = features.trace(self.lens, self.thetas[index])
        amplitudes, origin = self.basis.split(np.stack(trace.rays))
        target = eqx.tree_at(
            lambda target: (target.chart.model.linear.origin, target.whitening.values),
            self.target,
            (origin, np.append(amplitudes, self.thetas[index, self.positions])),
        )
        tilt = np.asarray(target.chart.model.linear.tilt)
        points = float(_point_score(self.lens, trace))
        gaussian = self.pool.draws["log_likelihood"].flat[index] - points
        return target, points, float(gaussian - np.sum((amplitudes - tilt) ** 2) / 2)

    def latents(self, sites: Sites) -> Latents:
        return self.given(sites["index"])[0].latents(sites)


def widened(gaussian: Surrogate) -> Surrogate:
    """A chain sticks wherever its proposals are too rare."""
    return eqx.tree_at(
        lambda each: [*each.roots, each.target], gaussian, replace_fn=lambda part: part / _WIDENING
    )


def sample(
    lens: LensModel,
    prior: Prior,
    basis: Basis,
    modes: Sampled,
    pool: Posterior,
    task: Task,
) -> Sampled:
    """Go on from the chain of the `modes`. `pool` was drawn against its Gaussian."""
    target, given = modes.kernel.potential, prior.fixed | pool.draws
    thetas = np.column_stack([np.resize(given[name], pool.weights.size) for name in prior.names])
    model, names = target.chart.model, features.feature_names(basis, lens.scene, prior)
    pinned = Pinned.of(target.whitening, np.array([model.names.index(name) for name in names]))
    positions = prior.index(*names[len(basis.modes) :])
    kernel = Jumps(modes.kernel, Target(target.chart, pinned), lens, basis, positions, thetas, pool)
    firsts = np.searchsorted(pool.weights.cumsum(), np.linspace(0.1, 0.9, len(modes.states)))
    states = [
        (state._replace(i=np.full_like(state.i, modes.kernel.warmup)), np.asarray(first))
        for (state,), first in zip(modes.states, firsts, strict=True)
    ]

    of_pool = diagnose(pool)

    def mass(chain: Posterior, names: Collection[str]) -> Posterior:
        index = chain.draws["index"].astype(int)
        draws = {name: pool.draws[name].take(index) for name in names}
        return Posterior(draws, None, chain.diverging, of_pool | {"ess": pool_size(index)})

    own = task._replace(
        judged=["index"],
        store=task.store.depending_on(sha256(pool.weights.tobytes()).hexdigest()),
        diagnose=lambda chain: diagnose(mass(chain, task.judged)),
    )
    sampled = run_chains(model, kernel, states, kernel.latents, own, mends_step=True)
    chain, posterior = sampled.posterior.draws, mass(sampled.posterior, pool.draws)
    posterior.draws["log_likelihood"] = chain["log_likelihood"] + chain["points"]
    return sampled._replace(posterior=posterior)


def pool_size(index: np.ndarray) -> float:
    """The pool's ESS under the chains' target: 1 / the chance that two of them are on one draw."""
    counts = np.array([np.bincount(chain, minlength=index.max() + 1) for chain in index])
    shared = np.sum(counts.sum(axis=0) ** 2) - np.sum(counts**2)
    return float(index.size * (index.size - index.shape[1]) / max(shared, 1))


_point_score = eqx.filter_jit(LensModel.point_score)
