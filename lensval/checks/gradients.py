"""A code's automatic derivatives in its parameters, against finite differences of the oracle."""

from collections.abc import Iterator

import numpy as np

from lensval.checks import kinds, oracle
from lensval.checks.cases import Choice, Range
from lensval.checks.check import Tolerance, check
from lensval.checks.comparison import Comparison
from lensval.checks.seams import AT_ORIGIN, SIZES
from lensval.checks.trial import FAINT, Trial, ask, numbers
from lensval.protocol import Array, CodeError

DERIVATIVE = Tolerance(
    1e-5,
    1e-2,
    "Relative to the larger of the derivative and the quantity over its parameter's natural unit. "
    "The differences, of fourth order and step 1e-3 of that unit, err by less than 1e-7.",
)
DIFFERENTIABLE = ("epl", "sis", "shear", "gaussian", "sersic", "stellarmge", "nfw", "gnfw")
MODES = ("forward", "reverse")
SITES = 4
STEP = 1e-3
NODES, WEIGHTS = np.array([-2, -1, 1, 2]), np.array([1, -8, 8, -1]) / 12
SCALE_FREE = {"e1", "e2", "gamma", "gamma_in", "n_sersic", "ml_gradient", "gamma1", "gamma2"}
SHAPES = {"q": Choice((0.8, 1.0, 0.55, 0.3))}
CENTRE = ("center_x", "center_y")


def compare(
    trial: Trial, mode: str, points: Array, probes: Array, skip: tuple[str, ...] = ()
) -> Iterator[Comparison]:
    """The code is asked at `points` and the oracle at `probes`, which differ only at the centre."""
    values = trial.parameters
    trial.built.append((trial.kind, values))
    jacobian = ask(trial.code, "jacobian", trial.kind, values, *points, mode)
    scalars = [name for name, value in values.items() if np.ndim(value) == 0 and name not in skip]
    varied = [name for name in scalars if isinstance(jacobian, dict) and name in jacobian]
    if not varied:
        raise CodeError(f"jacobian must return a dictionary with keys among {scalars}")
    trial.partial |= varied != scalars
    radius = np.maximum(trial.radius(points), kinds.RADII[0])
    size = np.maximum(trial.truth(trial.centre + radius * np.array([[0.6], [0.8]]))[-1], FAINT)

    def shifted(name: str, step: float) -> Array:
        fields = oracle.fields(trial.kind, values | {name: values[name] + step}, *probes)
        return np.vstack([fields.potential, fields.deflection])

    for name in varied:
        unit = 1.0 if name in SCALE_FREE else radius.min() if name in CENTRE else values[name]
        expected = sum(
            w * shifted(name, n * STEP * unit) for n, w in zip(NODES, WEIGHTS, strict=True)
        )
        both = np.array([numbers(jacobian[name], (3, SITES), "jacobian"), expected / (STEP * unit)])
        potential, deflection = both[:, :1] - both[:, :1, :1], both[:, 1:]
        for what, (got, wanted), scale in (
            (
                "potential difference",
                potential,
                np.maximum(size * radius**2, size[0] * radius[0] ** 2),
            ),
            ("deflection", deflection, size * radius),
        ):
            scale = np.maximum(scale / unit, np.linalg.norm(wanted, axis=0))
            yield Comparison(f"d({what}) / d {name} in {mode} mode", got, wanted, scale, points)


def in_mode(trial: Trial, mode: str) -> Iterator[Comparison]:
    """Derivatives in the ellipticity of a round profile are left to gradient.seams."""
    points = trial.points(SITES, (0.05, 10.0))
    return compare(trial, mode, points, points, ("e1", "e2") if trial.case.get("q") == 1 else ())


@check("gradient.forward", DIFFERENTIABLE, DERIVATIVE, space=SHAPES, draws=3)
def forward(trial: Trial) -> Iterator[Comparison]:
    """Forward-mode derivatives of the potential and deflection in every parameter."""
    return in_mode(trial, "forward")


@check("gradient.reverse", DIFFERENTIABLE, DERIVATIVE, space=SHAPES, draws=3)
def reverse(trial: Trial) -> Iterator[Comparison]:
    """Reverse-mode derivatives of the potential and deflection in every parameter."""
    return in_mode(trial, "reverse")


@check(
    "gradient.seams",
    ("epl", "gaussian", "sersic", "nfw", "gnfw"),
    DERIVATIVE,
    space=SIZES
    | AT_ORIGIN
    | {
        "sigma": Range(0.05, 5, 1, log=True, corner=False),
        "gamma": Choice((2.0, 2.3)),
        "gamma_in": Choice((1.0, 2.0)),
        "n_sersic": Choice((1.0, 4.0)),
        "q": Choice((1.0, 0.64)),
        "phi": Choice((0.0,)),
    },
    draws=0,
    sweep=2,
    corners=True,
)
def seams(trial: Trial) -> Iterator[Comparison]:
    """Both modes at e = 0, gamma = 2, gamma_in = 1, R = r_s and on the axes."""
    length, root = trial.case[str(kinds.KINDS[trial.kind].length)], np.sqrt(trial.case["q"])
    points = np.array([[0.3, length / root, 0, -1.1], [0.4, 0, length * root, 0]])
    for mode in MODES:
        yield from compare(trial, mode, points, points)


@check(
    "gradient.centre",
    ("epl", "gaussian"),
    DERIVATIVE,
    space={**AT_ORIGIN, **kinds.FLATTENED, "gamma": Range(1.2, 1.6, 1.5)},
    draws=2,
    sweep=2,
)
def centre(trial: Trial) -> Iterator[Comparison]:
    """A ray through the centre spoils no derivative that exists there, in either mode."""
    points = np.hstack([trial.points(SITES - 1, (0.1, 3.0)), trial.centre])
    for mode in MODES:
        yield from compare(trial, mode, points, points + 1e-30, skip=CENTRE)
