import jax.numpy as jnp
import jax.random
import numpy as np
import pytest

from lensval.inference.gibbs import Block, Gibbs
from lensval.io.checkpoints import Checkpoints
from lensval.models.pixels import chains
from lensval.models.pixels.model import Latents
from lensval.models.settings import Sampler


def bowl(sites):
    """A unit normal, and a coordinate in which steps over 0.5 are unstable."""
    return jnp.sum((sites["z"] * jnp.array([1, 4])) ** 2) / 2


@pytest.mark.parametrize("mends_step", [True, False])
def test_chains_that_diverge_converge_only_with_shorter_steps(monkeypatch, mends_step):
    """The width's limit is four Monte Carlo errors: a false alarm in 10,000 runs."""
    monkeypatch.setattr(
        chains, "describe", lambda _, at: (dict(zip("ab", at.normals, strict=True)), {})
    )
    gibbs = Gibbs(bowl, (Block(("z",), 0.8),), 0, 5, False)
    start = {"z": jnp.full(2, 0.1)}
    states = [
        gibbs.start(start, *jax.value_and_grad(bowl)(start), np.asarray(0.6), jax.random.PRNGKey(i))
        for i in range(4)
    ]
    sampler = Sampler(minutes=1 if mends_step else 0.001)
    task = chains.Task("toy", ["a"], sampler, Checkpoints(None), lambda _: None)
    found = chains.run_chains(
        None, gibbs, states, lambda s: Latents(s["z"], s["z"], s["z"]), task, mends_step
    )
    assert found.diagnostics["converged"] == mends_step
    assert (found.diagnostics["divergences"] == 0) == mends_step
    if mends_step:
        error = 1 / np.sqrt(2 * found.diagnostics["tail_ess"])
        assert found.posterior.draws["a"].std() == pytest.approx(1, abs=4 * error)
