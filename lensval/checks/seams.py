"""Special places and values, where codes change branch and random draws never land."""

from collections import ChainMap
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lensval.checks import kinds, oracle
from lensval.checks.accuracy import ACCURATE
from lensval.checks.cases import Choice, Range, fixed
from lensval.checks.check import check
from lensval.checks.comparison import Comparison
from lensval.checks.trial import QUANTITIES, Trial, evaluate

AT_ORIGIN = {"center_x": fixed(0.0), "center_y": fixed(0.0)}
NEARBY = (0, 1e-12, -1e-12, 1e-8, -1e-8, 1e-5, -1e-5, 1e-3, -1e-3)
SINGLE = tuple(kind for kind in kinds.CENTRED if kind != "stellarmge")


def around(values: tuple[float, ...], low: float, high: float) -> Choice:
    return Choice(tuple(v + step for step in NEARBY for v in values if low <= v + step <= high))


def lightly(*names: str) -> dict[str, Range | Choice]:
    """These ranges of the first kinds that have them, with their ends left out of the corners."""
    axes = ChainMap(*(dict(kind.space) for kind in kinds.KINDS.values()))
    return {name: replace(axes[name], corner=False) for name in names}


SIZES = lightly("theta_E", "mass", "k_eff", "R_sersic", "upsilon", "ml_gradient", "kappa_s", "r_s")
SLOPES = lightly("gamma", "gamma_in", "n_sersic")


@check(
    "seam.round",
    kinds.ELLIPTICAL,
    ACCURATE,
    space=SIZES
    | SLOPES
    | {"q": Choice((1.0, *(1 - 0.9 * 10.0**-k for k in (*range(2, 11), 13, 15))))},
    corners=True,
)
def nearly_round(trial: Trial) -> Iterator[Comparison]:
    """Zero ellipticity, and ellipticities from 1e-15 to 1e-2."""
    return trial.against_oracle(trial.points())


@check(
    "seam.slope",
    ("epl", "sersic", "gnfw"),
    ACCURATE,
    space=SIZES
    | {
        "gamma": around((2.0, 1.5, 2.5), 1.2, 2.8),
        "gamma_in": around((1.0, 2.0, 1.5, 0.5), 0.2, 2),
        "n_sersic": around((1.0, 4.0, 2.0, 0.5), 0.5, 6),
    },
    corners=True,
)
def slope(trial: Trial) -> Iterator[Comparison]:
    """Slopes at and next to the whole and half numbers, where special functions degenerate."""
    return trial.against_oracle(trial.points())


@check(
    "seam.centre",
    SINGLE,
    ACCURATE,
    space=SIZES | {"gamma": Range(1.2, 2, 1.5), "q": Choice((1.0, 0.7, 0.4))},
    corners=True,
)
def centre(trial: Trial) -> Iterator[Comparison]:
    """The centre itself, for each quantity that has a finite limit there."""
    points = trial.points(radii=(0.1, 1.0))
    nearby = trial.truth(points)
    strength = nearby.mean_convergence[0]
    at_origin = trial.parameters | {"center_x": 0.0, "center_y": 0.0}
    approach = oracle.fields(trial.kind, at_origin, np.array([1e-20, 0]), np.array([0, 1e-30]))
    profile, with_centre = trial.profile(), np.hstack([points[:, :-1], trial.centre])
    for quantity, power in zip(QUANTITIES, (2, 1, 0, 0), strict=True):
        far, limit = np.hsplit(np.atleast_2d(getattr(approach, quantity)), 2)
        scale = max(strength * 0.1**power, np.abs(limit).max())
        if np.abs(far - limit).max() > 1e-9 * scale:
            continue
        got = np.atleast_2d(evaluate(profile, quantity, with_centre))
        constant = got[0, 0] - nearby.potential[0] if quantity == "potential" else np.zeros(())
        rounding = trial.rounding(constant)
        yield Comparison(quantity, got[:, -1:], limit + constant, scale, trial.centre, rounding)


@check(
    "seam.axes",
    kinds.EXACT,
    ACCURATE,
    space=SIZES | SLOPES | lightly("q") | {"phi": Choice((0, 90, 45, -45, -90, 30))},
    corners=True,
)
def axes(trial: Trial) -> Iterator[Comparison]:
    """Points exactly on the axes of the frame and of the ellipse, and on the diagonals."""
    radius = np.hypot(*kinds.spiral(trial.case["pattern"]))
    compass = [1, 1j, -1, -1j]
    major = np.exp(1j * np.radians(trial.case.get("phi", 0.0)))
    directions = np.outer([1, (1 + 1j) * np.sqrt(0.5), major], compass).ravel()
    offsets = radius * np.resize(directions, kinds.POINTS)
    return trial.against_oracle(trial.centre + np.array([offsets.real, offsets.imag]))


@check(
    "seam.scale_radius",
    SINGLE,
    ACCURATE,
    space=SIZES
    | AT_ORIGIN
    | {
        "sigma": Range(0.05, 5, 1, log=True),
        "r_s": Range(2, 20, 10),
        "q": Choice((1.0, 0.64, 0.8)),
        "phi": fixed(0.0),
    },
    corners=True,
)
def scale_radius(trial: Trial) -> Iterator[Comparison]:
    """R = r_s (or theta_E, sigma, R_sersic) and its floating-point neighbours."""
    length = trial.case[str(kinds.KINDS[trial.kind].length)]
    steps = np.outer([1, -1], [1e-14, 1e-11, 1e-8, 1e-6, 1e-4]).ravel()
    ulps = np.spacing(length) * np.array([0, 1, 2, -0.5, -1, -2])
    radii = np.append(length + ulps, length * (1 + steps))
    root = np.sqrt(trial.case.get("q", 1.0))
    # The elliptical radius on both axes and between them, and then the major-axis radius.
    directions = np.array([[1 / root, 0, 0.6 / root, -1], [0, root, 0.8 * root, 0]])
    return trial.against_oracle((directions[:, :, None] * radii).reshape(2, kinds.POINTS))


@check(
    "seam.grid",
    kinds.EXACT,
    ACCURATE,
    space=AT_ORIGIN
    | SIZES
    | {name: Choice((1.0, 2.0, 0.5), corner=False) for name in ("theta_E", "sigma", "R_sersic")}
    | {name: Choice((1.0, 2.0, 1.5), corner=False) for name in ("gamma_in", "n_sersic")}
    | {
        "gamma": Choice((2.0, 1.5, 2.5), corner=False),
        "r_s": Choice((2.0, 5.0, 10.0), corner=False),
        "q": Choice((1.0, 0.5)),
        "phi": Choice((0, 45, 90), corner=False),
    },
    extra={"spacing": Choice((1.0, 0.1, 0.2, 0.25, 0.4, 0.5, 2.0))},
    corners=True,
)
def grid(trial: Trial) -> Iterator[Comparison]:
    """Round-number grids about profiles with round-number parameters."""
    steps = np.mgrid[-3:5, -3:5].reshape(2, kinds.POINTS)
    steps[0, ~steps.any(axis=0)] = 5
    return trial.against_oracle(steps * trial.case["spacing"])
