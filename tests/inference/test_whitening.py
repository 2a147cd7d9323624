"""A linear problem with a field, whose posterior is known exactly."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from lensval.inference import whitening
from lensval.inference.blocks import Blocks, square_tiles
from lensval.inference.diagnostics import agreement, effective_size
from lensval.inference.gibbs import Block, Gibbs
from lensval.inference.priors import Marginal, Prior
from lensval.inference.quantiles import Quantiles
from lensval.io.posterior import Posterior
from lensval.models.pixels.source import longest_waves, wavenumbers

SIDE, LEADING = 12, 3
SIZE = LEADING + SIDE**2
LAYERS = [square_tiles(np.arange(SIDE**2).reshape(SIDE, SIDE), 4, shift) for shift in (0, 2)]


class Linear(eqx.Module):
    design: jax.Array
    data: jax.Array

    def __call__(self, position):
        return (self.design @ position - self.data, position), jnp.zeros(())


@pytest.fixture(scope="module")
def problem():
    """A blurred field, and three smooth patterns that it can nearly mimic."""
    rng, axis = np.random.default_rng(0), np.arange(SIDE)
    blur = np.exp(-((axis - axis[:, None]) ** 2) / 1.5)
    field = 10 * np.kron(blur, blur)
    design = np.hstack([field @ rng.normal(size=(SIDE**2, LEADING)), field])
    data = design @ rng.normal(size=SIZE) + rng.normal(size=SIDE**2)
    covariance = np.linalg.inv(design.T @ design + np.eye(SIZE))
    return Linear(jnp.asarray(design), jnp.asarray(data)), covariance @ design.T @ data, covariance


def random_gradients(linear, mean):
    return whitening.Gradients(linear, mean).random(mean[None], 600, np.random.default_rng(1))


def learned(linear, mean):
    samples = random_gradients(linear, mean)
    fields = Blocks.learn(samples[:, LEADING:], LAYERS)
    return samples, fields.stretched(samples[:, LEADING:], longest_waves(SIDE, 30))


def test_stretching_whitens_patterns_larger_than_a_tile():
    """A rough field whose data see only its left half. On the right, long waves are nearly free."""
    side, rng = 32, np.random.default_rng(0)
    waves, k = longest_waves(side, side**2), np.sort(wavenumbers(side), axis=None)
    seen = np.tile(np.arange(side) < side // 2, side)
    precision = waves.T * (k**2 + 1e-3) @ waves + 30 * np.diag(seen)
    gradients = rng.normal(size=(1000, side**2)) @ np.linalg.cholesky(precision).T
    indices = np.arange(side**2).reshape(side, side)
    tiled = Blocks.learn(gradients, [square_tiles(indices, 4, shift) for shift in (0, 2)])
    stretched, widths = tiled.stretched(gradients, waves[:200]), []
    for blocks in (tiled, stretched):
        matrix = np.asarray(jax.vmap(blocks)(jnp.eye(side**2)))
        widths.append(np.linalg.eigvalsh(matrix @ precision @ matrix.T)[[0, -1]] ** -0.5)
    assert widths[1][0] < widths[0][0] / 1.5
    assert widths[1][1] > 0.8 * widths[0][1]
    np.testing.assert_allclose(stretched.inverse(matrix), np.eye(side**2), atol=1e-9)
    np.testing.assert_allclose(stretched.transposed(jnp.asarray(k)), matrix @ k, atol=1e-9)


def test_the_descent_reaches_the_peak_and_the_directions_have_the_marginal_widths(problem):
    linear, mean, covariance = problem
    samples = random_gradients(linear, mean)
    blocks = Blocks.learn(
        samples, [np.arange(LEADING)[None], *(tiles + LEADING for tiles in LAYERS)]
    )
    peak, _ = whitening.descend(whitening.Gradients(linear, mean), 0 * mean, blocks, 600)
    assert (peak - mean) @ np.linalg.solve(covariance, peak - mean) < 0.3**2
    directions = whitening.respond(linear, mean, *learned(linear, mean))[:, :LEADING]
    np.testing.assert_allclose(
        np.diag(directions.T @ directions), np.diag(covariance)[:LEADING], rtol=0.1
    )


def chains(gibbs, position, sweeps):
    value, gradient = jax.value_and_grad(gibbs.potential)(position)
    runs = [
        gibbs.advance(
            gibbs.start(position, value, gradient, np.asarray(0.1), key), gibbs.warmup + sweeps
        )[1]
        for key in jax.random.split(jax.random.PRNGKey(0), 4)
    ]
    return jax.tree.map(lambda *arrays: np.stack(arrays)[:, gibbs.warmup :], *runs).positions


def assert_mean(draws, expected):
    """Within 4 Monte Carlo errors: 0.006 % false alarms."""
    posterior = Posterior({"x": draws})
    assert effective_size(posterior, "x") > 200
    assert draws.mean() == pytest.approx(
        expected, abs=4 * draws.std() / np.sqrt(effective_size(posterior, "x"))
    )


def test_a_whitened_chain_finds_a_posterior_that_a_bound_cuts_in_half(problem):
    linear, mean, covariance = problem
    low, width = np.array([-99, mean[1], -99]), np.sqrt(covariance[1, 1])
    whitened = whitening.whiten(linear, mean, (low, np.full(3, 99)), *learned(linear, mean))

    def potential(sites):
        position, log_slope = whitened(sites["z"])
        return whitening.potential(linear, position) - log_slope

    z = chains(Gibbs(potential, (Block(("z",), 0.8),), 60, 6, False), {"z": jnp.zeros(SIZE)}, 300)[
        "z"
    ]
    draws = np.asarray(jax.vmap(jax.vmap(whitened))(z)[0])
    assert draws[..., 1].min() >= mean[1]
    expected = mean + covariance[1] / width * np.sqrt(2 / np.pi)
    for i in (0, 1, 2, 40):
        assert_mean(draws[..., i], expected[i])


def test_a_pinned_chain_finds_a_conditional_posterior_that_a_bound_cuts(problem):
    linear, mean, covariance = problem
    bounds, picks = (np.array([-99, mean[1], -99]), np.full(3, 99)), np.array([2, 0])
    free = whitening.whiten(linear, mean, bounds, *learned(linear, mean))
    moved = 2 * np.sqrt(np.diag(covariance))[picks]
    pinned = whitening.Pinned.of(free, picks)._replace(values=mean[picks] + moved)

    def potential(sites):
        position, log_slope = pinned(sites["z"])
        return whitening.potential(linear, position) - log_slope

    gibbs = Gibbs(potential, (Block(("z",), 0.8),), 60, 6, False)
    draws = jax.vmap(jax.vmap(pinned))(chains(gibbs, {"z": jnp.zeros(SIZE)}, 300)["z"])[0]
    gain = np.linalg.solve(covariance[np.ix_(picks, picks)], covariance[picks])
    uncut, with_cut = mean + moved @ gain, covariance[1] - covariance[1, picks] @ gain
    width = np.sqrt(with_cut[1])
    expected = uncut + with_cut / width * stats.truncnorm.mean((mean[1] - uncut[1]) / width, np.inf)
    assert np.abs(draws[..., picks] - expected[picks]).max() < 1e-9
    for i in (1, 40):
        assert_mean(np.asarray(draws[..., i]), expected[i])


def test_two_gibbs_blocks_sample_a_correlated_pair():
    def potential(sites):
        return jnp.sum(sites["a"] ** 2 + (sites["b"] - 1 - 0.7 * sites["a"]) ** 2) / 2

    gibbs = Gibbs(potential, (Block(("a",), 0.9, ("a",)), Block(("b",), 0.8)), 200, 5, True)
    draws = chains(gibbs, {"a": jnp.zeros(2), "b": jnp.zeros(2)}, 600)
    assert_mean(draws["b"][..., 0], 1)
    assert_mean(draws["a"][..., 1] * draws["b"][..., 1], 0.7)


def test_normals_map_to_each_kind_of_prior_and_back():
    entries = {
        "u": Marginal(uniform=(1, 3)),
        "l": Marginal(log_uniform=(0.1, 10)),
        "n": Marginal(normal=(2, 0.5), bounds=(1.5, 9)),
    }
    quantiles, normals = Quantiles(Prior(entries | {"fixed": 7.0})), np.array([0.3, -1.2, 0.8, 0.0])
    level = stats.norm.cdf(normals)
    expected = [
        1 + 2 * level[0],
        0.1 * 100 ** level[1],
        stats.truncnorm.ppf(level[2], -1, 8, 2, 0.5),
        7,
    ]
    np.testing.assert_allclose(quantiles.parameters(normals), expected)
    np.testing.assert_allclose(quantiles.normals(np.array(expected)), normals, atol=1e-9)


def test_runs_that_agree_seldom_fail_and_a_run_that_is_off_does():
    """Of 400 sets, 5 % should fall below 0.05: 20 +- 4.4, so 38 is a 0.01 % false alarm."""
    rng = np.random.default_rng(0)

    def p_value(offset):
        draws = rng.normal(0, 1.5, (4, 300))
        return agreement(Posterior({"x": draws + offset}, draws**2 / 4.5 - draws**2 / 2))

    assert 5 <= sum(p_value(0) < 0.05 for _ in range(400)) <= 38
    assert p_value(np.array([[0], [0], [0], [0.5]])) < 1e-3
