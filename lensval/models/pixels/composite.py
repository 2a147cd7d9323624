"""From the EPL's fit to the composite posterior."""

from typing import Any

from lensval.inference.priors import Prior
from lensval.models import parameters
from lensval.models.fit import Fit
from lensval.models.pixels import features, modes
from lensval.models.pixels.model import State
from lensval.models.pixels.problem import Problem
from lensval.models.pixels.stages import Stages
from lensval.models.settings import FitConfig
from lensval.numerics.quadrature import Floats

_FIRST = {"upsilon": 1.0, "kappa_s": 0.1, "r_s": 5.0, "gamma_in": 1.0, "ml_gradient": 0.0}


def fit_composite(
    frozen: Problem,
    problem: Problem,
    stages: Stages,
    states: list[State],
    rays: list[Floats],
    rest: Any,
) -> Fit:
    """`frozen` is the `problem` with nothing but its image, under the EPL's lens light and PSF.

    `rays` are the EPL's for each state. `rest` stands for the settings beyond the image's.
    """
    states = [state._replace(values=state.values | _FIRST) for state in states]
    for number, held in enumerate(_held_in_stages(problem), 1):
        current = problem if number == 3 else frozen
        if number == 1 or not stages.by_paper:
            states = [_matched(current, *pair, held) for pair in zip(states, rays, strict=True)]
        values, corrects = states[0].values, current.config.model.psf_correction
        given = {name: values[name] for name in held if name in current.prior.marginals}
        model = current.model(values, (), corrects, prior=current.prior.holding(given))
        states = stages.optimise(f"composite-{number}", model, states)
        rays = [current.rays(state.values) for state in states]

    values, inner = states[0].values, parameters.inner_light_names(problem.config.model)
    problem = problem.under(problem.config.holding({name: values[name] for name in inner}))
    imaging = problem.under(of_the_image(problem.config))
    problem.add_kinematics(values)
    if stages.by_paper:
        stages.store = stages.store.depending_on(rest)
        states = [_within(problem.prior, state) for state in states]
        model = problem.model(states[0].values, (), corrects)
        sampled = stages.sample("composite-posterior", model, states, problem.judged)
        return problem.fit_of_chain(model, sampled, states[0])
    return modes.fit(problem, imaging, stages, states[0])


def of_the_image(config: FitConfig) -> FitConfig:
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
