"""The fast posterior against NUTS on the plain NumPyro model, which shares none of its maps."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpyro.infer.util import potential_energy
from scipy.special import expit, logit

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
    """Four chains in NumPyro's unconstrained space, whitened by Laplace's method."""
    prior, (best, _, covariance) = fit.prior, fit.best.optimum
    names, free = list(prior.marginals), prior.free
    low, span = prior.low[free], (prior.high - prior.low)[free]
    fraction = (best[free] - low) / span
    root = np.linalg.cholesky(covariance[np.ix_(free, free)])
    root /= (span * fraction * (1 - fraction))[:, None]

    def target(whitened, model):
        logits = dict(zip(names, jnp.unstack(logit(fraction) + root @ whitened), strict=True))
        return -potential_energy(numpyro_model, (model, prior), {}, logits)

    def chain(seed):
        start = jnp.asarray(np.random.default_rng(seed).uniform(-2, 2, (1, len(names))))
        options = {"warmup": 150, "draws": draws, "adapt_metric": False, "target_acceptance": 0.99}
        return run_nuts(target, start, jax.random.key(seed), fit.model, **options)

    chains = stack_map(chain, range(4))
    theta = low + span * expit(logit(fraction) + chains.positions[:, 0] @ root.T)
    print("steps per draw", chains.steps.mean())
    named = dict(zip(names, np.moveaxis(theta, -1, 0), strict=True))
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
    exact = plain_nuts(fit, draws=900)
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
