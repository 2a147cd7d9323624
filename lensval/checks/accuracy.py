"""Absolute accuracy: the code against quadrature of the intended density."""

from collections.abc import Iterator

from lensval.checks.cases import Range
from lensval.checks.check import Tolerance, check
from lensval.checks.comparison import Comparison
from lensval.checks.kinds import CENTRED, EXACT
from lensval.checks.trial import QUANTITIES, Trial, Unsupported
from lensval.protocol import Array, CodeError, Crash

ACCURATE = Tolerance(
    1e-6,
    1e-3,
    "A hundredth of a 0.01 % fault, and a thousand times the oracle's own error. In float32, "
    'rounding a position of 2" moves a point at 0.01" from the centre by 1e-5 of its radius.',
)
# Three parameters, each in the last tenth of its range, meet in a corner; any two such tenths
# anywhere hold more than one point of this sweep.
WIDE = {"draws": 16, "sweep": 192, "corners": True}


@check("accuracy.deflection", EXACT, ACCURATE, **WIDE | {"sweep": 512})
def deflection(trial: Trial) -> Iterator[Comparison]:
    """The deflection, relative to its size at that point."""
    return trial.against_oracle(trial.points(), ["deflection"])


@check("accuracy.convergence", EXACT, ACCURATE, **WIDE)
def convergence(trial: Trial) -> Iterator[Comparison]:
    """The convergence, relative to the mean convergence |alpha| / r."""
    return trial.against_oracle(trial.points(), ["convergence"])


@check("accuracy.shear", EXACT, ACCURATE, **WIDE)
def shear(trial: Trial) -> Iterator[Comparison]:
    """The shear and the trace of the Hessian, relative to the mean convergence."""
    return trial.against_oracle(trial.points(), ["hessian"])


@check("accuracy.potential", EXACT, ACCURATE, **WIDE)
def potential(trial: Trial) -> Iterator[Comparison]:
    """Differences of the potential, relative to |alpha| r."""
    return trial.against_oracle(trial.points(), ["potential"])


def accurate_or_refused(trial: Trial, points: Array, *quantities: str) -> Iterator[Comparison]:
    try:
        yield from trial.against_oracle(points, quantities)
    except Crash:
        raise
    except CodeError as error:
        if not str(error).startswith("ValueError"):
            raise
        raise Unsupported from error


@check(
    "range.flattened",
    ("epl", "gaussian", "sersic", "nfw", "gnfw"),
    ACCURATE,
    space={"q": Range(0.1, 0.19, 0.1)},
    corners=True,
)
def flattened(trial: Trial) -> Iterator[Comparison]:
    """At axis ratios of 0.1 to 0.19, psi and alpha are still accurate or raise ValueError."""
    return accurate_or_refused(trial, trial.points(), "potential", "deflection")


@check("range.radii", CENTRED, ACCURATE)
def radii(trial: Trial) -> Iterator[Comparison]:
    """From 0.001" to 100" a profile is still accurate, or raises ValueError."""
    return accurate_or_refused(trial, trial.points(radii=(0.001, 100.0)), *QUANTITIES)
