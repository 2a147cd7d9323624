"""The fast posterior against NUTS on the plain NumPyro model, which shares none of its maps."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpyro.infer.util import log_density

from lensval.campaigns.validation import anchors
from lensval.inference.diagnostics import diagnose, summarise
from lensval.inference.nuts import run_nuts
from lensval.io.posterior import Posterior
from lensval.models.fit import fit_lens
from lensval.models.mock import simulate
from lensval.models.model import numpyro_model
from lensval.models.settings import Sampler
from lensval.numerics.threads import stack_map


def plain_nuts(fit, draws):
    """Four chains, whitened by Laplace's method and started twice too wide."""
    prior, (center, _, covariance) = fit.prior, fit.best.optimum
    root = np.zeros((len(center), prior.free.sum()))
    root[prior.free] = np.linalg.cholesky(covariance[np.ix_(prior.free, prior.free)])

    def target(whitened, model):
        theta = center + root @ whitened
        value, _ = log_density(numpyro_model, (model, prior), {}, model.values(theta))
        return jnp.where(jnp.all((theta >= prior.low) & (theta <= prior.high)), value, -jnp.inf)

    def chain(seed):
        start = jnp.asarray(np.random.default_rng(seed).uniform(-2, 2, (1, root.shape[1])))
        options = {"warmup": 150, "draws": draws, "adapt_metric": False, "target_acceptance": 0.98}
        return run_nuts(target, start, jax.random.key(seed), fit.model, **options)

    chains = stack_map(chain, range(4), alone=0)
    theta = center + chains.positions[:, 0] @ root.T
    named = {name: theta[..., prior.index(name)[0]] for name in prior.marginals}
    print("steps per draw", chains.steps.mean())
    return Posterior(named, diverging=chains.diverging[:, 0])


@pytest.mark.full
def test_the_fast_posterior_agrees_with_exact_nuts(coarse_composite):
    """Medians within 0.1 sigma and widths within 10 %, each plus three Monte Carlo errors.

    A correct sampler sits about five errors inside each limit, so false alarms are under 0.1 %.
    """
    mock = simulate(coarse_composite, 0)
    given = mock.config.priors | {name: mock.truth[name] for name in anchors(coarse_composite)}
    changes = {"cosmology": "free", "priors": given, "sampler": Sampler(ess=2000, fall_back=False)}
    fit = fit_lens(mock.config.model_copy(update=changes), mock.observation)
    print(diagnose(fit.posterior), flush=True)
    exact = plain_nuts(fit, draws=1500)
    print(diagnose(exact))
    fast, excess = summarise(fit.posterior), []
    for name, row in summarise(exact).items():
        width, noise = (row["upper"] - row["lower"]) / 2, 1 / row["ess"] + 1 / fast[name]["ess"]
        shift = (fast[name]["median"] - row["median"]) / width
        stretch = (fast[name]["upper"] - fast[name]["lower"]) / (2 * width) - 1
        # For a normal, ESS x variance is pi/2 for the median and 0.93 for the 68 % width.
        errors = np.sqrt(np.array([np.pi / 2, 0.93]) * noise)
        print(f"{name}: median {shift:+.3f}, width {stretch:+.3f}, errors {errors.round(3)}")
        excess.append(np.abs([shift, stretch]) - 0.1 - 3 * errors)
    assert diagnose(fit.posterior)["converged"]
    assert diagnose(exact)["converged"]
    assert np.max(excess) <= 0
