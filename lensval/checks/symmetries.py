"""Moving, turning, mirroring or resizing a profile does the same to its fields."""

from collections.abc import Iterator

import numpy as np

from lensval.checks import kinds, systems
from lensval.checks.cases import Range
from lensval.checks.check import Tolerance, check
from lensval.checks.comparison import Comparison
from lensval.checks.kinds import FLATTENED
from lensval.checks.oracle import lenses
from lensval.checks.trial import QUANTITIES, Trial, evaluate
from lensval.protocol import Array

TWICE = Tolerance(2e-6, 2e-3, "Two evaluations, each within the tolerance of accuracy.")


def moved(trial: Trial, what: str, matrix: Array, shift: complex = 0) -> Iterator[Comparison]:
    """Compare a profile with its image under x -> matrix x + shift, a similarity."""
    size = np.sqrt(abs(np.linalg.det(matrix)))
    turn, offset = matrix / size, np.array([shift.real, shift.imag])

    def turned(tensor: Array, turn: Array) -> Array:
        xx, xy, yy = tensor
        full = np.einsum("ij,jk...,lk->il...", turn, np.array([[xx, xy], [xy, yy]]), turn)
        return full[[0, 0, 1], [0, 1, 1]]

    values = dict(trial.parameters)
    for first, second in ("e1", "e2"), ("gamma1", "gamma2"):
        if first in values:
            tensor = np.array([values[first], values[second], -values[first]])
            values[first], values[second], _ = turned(tensor, turn)
    if "center_x" in values:
        centre = matrix @ np.array([values["center_x"], values["center_y"]])
        values["center_x"], values["center_y"] = centre[0] + offset[0], centre[1] + offset[1]
    if length := kinds.KINDS[trial.kind].length:
        values[length] = values[length] * size
    if "mass" in values:
        values["mass"] *= size**2
    if "upsilon" in values:
        values["upsilon"] *= size ** (2 - values["ml_gradient"])

    points = trial.points(radii=(0.02, 5.0))
    strength = trial.strength(points)
    original, image = trial.profile(), trial.profile(values)
    undo = {
        "potential": lambda psi: psi / size**2,
        "deflection": lambda alpha: turn.T @ alpha / size,
        "convergence": lambda kappa: kappa,
        "hessian": lambda hessian: turned(hessian, turn.T),
    }
    for quantity in QUANTITIES:
        got = undo[quantity](evaluate(image, quantity, matrix @ points + offset[:, None]))
        expected = evaluate(original, quantity, points)
        yield trial.compare(f"{what} and back", quantity, got, expected, points, strength)


@check(
    "symmetry.rotation", kinds.EXACT, TWICE, space=FLATTENED, extra={"turn": Range(-180, 180, 90)}
)
def rotation(trial: Trial) -> Iterator[Comparison]:
    """Turning the profile about the origin turns its fields."""
    angle = np.radians(trial.case["turn"])
    cos, sin = np.cos(angle), np.sin(angle)
    return moved(trial, "turned", np.array([[cos, -sin], [sin, cos]]))


@check(
    "symmetry.translation",
    kinds.CENTRED,
    TWICE,
    space=FLATTENED,
    extra={"shift_x": Range(-10, 10, 1), "shift_y": Range(-10, 10, 0)},
)
def translation(trial: Trial) -> Iterator[Comparison]:
    """Moving the centre moves the fields."""
    return moved(trial, "moved", np.eye(2), complex(trial.case["shift_x"], trial.case["shift_y"]))


@check("symmetry.reflection", kinds.EXACT, TWICE, space=FLATTENED)
def reflection(trial: Trial) -> Iterator[Comparison]:
    """Mirroring the profile in the x axis, or in the diagonal, mirrors its fields."""
    yield from moved(trial, "mirrored in y = 0", np.diag([1.0, -1.0]))
    yield from moved(trial, "mirrored in y = x", np.eye(2)[::-1])


@check(
    "symmetry.scaling",
    kinds.EXACT,
    TWICE,
    space={**FLATTENED, "r_s": Range(4, 10, 10)},
    extra={"size": Range(0.5, 2, 2, log=True)},
)
def scaling(trial: Trial) -> Iterator[Comparison]:
    """Multiplying every length by s multiplies alpha by s and psi by s^2."""
    return moved(trial, "enlarged", trial.case["size"] * np.eye(2))


@check("symmetry.superposition", ("lens",), TWICE, extra=systems.TYPICAL_LENS, draws=3, sweep=4)
def superposition(trial: Trial) -> Iterator[Comparison]:
    """A lens of two different EPLs, a shear and a sheet is the sum of its parts."""
    parts = systems.components(trial.case)
    satellite = {
        "theta_E": 0.3,
        "gamma": 1.8,
        "e1": 0.05,
        "e2": -0.1,
        "center_x": 2.5,
        "center_y": -3.0,
    }
    parts.append(("epl", satellite))
    points, lens = trial.points(radii=(0.1, 3.0)), trial.lens(parts)
    strength = lenses.lens(parts, points).mean_convergence
    for quantity in QUANTITIES:
        each = [evaluate(trial.profile(values, kind), quantity, points) for kind, values in parts]
        together = evaluate(lens, quantity, points)
        yield trial.compare(
            "against the sum", quantity, together, np.sum(each, 0), points, strength
        )
