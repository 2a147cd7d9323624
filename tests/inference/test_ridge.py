"""A thin, curved posterior with a bound, whose moments are known by quadrature."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from lensval.inference import importance
from lensval.inference.diagnostics import diagnose, effective_size, pareto_k
from lensval.inference.least_squares import least_squares
from lensval.inference.nuts import run_nuts
from lensval.inference.priors import Marginal, Prior, SplitNormal
from lensval.inference.ridge import Ridge
from lensval.io import InputError
from lensval.io.posterior import Posterior, read_posterior, write_posterior

THIN = 1e-4
PRIOR = Prior(
    {
        "a": Marginal(uniform=(1, 3)),
        "fixed": 2.0,
        "b": Marginal(uniform=(0, 1)),
        "c": Marginal(uniform=(-9, 9)),
    }
)


def residuals(theta):
    a, fixed, b, c = theta
    return jnp.array([(a * c + a**2 * b - fixed) / THIN, (b - 0.3 * a) / 0.2])


def exact_means():
    """c integrates out to 1 / a, and is left on the curve."""
    a, b = np.meshgrid(1 + (np.arange(800) + 0.5) / 400, (np.arange(800) + 0.5) / 800)
    weights = stats.norm.pdf(b, 0.3 * a, 0.2) / a
    return {
        n: np.average(v, weights=weights) for n, v in {"a": a, "b": b, "c": 2 / a - a * b}.items()
    }


def log_likelihood(theta):
    return -jnp.sum(residuals(theta.T) ** 2, axis=0) / 2


@pytest.fixture(scope="module")
def best():
    linearised = jax.jit(lambda theta: (residuals(theta), jax.jacfwd(residuals)(theta)))
    return least_squares(linearised, PRIOR.mean, PRIOR, steps=500)


@pytest.fixture(scope="module")
def ridge(best):
    return Ridge(residuals, ((0,),), ((), (2,), (1, 3)), PRIOR, best.theta)


def assert_exact(posterior):
    """Three means within 4 Monte Carlo errors: 0.02 % false alarms."""
    assert diagnose(posterior)["converged"]
    for name, mean in exact_means().items():
        error = posterior.std(name) / np.sqrt(effective_size(posterior, name))
        assert posterior.mean(name) == pytest.approx(mean, abs=4 * error)


def named(theta):
    return {name: np.asarray(theta[..., PRIOR.index(name)[0]]) for name in "abc"}


def test_the_jacobian_is_that_of_the_map(ridge):
    coordinates, free = np.array([0.7, 0.1, 1.5, -0.4]), np.ix_(PRIOR.free, PRIOR.free)
    slopes = eqx.filter_jit(jax.jacfwd(lambda c: ridge(c).theta))(coordinates)
    expected = np.linalg.slogdet(slopes[free])[1]
    assert ridge.transform(coordinates[None]).log_jacobian[0] == pytest.approx(expected, abs=1e-6)


def test_importance_sampling_finds_the_exact_posterior(ridge, best):
    rng = np.random.default_rng(0)
    proposal, _ = importance.adapt(ridge, PRIOR, best.covariance, rng)
    draws = importance.sample(ridge, PRIOR, [proposal], log_likelihood, 4000, rng)
    assert_exact(draws.posterior(PRIOR))


def test_weights_correct_a_wrong_map_or_say_that_they_cannot(best):
    def posterior(error):
        rng = np.random.default_rng(0)
        wrong = jax.tree_util.Partial(lambda error, theta: residuals(theta) + error, error)
        ridge = Ridge(wrong, ((0,),), ((), (2,), (1, 3)), PRIOR, best.theta)
        proposal, _ = importance.adapt(ridge, PRIOR, best.covariance, rng)
        draws = importance.sample(ridge, PRIOR, [proposal], log_likelihood, 400, rng)
        return draws.posterior(PRIOR)

    assert_exact(posterior(jnp.array([0.3, 0.8])))
    assert not diagnose(posterior(jnp.array([30.0, 0.0])))["converged"]


def test_data_far_outside_the_prior_are_bad_input(best):
    def impossible(theta):
        return jnp.append(residuals(theta), (theta[2] - 5) / THIN)

    ridge = Ridge(impossible, ((0,),), ((), (2,), (1, 3)), PRIOR, np.array([2, 2, 1, -1.0]))
    with pytest.raises(InputError, match="on the bounds of b"):
        importance.adapt(ridge, PRIOR, best.covariance, np.random.default_rng(0))


def test_nuts_in_the_same_coordinates(ridge):
    def log_density(coordinates):
        point = ridge(coordinates)
        return log_likelihood(point.theta) + point.log_jacobian - coordinates[1] ** 2 / 2

    chains = run_nuts(log_density, jnp.zeros((4, 4)), jax.random.key(0), warmup=200, draws=1000)
    theta = ridge.transform(np.concatenate(chains.positions)).theta.reshape(4, 1000, 4)
    assert_exact(Posterior(named(theta), diverging=np.asarray(chains.diverging)))


def test_chains_that_disagree_have_not_converged():
    draws = np.random.default_rng(0).normal(size=(4, 1000))
    assert diagnose(Posterior({"a": draws}))["converged"]
    assert not diagnose(Posterior({"a": draws + np.array([[0], [0], [0], [0.5]])}))["converged"]
    assert not diagnose(Posterior({"a": draws}, diverging=draws > 2))["converged"]


@pytest.mark.parametrize("k", [0.2, 0.9])
def test_pareto_k_of_a_known_tail(k):
    """From 950 tail draws its error is (1 + k) / sqrt(950); 4 of those give 0.01 % false alarms."""
    log_weights = k * np.random.default_rng(0).exponential(size=100_000)
    assert pareto_k(log_weights) == pytest.approx(k, abs=4 * (1 + k) / np.sqrt(950))


def test_a_split_normal_is_normalised_and_its_quantiles_invert_it():
    prior, x = SplitNormal(0.059, 0.047, 0.077, -0.2, 0.3), np.linspace(-0.2, 0.3, 20_001)
    shape = np.exp(-(((x - 0.059) / np.where(x < 0.059, 0.047, 0.077)) ** 2) / 2)
    np.testing.assert_allclose(np.exp(prior.log_prob(x)), shape / np.trapezoid(shape, x), rtol=1e-7)
    levels = np.array([0.01, 0.3, 0.9])
    np.testing.assert_allclose(
        prior.icdf(levels), np.interp(levels, shape.cumsum() / shape.sum(), x), atol=3e-5
    )


def test_a_correlated_pair_is_a_bivariate_normal():
    prior = Prior({"u": Marginal(normal=(1, 2)), "v": Marginal(normal=(3, 0.5))}, ("v", "u", -0.9))
    theta, covariance = np.array([[0.0, 3.4], [2.0, 3.1]]), [[4, -0.9], [-0.9, 0.25]]
    np.testing.assert_allclose(
        prior.log_prob(theta), stats.multivariate_normal([1, 3], covariance).logpdf(theta)
    )
    np.testing.assert_allclose(np.linalg.inv(prior.whiten.T @ prior.whiten), covariance)


def test_weighted_draws_are_stored_whole_and_also_resampled(tmp_path):
    import xarray

    x = np.linspace(0, 1, 4000)[None]
    write_posterior(tmp_path / "p.nc", Posterior({"x": x}, log_weights=np.log(x + 1e-300)))
    assert read_posterior(tmp_path / "p.nc").mean("x") == pytest.approx(2 / 3, abs=1e-3)
    with xarray.open_datatree(tmp_path / "p.nc") as tree:
        assert float(tree["posterior/x"].mean()) == pytest.approx(2 / 3, abs=1e-3)
