from collections import namedtuple

import jax.numpy as jnp
import jax.random
import numpy as np
import pytest

from lensval.inference.gibbs import Block, Gibbs, Sweeps
from lensval.io.checkpoints import Checkpoints
from lensval.io.posterior import Posterior
from lensval.models.fit import judge_residuals
from lensval.models.pixels import chains, exact, features
from lensval.models.pixels.model import Latents
from lensval.models.settings import Sampler


def bowl(sites):
    """A unit normal, and a coordinate in which steps over 0.5 are unstable."""
    return jnp.sum((sites["z"] * jnp.array([1, 4])) ** 2) / 2


@pytest.fixture(autouse=True)
def toy_model(monkeypatch):
    monkeypatch.setattr(
        chains, "describe", lambda _, at: (dict(zip("ab", at.normals, strict=True)), {})
    )


def latents(sites):
    return Latents(sites["z"], sites["z"], sites["z"])


@pytest.mark.parametrize("mends_step", [True, False])
def test_chains_that_diverge_converge_only_with_shorter_steps(mends_step):
    """The width's limit is four Monte Carlo errors: a false alarm in 10,000 runs."""
    gibbs = Gibbs(bowl, (Block(("z",), 0.8),), 0, 5, False)
    start = {"z": jnp.full(2, 0.1)}
    states = [
        gibbs.start(start, *jax.value_and_grad(bowl)(start), np.asarray(0.6), jax.random.PRNGKey(i))
        for i in range(4)
    ]
    sampler = Sampler(minutes=1 if mends_step else 0.001)
    task = chains.Task("toy", ["a"], sampler, Checkpoints(None), lambda _: None)
    found = chains.run_chains(None, gibbs, states, latents, task, mends_step)
    assert found.diagnostics["converged"] == mends_step
    assert (found.diagnostics["divergences"] == 0) == mends_step
    if mends_step:
        error = 1 / np.sqrt(2 * found.diagnostics["tail_ess"])
        assert found.posterior.draws["a"].std() == pytest.approx(1, abs=4 * error)


class Settling:
    """Independent unit normals, of which the second starts 10 away and takes 100 sweeps to come."""

    warmup, State = 0, namedtuple("State", "i chain")

    def advance(self, states, sweeps):
        ((i, chain),) = states
        z = np.random.default_rng([i, chain]).normal(size=(sweeps, 2))
        z[:, 1] += np.maximum(10 - (i + np.arange(sweeps)) / 10, 0)
        done = Sweeps({"z": z}, np.zeros(sweeps, bool), np.ones(sweeps))
        return (self.State(i + sweeps, chain),), done


def test_draws_from_before_the_chains_settled_are_dropped():
    """Kept, they would add about 1 to the mean. Its limit is four Monte Carlo errors."""
    task = chains.Task("toy", ["a"], Sampler(ess=1000), Checkpoints(None), lambda _: None)
    states = [(Settling.State(0, chain),) for chain in range(4)]
    found = chains.run_chains(None, Settling(), states, latents, task)
    draws = found.posterior.draws["b"]
    assert found.diagnostics["converged"]
    assert abs(draws.mean()) < 4 / np.sqrt(draws.size)
    assert abs(found.mean.normals[1]) < 4 / np.sqrt(4 * chains.BATCH)


def test_a_run_that_stops_just_after_a_cut_has_not_converged():
    """Its means, which fix the light and the PSF, would rest on one batch."""
    draws = dict(zip("ab", np.random.default_rng(0).normal(size=(2, 4, 500)), strict=True))
    draws |= {"diverging": np.zeros((4, 500), bool), "steps": np.ones((4, 500))}
    record = {f"draw/{name}": rows for name, rows in draws.items()} | {"warm": True, "seconds": 0}
    task = chains.Task("toy", ["a"], Sampler(), Checkpoints(None), lambda _: None)
    for count, converged in ((4 * chains.BATCH, False), (2000, True)):
        assert chains._judge(record | {"sum/count": count}, task)[1]["converged"] == converged


def test_a_gaussians_ess_gives_its_scatter_far_from_the_chains_mean():
    """The mean of one mode where the other is 0, which is 3 sigma out. Each of 1000 draws is worth
    a tenth. The scatter of 200 trials is good to 5 %, so 25 % is a false alarm in a million."""
    rng, errors, sizes = np.random.default_rng(0), [], []
    for trial in range(200):
        rows = rng.normal([[0], [3]], size=(2, 1000))
        errors.append(np.polyfit(rows[1], rows[0], 1)[1])
        if trial < 10:
            chain = Posterior({f"mode_{i}": row.reshape(4, -1) for i, row in enumerate(rows)})
            sizes.append(features.diagnose_gaussian(np.zeros(2), chain))
    assert not any(found["converged"] for found in sizes)
    assert np.std(errors) == pytest.approx(np.mean([s["ess"] for s in sizes]) ** -0.5, rel=0.25)


def test_a_gaussians_worth_gives_the_scatter_of_a_posterior_mean():
    """A model keeps two features on a line 3 sigma from the chain, with a normal posterior.
    The scatter of 400 trials is good to 3.5 %, so 20 % is a false alarm in a million."""
    rng, along, origin = np.random.default_rng(0), np.array([1, 0.5]), np.array([0, 3])
    errors, sizes = [], []
    for _ in range(400):
        rows = rng.normal(size=(2, 2000))
        pull = np.linalg.solve(np.cov(rows), along)
        mean, width = pull @ (rows.mean(axis=1) - origin) / (pull @ along), (pull @ along) ** -0.5
        errors.append(mean / width)
        if len(sizes) < 10:
            t = rng.normal(mean, width, (1, 4000))
            places = origin[:, None] + along[:, None] * t
            sizes.append(features.worth(rows.reshape(2, 4, -1), places, t))
    assert np.mean(sizes) < 400
    assert np.std(errors) == pytest.approx(np.mean(sizes) ** -0.5, rel=0.2)


@pytest.mark.parametrize(("miss", "passed"), [(0, True), (10, False)])
def test_rays_that_no_model_gives_fail_the_fit(miss, passed):
    """Models give any value of 8 of 24 modes, and 0 for the rest, of which the image barely sees
    some. At a false-alarm rate of 1e-4, two of 100 right models fail once in 20,000 runs."""
    rng, verdicts, errors = np.random.default_rng(0), [], np.r_[[0.2] * 9, np.geomspace(0.5, 5, 15)]
    variances, free = 1 / (1 + errors**-2), np.arange(24) < 8
    for _ in range(100):
        measured = errors * (rng.normal(size=24) + miss * np.eye(24)[8])
        tilt = -measured / errors**2 * ~free  # which steers the chain to the models
        chain = rng.normal(variances * (tilt + measured / errors**2), variances**0.5, (4, 100, 24))
        places = free * rng.normal(measured, errors, (1000, 24))
        gaussian = features.Gaussian.of_chain(chain.transpose(2, 0, 1), 400, tilt)
        verdicts.append(judge_residuals(*gaussian.misfit(places.T))["passed"])
    assert verdicts.count(passed) >= 99


def test_a_tilted_pseudo_prior_is_divided_out():
    """It covers two of three features."""
    rng, tilt = np.random.default_rng(0), np.array([3.0, -2.0])
    root, target = rng.normal(size=(5, 3)), rng.normal(size=5)
    covariance = np.linalg.inv(root.T @ root + np.diag([1, 1, 0]))
    mean = covariance @ (root.T @ target + np.append(tilt, 0))
    found_root, found_target = features.Gaussian(mean, covariance, tilt).likelihood()
    np.testing.assert_allclose(found_root.T @ found_root, root.T @ root)
    np.testing.assert_allclose(found_root.T @ found_target, root.T @ target)


def test_chains_that_meet_on_a_pools_draws_tell_its_effective_size():
    """Sticking changes nothing. 8000 draws give 1.6 %, and the limit is five times that."""
    rng = np.random.default_rng(0)
    weights = rng.dirichlet(np.ones(2000))
    index = np.repeat(rng.choice(2000, (4, 2000), p=weights), 3, axis=1)
    assert exact.pool_size(index) == pytest.approx(1 / np.sum(weights**2), rel=0.08)
