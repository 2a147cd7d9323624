from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy import stats
from scipy.optimize import approx_fprime
from scipy.special import logsumexp

from lensval.population.catalogue import read_catalogue
from lensval.population.likelihood import RULES, Likelihood
from lensval.population.model import Population
from lensval.population.recipe import PAPER_TRUTH, Survey
from lensval.population.simulate import simulate

FLOOR = PAPER_TRUTH._replace(sigma_DM=0.02, sigma_gamma=0.02)
MODEL = Survey(haloes="model", max_asymmetry=1, z_lens=(0.2, 0.8), z_source=(1, 3))

per_lens = jax.jit(lambda point, likelihood: likelihood.per_lens(Population(*point)))
gradient = jax.jit(jax.grad(lambda point, likelihood: likelihood(Population(*point))))


def test_against_the_authors_twelve_points(outside_data):
    folder = outside_data / "population"
    likelihood = Likelihood.of(read_catalogue(folder / "catalogue.csv"))
    points = np.loadtxt(folder / "loglike.csv", delimiter=",", skiprows=1)
    theirs = np.loadtxt(folder / "loglike_per_lens.csv", delimiter=",", skiprows=1)[:, 1:].T
    ours = np.array([per_lens(point[:10], likelihood) for point in points])
    assert np.ptp(ours.sum(axis=1) - points[:, 10]) < 0.05
    # The author leaves out seven factors of sqrt(2 pi), and measures both positions in kpc.
    normalisation = 2 * np.log(5.3729344) - 3.5 * np.log(2 * np.pi)
    np.testing.assert_allclose(ours, theirs + normalisation, atol=2e-3)


def on_a_fine_grid(likelihood, seen, p, lens):
    """Equation 24 with SciPy's distributions, and nodes that know nothing of the integrand."""
    families = jax.tree.map(lambda values: values[..., lens : lens + 1], likelihood.families)
    fraction, lengths = np.polynomial.legendre.leggauss(240)
    slope, share = 0.8 + 0.695 * (1 + fraction[:, None, None]), np.arange(-4, 4, 0.02)[:, None]
    models = jax.device_get(jax.jit(type(families).models)(families, slope, share))
    log_sps = models.log_stars - p.log_alpha_sps_paper
    m = log_sps - 11.5
    d = np.log10(seen.re_kpc[lens]) - 1 - 0.8 * m
    mean, delay = p.mu_gamma0 + p.beta_gamma * m + p.xi_gamma * d, models.delay * 70 / p.H0
    ends = [(edge - mean) / p.sigma_gamma for edge in (0.8, 2.19)]
    terms = [
        np.log(models.weight * 0.695 * 0.02 * lengths[:, None, None]),
        stats.norm.logpdf(log_sps, 11.4, 0.3) + stats.norm.logpdf(d, 0, 0.15),
        stats.norm.logpdf(seen.log_mstar_obs[lens], log_sps, 0.15),
        stats.norm.logpdf(models.log_halo, p.mu_DM0 + p.beta_DM * m + p.xi_DM * d, p.sigma_DM),
        stats.truncnorm.logpdf(slope, *ends, mean, p.sigma_gamma),
        stats.norm.logpdf(seen.rmur_obs[lens], models.ratio, 0.05),
    ]
    if seen.has_delay[lens]:
        error = np.fmax(seen.dt_frac_err[lens] * delay, seen.dt_err_days[lens])
        terms.append(stats.norm.logpdf(seen.dt_obs_days[lens], delay, error))
    return logsumexp(sum(terms))


@pytest.mark.parametrize(
    ("truth", "delays"),
    [
        (FLOOR, "relative"),
        (FLOOR._replace(mu_gamma0=0.85), "constant"),  # the mean slope is far out of range for some
        (PAPER_TRUTH, "no delays"),
    ],
)
def test_the_quadrature_holds_at_the_least_scatters_and_at_the_edge(truth, delays):
    seen = simulate(MODEL.model_copy(update={"delay_errors": delays}), 2, truth).catalogue
    likelihood = Likelihood.of(seen)
    ours = per_lens(np.array(truth), likelihood)
    for lens in np.argsort(seen.log_mstar_obs)[[5, 50, -1]]:
        assert ours[lens] == pytest.approx(on_a_fine_grid(likelihood, seen, truth, lens), abs=2e-3)


def test_the_gradient_matches_differences_of_a_fine_rule(paper_mock):
    """Differences of the same rule would include the motion of its few nodes."""
    likelihood, point = Likelihood.of(paper_mock.catalogue), np.array(FLOOR)
    fine = replace(likelihood, rule=RULES[-1])
    expected = approx_fprime(point, lambda at: per_lens(at, fine).sum(), 1e-7)
    np.testing.assert_allclose(gradient(point, likelihood), expected, rtol=5e-3, atol=0.05)


@pytest.mark.parametrize("samples", [60, pytest.param(1000, marks=pytest.mark.full)])
def test_the_likelihood_is_that_of_the_simulated_model(samples):
    """Its gradient at the truth must average zero, by Hotelling's test with 0.1 % false alarms."""

    def p_value(gradients):
        mean = np.mean(gradients, axis=0)
        t2 = samples * mean @ np.linalg.solve(np.cov(np.transpose(gradients)), mean)
        return stats.f.sf(t2 * (samples - 10) / (10 * (samples - 1)), 10, samples - 10)

    catalogues = [simulate(MODEL, seed).catalogue for seed in range(samples)]
    late = [replace(each, dt_obs_days=1.015 * each.dt_obs_days) for each in catalogues]
    right, wrong = (
        p_value([gradient(np.array(PAPER_TRUTH), Likelihood.of(each)) for each in group])
        for group in (catalogues, late)
    )
    assert wrong < 1e-3 < right
