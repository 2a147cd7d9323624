"""From the best fit to the posterior: importance sampling, or NUTS where that fails."""

from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any, cast

import jax
import numpy as np
from jax import Array
from jax.scipy.stats import norm
from numpyro.infer.util import log_density

from lensval.inference import importance
from lensval.inference.diagnostics import diagnose
from lensval.inference.nuts import run_nuts
from lensval.inference.priors import Prior
from lensval.inference.ridge import Ridge
from lensval.io.posterior import Posterior
from lensval.models.anchors import SNAPSHOTS, choose_anchors
from lensval.models.compression import Linearisation, Surrogate
from lensval.models.descent import BestFit
from lensval.models.model import LensModel, evaluate, numpyro_model
from lensval.models.settings import Sampler
from lensval.numerics.quadrature import Floats
from lensval.numerics.threads import stack_map

Progress = Callable[[str], object]
_CHAINS, _WARMUP = 4, 100

# The data leave the radial profile loose, and also the widths of the blended inner Gaussians.
_LOOSE = [["ml_gradient", "gamma_in", "r_s"], ["light_sigma_[12]"]]
# The rest are drawn before those parameters that are linear in the data once they are set.
_STAGES = [
    [],
    [],
    ["gamma", "theta_E_*", "kappa_ext", "Omega_m", "light_sigma_*", "light_*_sersic"],
    ["kappa_s", "light_flux*"],
    ["e[12]", "center_[xy]", "light_center_*"],
    ["*"],
]


def sample_posterior(
    model: LensModel,
    prior: Prior,
    best: BestFit,
    sampler: Sampler,
    rng: np.random.Generator,
    progress: Progress,
) -> Posterior:
    theta = best.optimum.theta
    progress("adapting the proposal")
    proposal, pilot = importance.adapt(
        build_ridge(best.surrogate, prior, theta), prior, best.optimum.covariance, rng
    )
    # Compress again, now that it is known where the posterior lies.
    plausible = pilot.theta[rng.permutation(np.resize(np.argsort(-pilot.log_weights), SNAPSHOTS))]
    linear = Linearisation(model, choose_anchors(model, theta, plausible), evaluate(model, theta))
    ridge = build_ridge(linear.surrogate(), prior, theta)
    if sampler.method == "fast":
        progress("weighting by the exact likelihood")
        pilot = importance.sample(
            ridge, prior, proposal, lambda rows: _log_likelihoods(model, rows), sampler.ess, rng
        )
        draws = _named(prior, pilot.theta[None], pilot.log_likelihood[None])
        posterior = Posterior(draws, log_weights=pilot.log_weights[None])
        if diagnose(posterior)["converged"] or not sampler.fall_back:
            return posterior
    progress("running exact NUTS, which can take hours for a composite lens")
    return _exact_chains(model, prior, ridge, pilot, sampler.draws, rng)


def build_ridge(surrogate: Surrogate, prior: Prior, best: Floats) -> Ridge:
    left, groups = list(prior.names), []
    for patterns in (*_LOOSE, *_STAGES):
        chosen = [name for pattern in patterns for name in left if fnmatchcase(name, pattern)]
        left = [name for name in left if name not in chosen]
        groups.append(tuple(prior.index(*chosen)))
    return Ridge(surrogate, tuple(groups[: len(_LOOSE)]), tuple(groups[len(_LOOSE) :]), prior, best)


def exact_log_density(coordinates: Array, ridge: Ridge, model: LensModel, prior: Prior) -> Array:
    """The NumPyro model's log posterior in the ridge's coordinates. Idle ones are N(0, 1)."""
    theta, log_jacobian, _ = ridge(coordinates)
    log_posterior, _ = log_density(numpyro_model, (model, prior), {}, model.values(theta))
    return log_posterior + log_jacobian + norm.logpdf(coordinates) @ ~prior.free


def _exact_chains(
    model: LensModel,
    prior: Prior,
    ridge: Ridge,
    pilot: importance.Draws,
    draws: int,
    rng: np.random.Generator,
) -> Posterior:
    ranked = pilot.coordinates[np.argsort(-pilot.log_weights)]
    covariance = np.eye(len(prior.names))
    for group in ridge.free_loose:
        covariance[np.ix_(group, group)] = np.cov(ranked[: len(ranked) // 2, group].T)

    # Compiled once and ahead, since that takes minutes.
    options = {"warmup": _WARMUP, "draws": draws, "covariance": covariance, "adapt_metric": False}
    keys = jax.random.split(jax.random.key(rng.integers(2**31)), _CHAINS)
    calls = [
        (exact_log_density, ranked[i, None], keys[i], ridge, model, prior) for i in range(_CHAINS)
    ]
    compiled = cast(Any, run_nuts).lower(*calls[0], **options).compile()
    chains = stack_map(lambda call: compiled(*call, **options), calls, alone=0)
    coordinates, diverging = chains.positions[:, 0], chains.diverging[:, 0]
    theta = np.asarray(ridge.transform(np.concatenate(coordinates)).theta)
    log_likelihood = _log_likelihoods(model, theta).reshape(_CHAINS, draws)
    return Posterior(
        _named(prior, theta.reshape(coordinates.shape), log_likelihood), diverging=diverging
    )


def _log_likelihoods(model: LensModel, rows: Floats) -> Floats:
    return stack_map(lambda theta: evaluate(model, theta).log_likelihood, rows)


def _named(prior: Prior, theta: Floats, log_likelihood: Floats) -> dict[str, Floats]:
    free = {name: theta[..., i] for i, name in enumerate(prior.names) if prior.free[i]}
    return free | {"log_likelihood": log_likelihood}
