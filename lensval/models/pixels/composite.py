"""From the EPL's fit to the composite posterior."""

from dataclasses import replace
from functools import partial
from hashlib import sha256
from typing import Any

import equinox as eqx
import numpy as np

from lensval.inference.diagnostics import diagnose
from lensval.inference.priors import Prior
from lensval.io.checkpoints import Arrays
from lensval.io.posterior import Posterior
from lensval.models import parameters
from lensval.models.descent import draw_near, rough_widths
from lensval.models.fit import Fit
from lensval.models.pixels import exact, fast, features
from lensval.models.pixels.chains import Sampled
from lensval.models.pixels.features import Basis
from lensval.models.pixels.model import PixelModel, State, describe
from lensval.models.pixels.problem import Problem
from lensval.models.pixels.stages import Stages, pack, unpack
from lensval.models.sampling import adapt_runs
from lensval.models.settings import FitConfig
from lensval.numerics.quadrature import Floats

MAX_MAP_ERROR = 1.0  # the chi^2 between the images of a draw's exact and linear ray maps
MAX_REACH = 4.0  # from the chain's mean to the posterior's, in the chain's standard deviations
_FIRST = {"upsilon": 1.0, "kappa_s": 0.1, "r_s": 5.0, "gamma_in": 1.0, "ml_gradient": 0.0}
_WEIGHTS_PER_ESS = 4  # so that the weights add little noise to the chain's
_CHECKED_DRAWS, _LAPLACE_DRAWS = 16, 4000


def fit_composite(
    problem: Problem, stages: Stages, states: list[State], rays: list[Floats], rest: Any
) -> Fit:
    """`rays` are the EPL's for each state. `rest` stands for the settings beyond the image's."""
    imaging = Problem(_of_the_image(problem.config), problem.observation, problem.arcs)
    states = [state._replace(values=state.values | _FIRST) for state in states]
    for number, held in enumerate(_held_in_stages(problem), 1):
        current = problem if number == 3 else imaging
        if number == 1 or not stages.by_paper:
            states = [_matched(current, *pair, held) for pair in zip(states, rays, strict=True)]
        given = {name: states[0].values[name] for name in held if name in current.prior.marginals}
        model = current.model(states[0].values, prior=current.prior.holding(given))
        states = stages.optimise(f"composite-{number}", model, states)
        rays = [current.rays(state.values) for state in states]

    problem.add_kinematics(states[0].values)
    if stages.by_paper:
        stages.store = stages.store.depending_on(rest)
        states = [_within(problem.prior, state) for state in states]
        model = problem.model(states[0].values)
        sampled = stages.sample("composite-posterior", model, states, problem.judged)
        return problem.fit_of_chain(model, sampled, states[0])
    arrays = stages.cached("ray-modes", partial(_find_modes, imaging, states[0]))
    basis, (state,) = Basis(*(arrays[name] for name in Basis._fields)), unpack(arrays)
    model = _linear_model(imaging, state, basis)
    names = features.feature_names(basis, problem.lens.scene, problem.prior)
    ess = stages.sampler.ess * (1 + 1 / _WEIGHTS_PER_ESS)  # since the weights' noise adds to it
    sampled = stages.sample("ray-posterior", model, [state], names, ess, features.diagnose_gaussian)
    return _sample_mass(problem, stages, basis, model, sampled, model.state(sampled.mean, state))


def _of_the_image(config: FitConfig) -> FitConfig:
    """With no delays, and no prior on the quasars' positions, which the last stage applies."""
    positions = parameters.position_names(config.images)
    priors = {n: p for n, p in config.priors.items() if n not in positions or isinstance(p, float)}
    unused = {"H0": 70.0, "Omega_m": 0.3} | ({"anisotropy": 0.0} if config.kinematics else {})
    return config.model_copy(update={"delays": [], "cosmology": "free", "priors": priors | unused})


def _held_in_stages(problem: Problem) -> list[list[str]]:
    """Section 4.5.2 of the paper. The gradient and the delays come in last."""
    settings = problem.config.model
    second = ["ml_gradient", "kappa_ext"]
    environment = "center_x", "center_y", "gamma1", "gamma2", *parameters.perturber_names(settings)
    return [
        [*second, "r_s", *environment, *parameters.quasar_names(problem.config.images)],
        second,
        [],
    ]


def _matched(problem: Problem, state: State, rays: Floats, held: list[str]) -> State:
    prior = problem.prior
    theta = features.vector(prior, state.values)
    given = {
        name: theta[i] for i, name in enumerate(prior.names) if name in (*held, *parameters.MATERN)
    }
    return _within(prior, state, features.match(problem.lens, prior.holding(given), theta, rays))


def _within(prior: Prior, state: State, theta: Floats | None = None) -> State:
    """With a value for each of the prior's parameters: `theta`, or its own moved within bounds."""
    theta = features.vector(prior, state.values) if theta is None else theta
    return state._replace(values=state.values | dict(zip(prior.names, theta.tolist(), strict=True)))


def _of_the_light(problem: Problem) -> list[str]:
    return [*problem.lens.scene.direct_light_names, *parameters.MATERN]


def _linear_model(problem: Problem, state: State, basis: Basis) -> PixelModel:
    mass = set(problem.prior.names) - set(_of_the_light(problem))
    return problem.model(state.values, mass, linear=basis.rays)


def _mass_prior(problem: Problem, state: State, spoken_of: list[str]) -> Prior:
    """What the Gaussian does not speak of is held."""
    unspoken = (set(_of_the_light(problem)) - set(spoken_of)) & set(problem.prior.marginals)
    return problem.prior.holding({name: state.values[name] for name in unspoken})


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
    rows, prior = np.array([draws[name] for name in names]), _mass_prior(problem, state, names)
    surrogate = features.gaussian_surrogate(
        problem.lens, prior, theta, basis, rows.mean(axis=1), np.cov(rows)
    )
    plausible = adapt_runs(features.best_fit(surrogate, prior, theta), prior, rng)[1].theta

    basis = features.find_basis(problem.lens, plausible)
    return pack([_at(state, basis, rays)]) | basis._asdict()


def _sample_mass(
    problem: Problem,
    stages: Stages,
    basis: Basis,
    model: PixelModel,
    sampled: Sampled,
    state: State,
) -> Fit:
    task = stages.task("composite-posterior", problem.judged)
    names = features.feature_names(basis, problem.lens.scene, problem.prior)
    rows, chain = np.array([sampled.posterior.draws[n].ravel() for n in names]), sampled.diagnostics
    # The inverse of a sample's covariance is too large by this factor (Hartlap et al. 2007).
    effective = max(chain["tail_ess"], 4 * len(names))
    covariance = np.cov(rows) * (effective - 1) / (effective - len(names) - 2)
    prior = _mass_prior(problem, state, names)
    theta = features.vector(prior, state.values)
    surrogate = features.gaussian_surrogate(
        problem.lens, prior, theta, basis, rows.mean(axis=1), covariance
    )
    by_chain, rng = stages.sampler.method == "nuts", stages.rng(task.name)
    best = features.best_fit(exact.widened(surrogate) if by_chain else surrogate, prior, theta)
    ess = stages.sampler.ess * (exact.POOL_PER_ESS if by_chain else _WEIGHTS_PER_ESS + 1)
    posterior = features.sample_mass(best, prior, ess, rng)
    errors = _stand_in_errors(problem, model, basis, state, rows, posterior)
    sound = errors["map_error"] <= MAX_MAP_ERROR and errors["reach"] <= MAX_REACH
    chain = chain | errors | {"converged": chain["converged"] and sound}
    posterior = replace(posterior, beneath=chain)
    details: dict[str, Any] = {"latents": state.white.size}
    if by_chain:
        sampled = exact.sample(problem.lens, prior, basis, sampled, posterior, task)
        stages.record(task.name, model.lens, sampled.maps | sampled.diagnostics)
        posterior, details["diagnostics"] = sampled.posterior, sampled.diagnostics
    else:
        details["diagnostics"] = diagnose(posterior)
        details["imaging_key"] = sha256(rows.tobytes()).hexdigest()
    return problem.fit(prior, best.optimum.theta, posterior, sampled.maps, details)


def _stand_in_errors(
    problem: Problem,
    model: PixelModel,
    basis: Basis,
    state: State,
    rows: Floats,
    posterior: Posterior,
) -> dict[str, float]:
    """The linear map's error at some draws, and how far they lie from the chain's `rows`."""
    names = features.feature_names(basis, problem.lens.scene, problem.prior)
    draws, errors, places = posterior.resampled(_CHECKED_DRAWS), [], []
    for i in range(_CHECKED_DRAWS):
        values = {name: column[i] for name, column in draws.items()}
        rays = problem.rays(state.values | values)
        at = _at(state, basis, rays)
        true = eqx.tree_at(lambda m: m.linear.origin, model, basis.split(rays)[1])
        first, second = (
            np.asarray(describe(m, model.latents(at))[1]["model"]) for m in (model, true)
        )
        errors.append(np.sum(((first - second) * np.asarray(model.lens.inverse_sigma)) ** 2))
        places.append([(at.values | values)[name] for name in names])
    offset = np.mean(places, axis=0) - rows.mean(axis=1)
    reach = np.sqrt(offset @ np.linalg.solve(np.cov(rows), offset))
    return {"map_error": float(np.mean(errors)), "reach": float(reach)}
