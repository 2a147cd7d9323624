"""From the composite's peak to its posterior, by way of a chain in the modes of the ray map."""

from dataclasses import replace
from functools import partial
from hashlib import sha256
from typing import Any, NamedTuple

import equinox as eqx
import numpy as np

from lensval.inference.diagnostics import MIN_ESS, diagnose
from lensval.inference.priors import Marginal, Prior
from lensval.io.checkpoints import Arrays
from lensval.io.posterior import Posterior
from lensval.models import parameters
from lensval.models.descent import BestFit, draw_near, rough_widths
from lensval.models.fit import Fit, judge_residuals
from lensval.models.pixels import exact, fast, features
from lensval.models.pixels.chains import Sampled
from lensval.models.pixels.features import Basis, Gaussian
from lensval.models.pixels.model import PixelModel, State, describe
from lensval.models.pixels.problem import Problem
from lensval.models.pixels.stages import Stages, pack, unpack
from lensval.models.sampling import adapt_runs
from lensval.numerics.quadrature import Floats
from lensval.numerics.threads import stack_map

MAX_MAP_ERROR = 1.0  # the chi^2 between the images of a draw's exact and linear ray maps
MAX_REACH = 4.0  # from the chain's mean to the posterior's, in the chain's standard deviations
_WEIGHTS_PER_ESS = 4  # so that the weights add little noise to the chain's
_WITH_WEIGHTS = 1 + 1 / _WEIGHTS_PER_ESS
_CHECKED_DRAWS, _PLACED_DRAWS, _LAPLACE_DRAWS = 16, 4000, 4000
_LEAST_CHANGE = 2.0  # the square root of the chi^2 by which a unit of a mode changes the image
_ARRIVED, _DAMPING = 1.5, 0.8  # standard deviations from the aim; the share of the way to go


class _Mass(NamedTuple):
    """The posterior against a chain's Gaussian."""

    prior: Prior
    theta: Floats  # the best fit
    posterior: Posterior
    worth: float  # the ESS that the chain gives it
    rays: dict[str, Any]


def fit(problem: Problem, imaging: Problem, stages: Stages, peak: State) -> Fit:
    """`imaging` is the `problem` with nothing but its image."""
    arrays = stages.cached("ray-modes", partial(_find_modes, imaging, peak))
    basis, (state,) = Basis(*(arrays[name] for name in Basis._fields)), unpack(arrays)
    # Another cosmology gives other modes, unless it has reused these.
    stages.store = stages.store.depending_on(sha256(basis.modes.tobytes()).hexdigest())
    model = _linear_model(imaging, state, basis)
    names = features.feature_names(basis, problem.lens.scene, problem.prior)
    ess, rng = stages.sampler.ess * _WITH_WEIGHTS, stages.rng("ray-posterior")
    task = stages.task("ray-posterior", names).aiming_at(ess)
    tuned = fast.tune(
        model, model.latents(state), task, rng, partial(_steer, imaging, state, basis)
    )
    task = task._replace(diagnose=partial(features.diagnose_gaussian, tuned["aim"]))
    model = model.tilted(tuned["tilt"])
    while True:
        sampled = fast.run(model, tuned, task, rng)
        state, chain = model.state(sampled.mean, state), sampled.diagnostics
        mass = _sample_mass(problem, stages, basis, model, sampled, state)
        in_time = chain["converged"] and chain["ess"] >= task.sampler.ess
        if not (in_time and mass.worth < MIN_ESS * _WITH_WEIGHTS):
            break
        task = task.aiming_at(chain["ess"] * ess / mass.worth)

    stages.record(task.name, model.lens, sampled.maps | chain)
    posterior, latents = mass.posterior, sampled.mean.white.size + sampled.mean.correction.size
    details: dict[str, Any] = {"latents": latents, "rays": mass.rays}
    if stages.sampler.method == "nuts":
        task = stages.task("exact-chain", problem.judged)
        sampled = exact.sample(problem.lens, mass.prior, basis, sampled, posterior, task)
        stages.record(task.name, model.lens, sampled.maps | sampled.diagnostics)
        posterior, details["diagnostics"] = sampled.posterior, sampled.diagnostics
    else:
        details["diagnostics"] = diagnose(posterior)
        details["imaging_key"] = sha256(sampled.mean.normals.tobytes()).hexdigest()
    return problem.fit(mass.prior, mass.theta, posterior, sampled.maps, details)


def _of_the_light(problem: Problem) -> list[str]:
    return [*problem.lens.scene.direct_light_names, *parameters.MATERN]


def _linear_model(problem: Problem, state: State, basis: Basis) -> PixelModel:
    mass = set(problem.prior.names) - set(_of_the_light(problem))
    return problem.model(state.values, mass, problem.config.model.psf_correction, basis.rays)


def _at(state: State, basis: Basis, rays: Floats) -> State:
    amplitudes = {f"mode_{i}": value for i, value in enumerate(basis.amplitudes(rays).tolist())}
    return state._replace(values=state.values | amplitudes)


def _find_modes(problem: Problem, state: State, rng: np.random.Generator) -> Arrays:
    """Modes of models near the peak give a Laplace posterior, whose models give the final modes."""
    theta, rays = features.vector(problem.prior, state.values), problem.rays(state.values)
    near = draw_near(problem.prior, theta, rough_widths(problem.prior, theta), rng)
    basis = features.find_basis(problem.lens, near)._replace(origin=rays)
    model = _linear_model(problem, state, basis)
    # About the mass model's peak. That of the modes alone can be a far-off shear of the source.
    draws = fast.laplace_draws(model, model.latents(_at(state, basis, rays)), _LAPLACE_DRAWS, rng)
    names = features.feature_names(basis, problem.lens.scene, problem.prior)
    rows = np.array([draws[name] for name in names])
    gaussian = Gaussian(rows.mean(axis=1), np.cov(rows), np.zeros(len(basis.modes)))
    basis = features.find_basis(problem.lens, _plausible(problem, state, basis, gaussian, rng))
    basis = _visible(problem, _at(state, basis, rays), basis)
    return pack([_at(state, basis, rays)]) | basis._asdict()


def _visible(problem: Problem, state: State, basis: Basis) -> Basis:
    """With each faint mode widened until it shows in the image.

    A chain learns only noise of one that does not, and a mass model far out in it would heed that.
    """
    model = _linear_model(problem, state, basis)
    at = model.latents(state)
    steps = np.eye(len(basis.modes) + 1, len(at.normals), len(model.free))  # the last is no step
    images = stack_map(
        lambda step: describe(model, at._replace(normals=at.normals + step))[1]["model"], steps
    )
    changes = (images[:-1] - images[-1]) * np.asarray(model.lens.inverse_sigma)
    factors = np.maximum(_LEAST_CHANGE / np.linalg.norm(changes, axis=(1, 2)), 1)[:, None]
    return Basis(basis.origin, basis.modes * factors, basis.reader / factors)


def _peak(
    problem: Problem, state: State, basis: Basis, gaussian: Gaussian, widen: bool = False
) -> tuple[BestFit, Prior]:
    """The mass model's, against the Gaussian. What that does not speak of is held."""
    spoken_of = features.feature_names(basis, problem.lens.scene, problem.prior)
    unspoken = (set(_of_the_light(problem)) - set(spoken_of)) & set(problem.prior.marginals)
    # The lens light's prior is in the Gaussian already.
    flat = {
        name: Marginal(uniform=problem.prior.marginals[name].limits)
        for name in parameters.lens_light_names(problem.config.model)
        if name in spoken_of
    }
    prior = problem.prior.holding({name: state.values[name] for name in unspoken} | flat)
    theta = features.vector(prior, state.values)
    surrogate = features.gaussian_surrogate(problem.lens, prior, theta, basis, gaussian)
    return features.best_fit(exact.widened(surrogate) if widen else surrogate, prior, theta), prior


def _plausible(
    problem: Problem, state: State, basis: Basis, gaussian: Gaussian, rng: np.random.Generator
) -> Floats:
    return adapt_runs(*_peak(problem, state, basis, gaussian), rng)[1].theta


def _steer(
    problem: Problem,
    state: State,
    basis: Basis,
    model: PixelModel,
    mean: Floats,
    covariance: Floats,
    rng: np.random.Generator,
) -> tuple[Floats, Floats, bool]:
    """Tilt the pseudo-prior until the chains sample the rays of plausible mass models.

    A real lens prefers rays that no model gives, and left alone would draw the chains far off.
    """
    assert model.linear
    names = features.feature_names(basis, problem.lens.scene, problem.prior)
    picks, tilt = [model.names.index(name) for name in names], np.asarray(model.linear.tilt)
    gaussian = Gaussian(mean[picks], covariance[np.ix_(picks, picks)], tilt)
    thetas = _plausible(problem, state, basis, gaussian, rng)
    aim = basis.amplitudes(features.ray_maps(problem.lens, thetas).mean(axis=0))
    count = len(aim)
    offset, spread = aim - gaussian.mean[:count], gaussian.covariance[:count, :count]
    arrived = features.distance(offset, spread) < _ARRIVED
    return tilt + _DAMPING * np.linalg.solve(spread, offset), aim, arrived


def _sample_mass(
    problem: Problem,
    stages: Stages,
    basis: Basis,
    model: PixelModel,
    sampled: Sampled,
    state: State,
) -> _Mass:
    assert model.linear
    stages.begin(name := "composite-posterior")
    names = features.feature_names(basis, problem.lens.scene, problem.prior)
    chain, found = np.array([sampled.posterior.draws[n] for n in names]), sampled.diagnostics
    gaussian = Gaussian.of_chain(chain, found["tail_ess"], np.asarray(model.linear.tilt))
    by_chain, rng = stages.sampler.method == "nuts", stages.rng(name)
    best, prior = _peak(problem, state, basis, gaussian, widen=by_chain)
    ess = stages.sampler.ess * (exact.POOL_PER_ESS if by_chain else _WEIGHTS_PER_ESS + 1)
    posterior = features.sample_mass(best, prior, ess, rng)

    def place(values: dict[str, float]) -> Floats:
        placed, _ = _placed(problem, state, basis, values)
        return np.array([placed.values[n] for n in names])

    drawn = posterior.resampled(_PLACED_DRAWS)
    places = stack_map(place, _rows(drawn)).T
    worth = features.worth(chain, places, np.array([drawn[n] for n in problem.judged]))
    spread = np.cov(chain.reshape(len(names), -1))
    found = found | {
        "ess": min(worth, found["ess"]),
        "reach": features.distance(places.mean(axis=1) - gaussian.mean, spread),
        "map_error": _map_error(problem, model, basis, state, posterior),
    }
    found["converged"] &= found["map_error"] <= MAX_MAP_ERROR and found["reach"] <= MAX_REACH
    rays = judge_residuals(*gaussian.misfit(places))
    return _Mass(prior, best.optimum.theta, replace(posterior, beneath=found), worth, rays)


def _rows(draws: dict[str, Floats]) -> list[dict[str, float]]:
    return [dict(zip(draws, row, strict=True)) for row in zip(*draws.values(), strict=True)]


def _placed(
    problem: Problem, state: State, basis: Basis, values: dict[str, float]
) -> tuple[State, Floats]:
    """The state with these values and the amplitudes of their rays; and those rays."""
    state = state._replace(values=state.values | values)
    rays = problem.rays(state.values)
    return _at(state, basis, rays), rays


def _map_error(
    problem: Problem, model: PixelModel, basis: Basis, state: State, posterior: Posterior
) -> float:
    def error(values: dict[str, float]) -> float:
        placed, rays = _placed(problem, state, basis, values)
        at = model.latents(placed)
        true = eqx.tree_at(lambda m: m.linear.origin, model, basis.split(rays)[1])
        first, second = (np.asarray(describe(m, at)[1]["model"]) for m in (model, true))
        return np.sum(((first - second) * np.asarray(model.lens.inverse_sigma)) ** 2)

    return float(np.mean(list(map(error, _rows(posterior.resampled(_CHECKED_DRAWS))))))
