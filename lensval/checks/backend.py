"""The answer does not depend on how, when or where it is computed."""

from collections.abc import Iterator

import numpy as np

from lensval.checks import kinds, scenes, systems
from lensval.checks.check import Tolerance, check
from lensval.checks.comparison import Comparison
from lensval.checks.symmetries import TWICE
from lensval.checks.trial import QUANTITIES, Trial, ask, evaluate, numbers
from lensval.protocol import Array, Parameters

SAME = Tolerance(1e-12, 1e-5, "Threads may reorder a sum, which changes only its last digits.")
COMPILED = ("epl", "gaussian", "nfw", "gnfw")
BATCH = 4099


def sibling(trial: Trial) -> Parameters:
    """Another profile of the same kind, with every parameter a little different."""
    space = kinds.KINDS[trial.kind].space
    middle = {name: (trial.case[name] * 3 + axis.at(0.6)) / 4 for name, axis in space.items()}
    return kinds.parameters(trial.kind, middle)


@check("backend.repeat", kinds.EXACT, SAME, space=kinds.ONE_SHAPE, draws=1, sweep=3)
def repeat(trial: Trial) -> Iterator[Comparison]:
    """A profile gives the same answer again, after another of its kind has been made and used."""
    points, profile = trial.points(), trial.profile()
    first = {quantity: evaluate(profile, quantity, points) for quantity in QUANTITIES}
    other = trial.profile(sibling(trial))
    for quantity, before in first.items():
        evaluate(other, quantity, points)
        again = evaluate(profile, quantity, points)
        yield Comparison(f"{quantity} again", again, before, np.abs(before).max() or 1, points)


@check("backend.repeat_sum", ("image",), SAME, extra=scenes.RING, draws=1, sweep=1)
def repeat_sum(trial: Trial) -> Iterator[Comparison]:
    """Twenty evaluations of one image's likelihood agree."""
    scene, lens = scenes.ring(trial), trial.lens(systems.components(trial.case))
    data = scenes.observation(trial, scenes.true_ring(trial, scene))
    values = np.array([scenes.log_likelihood(lens, scene, *data) for _ in range(20)])
    yield Comparison("ln L again", values, values[0], np.abs(values[0]) + 1)


@check("backend.batch", kinds.EXACT, TWICE, space=kinds.ONE_SHAPE, draws=1, sweep=2)
def batch(trial: Trial) -> Iterator[Comparison]:
    """A deflection is the same among 64 points and among 4099, where a code may use a table."""
    points, profile = trial.points(), trial.profile()
    order = np.random.default_rng(0).integers(kinds.POINTS, size=BATCH)
    few, many = (evaluate(profile, "deflection", some) for some in (points, points[:, order]))
    strength = trial.strength(points)[order]
    yield trial.compare("in a batch", "deflection", many, few[:, order], points[:, order], strength)


def deflections(trial: Trial, how: str, both: list[Parameters], points: Array) -> Array:
    result = ask(trial.code, "deflections", trial.kind, both, *points, how)
    return numbers(result, (len(both), 2, kinds.POINTS), "deflections")


def against(trial: Trial, how: str, baseline: str | None = None) -> Iterator[Comparison]:
    points, both = trial.points(), [trial.parameters, sibling(trial)]
    got = deflections(trial, how, both, points)
    if baseline:
        expected = deflections(trial, baseline, both, points)
    else:
        expected = np.array([evaluate(trial.profile(each), "deflection", points) for each in both])
    for ours, plain in zip(got, expected, strict=True):
        yield Comparison(f"deflection with {how}", ours, plain, np.hypot(*plain), points)


@check("backend.jit", COMPILED, TWICE, space=kinds.FLATTENED, draws=2, sweep=4)
def jit(trial: Trial) -> Iterator[Comparison]:
    """Compiled with unknown parameters, a deflection equals that from a plain call."""
    return against(trial, "jit")


@check("backend.vmap", COMPILED, TWICE, space=kinds.FLATTENED, draws=2, sweep=4)
def vmap(trial: Trial) -> Iterator[Comparison]:
    """Vectorised over parameters, deflections equal those from a loop."""
    return against(trial, "vmap")


@check("backend.gpu", COMPILED, TWICE, space=kinds.FLATTENED, draws=2, sweep=4)
def gpu(trial: Trial) -> Iterator[Comparison]:
    """A deflection is the same on the GPU as on the CPU."""
    return against(trial, "gpu", baseline="cpu")
