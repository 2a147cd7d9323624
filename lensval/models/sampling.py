"""From the best fit to the posterior: importance sampling, or NUTS where that fails."""

from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, cast

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.stats import norm
from numpyro.infer.util import log_density

from lensval.inference import importance
from lensval.inference.diagnostics import diagnose
from lensval.inference.nuts import run_nuts
from lensval.inference.priors import Prior
from lensval.inference.proposal import Proposal, tempered
from lensval.inference.ridge import Ridge
from lensval.io.posterior import Posterior
from lensval.models.anchors import SNAPSHOTS, choose_anchors
from lensval.models.compression import Linearisation
from lensval.models.derived import mean_convergences
from lensval.models.descent import BestFit
from lensval.models.model import LensModel, evaluate, numpyro_model
from lensval.models.settings import Sampler
from lensval.models.surrogate import Surrogate
from lensval.numerics.arrays import in_float32
from lensval.numerics.quadrature import Floats
from lensval.numerics.threads import map_batches, stack_map

Progress = Callable[[str], object]
_RUNS, _CENTRES, _CHAINS, _WARMUP = 4, 2, 4, 100

# The data leave the radial profile loose, and also the widths of the blended inner Gaussians.
_LOOSE = [["r_s", "gamma_in", "ml_gradient"], ["light_sigma_[12]"]]
# The rest are drawn before those parameters that are linear in the data once they are set.
_STAGES = [
    [],
    [],
    # The host's size goes with the mass sheet, and its bounds are the nearer, so it comes first.
    [
        "host_R_sersic",
        "gamma",
        "theta_E_*",
        "kappa_ext",
        "Omega_m",
        "light_sigma_*",
        "light_*_sersic",
        "anisotropy",
    ],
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
    for _ in range(_CENTRES):
        theta = best.optimum.theta
        progress("adapting the proposals")
        proposals, plausible = adapt_runs(best, prior, rng)
        # Compress again, now that it is known where the posterior lies.
        anchors = choose_anchors(model, theta, plausible.theta)
        linear = Linearisation(model, anchors, evaluate(model, theta))
        ridge = build_ridge(linear.surrogate(), prior, theta)
        if sampler.method != "fast":
            break
        progress("weighting by the exact likelihood")
        exact = partial(_log_likelihoods, model, float32=sampler.float32)
        draws = importance.sample(ridge, prior, proposals, exact, sampler.ess, rng)
        if diagnose(posterior := draws.posterior(prior))["converged"]:
            return posterior
        # Most of the posterior can lie far from its peak, as where the halo nearly vanishes.
        theta = _typical(draws)
        linear = Linearisation(model, anchors, evaluate(model, theta))
        best = BestFit(best.optimum._replace(theta=theta), linear.surrogate())
    if sampler.method == "fast" and not sampler.fall_back:
        return posterior
    progress("running exact NUTS, which can take hours for a composite lens")
    return _exact_chains(model, prior, ridge, plausible.coordinates, sampler.draws, rng)


def _typical(draws: importance.Draws) -> Floats:
    """The draw nearest their weighted mean, which may itself lie off a curved ridge."""
    theta, weights = np.concatenate(draws.theta), tempered(draws.log_weights.ravel(), SNAPSHOTS)
    squares = (theta - weights @ theta) ** 2
    distance = squares @ (1 / (weights @ squares + 1e-20))
    return theta[np.argmin(np.where(weights >= weights.mean(), distance, np.inf))]


def adapt_runs(
    best: BestFit, prior: Prior, rng: np.random.Generator
) -> tuple[list[Proposal], importance.Draws]:
    """A proposal for each independent run, and `SNAPSHOTS` rough draws from the posterior."""
    ridge = build_ridge(best.surrogate, prior, best.optimum.theta)
    adapted = [importance.adapt(ridge, prior, best.optimum.covariance, rng) for _ in range(_RUNS)]
    pilot = importance.Draws(
        *map(np.concatenate, zip(*(draws for _, draws in adapted), strict=True))
    )
    weights = tempered(pilot.log_weights, SNAPSHOTS)
    chosen = rng.choice(len(weights), SNAPSHOTS, p=weights)
    return [proposal for proposal, _ in adapted], importance.Draws(*(a[chosen] for a in pilot))


def build_ridge(surrogate: Surrogate, prior: Prior, best: Floats) -> Ridge:
    left, groups = list(prior.names), []
    for patterns in (*_LOOSE, *_STAGES):
        chosen = [name for pattern in patterns for name in left if fnmatchcase(name, pattern)]
        left = [name for name in left if name not in chosen]
        groups.append(tuple(prior.index(*chosen)))
    guess = eqx.Partial(_keep_shares, surrogate.model) if "r_s" in prior.names else None
    return Ridge(
        surrogate, tuple(groups[: len(_LOOSE)]), tuple(groups[len(_LOOSE) :]), prior, best, guess
    )


def _keep_shares(model: LensModel, theta: Array, center: Array) -> Array:
    """Scale the stars and the halo, so that each keeps its mass within the quasars' ring."""
    scene, before = model.scene, model.values(center)
    ring = jnp.hypot(*scene.quasars(before)[:2]).mean()[None]
    then, now = (
        mean_convergences(scene.settings, v, scene.accuracy, ring)
        for v in (before, model.values(theta))
    )
    for name, part in (("upsilon", "stars"), ("kappa_s", "halo")):
        theta = theta.at[model.names.index(name)].multiply(
            jnp.nan_to_num(then[part] / now[part], nan=1)[0]
        )
    return theta


def exact_log_density(coordinates: Array, ridge: Ridge, model: LensModel, prior: Prior) -> Array:
    """The NumPyro model's log posterior in the ridge's coordinates. Idle ones are N(0, 1)."""
    theta, log_jacobian, _ = ridge(coordinates)
    log_posterior, _ = log_density(numpyro_model, (model, prior), {}, model.values(theta))
    return log_posterior + log_jacobian + norm.logpdf(coordinates) @ ~prior.free


def _exact_chains(
    model: LensModel,
    prior: Prior,
    ridge: Ridge,
    plausible: Floats,
    draws: int,
    rng: np.random.Generator,
) -> Posterior:
    covariance = np.eye(len(prior.names))
    for group in ridge.free_loose:
        covariance[np.ix_(group, group)] = np.cov(plausible[:, group].T)

    # Compiled once and ahead, since that takes minutes.
    options = {"warmup": _WARMUP, "draws": draws, "covariance": covariance, "adapt_metric": False}
    keys = jax.random.split(jax.random.key(rng.integers(2**31)), _CHAINS)
    calls = [
        (exact_log_density, plausible[i, None], keys[i], ridge, model, prior)
        for i in range(_CHAINS)
    ]
    compiled = cast(Any, run_nuts).lower(*calls[0], **options).compile()
    chains = stack_map(lambda call: compiled(*call, **options), calls)
    coordinates, diverging = chains.positions[:, 0], chains.diverging[:, 0]
    theta = np.asarray(ridge.transform(np.concatenate(coordinates)).theta)
    log_likelihood = _log_likelihoods(model, theta).reshape(_CHAINS, draws)
    named = prior.named(theta.reshape(coordinates.shape)) | {"log_likelihood": log_likelihood}
    return Posterior(named, diverging=diverging)


def _log_likelihoods(model: LensModel, rows: Floats, float32: bool = False) -> Floats:
    batch = (in_float32 if float32 else partial)(_batch_log_likelihoods, model)
    return map_batches(batch, rows, 16).astype(float)


@eqx.filter_jit
def _batch_log_likelihoods(model: LensModel, rows: Floats) -> Array:
    return jax.lax.map(model.log_likelihood, rows)
