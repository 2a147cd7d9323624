"""One case of one check, and guarded access to the code under test."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from lensval.checks import kinds, oracle
from lensval.checks.cases import Case
from lensval.checks.comparison import Comparison
from lensval.protocol import Array, Code, CodeError, Components, Parameters, worker

# The number of arrays that each required method returns.
ARRAYS = {"potential": 1, "deflection": 2, "convergence": 1, "hessian": 3}
QUANTITIES = tuple(ARRAYS)
# A code may keep a constant in its potential, and so lose this many units in its last place.
ULPS = 16
LARGEST_CONSTANT = 1e5
# Below this mean convergence, as of a shear of zero, errors count as absolute.
FAINT = 1e-9
KAPPA_AND_SHEAR = np.array([[1, 0, 1], [1, 0, -1], [0, 2, 0]]) / 2


class Unsupported(Exception):
    """The code lacks what this case needs."""


def ask(target: Any, method: str, /, *args: Any, **kwargs: Any) -> Any:
    """Call the code under test, so that whatever it raises is told from a fault of ours."""
    try:
        result = worker.call(target, method, *args, **kwargs)
    except CodeError:
        raise
    except NotImplementedError as error:
        if method in ARRAYS:
            raise CodeError(f"{method} is required: {error}") from error
        raise Unsupported from error
    except (Exception, SystemExit) as error:
        raise CodeError(worker.explain(error)) from error
    if result is None and method not in ARRAYS:
        raise Unsupported
    return result


def numbers(result: Any, shape: tuple[int, ...], method: str) -> Array:
    """A result as a float64 array. Where all points share a value, one number may stand for it."""
    try:
        if len(shape) > 1 and len(result) == shape[0]:
            return np.array([numbers(part, shape[1:], method) for part in result])
        array = np.asarray(result)
        if array.dtype.kind in "fiu" and (array.shape == shape or len(shape) == 1 > array.ndim):
            return np.broadcast_to(array, shape).astype(float)
    except TypeError, ValueError:
        pass
    raise CodeError(f"{method} must return real numbers of shape {shape}, not {result!r:.80}")


def evaluate(profile: Any, quantity: str, points: Array) -> Array:
    """One of the four required methods at `points` = (x, y)."""
    count = points.shape[1]
    shape = (count,) if ARRAYS[quantity] == 1 else (ARRAYS[quantity], count)
    return numbers(ask(profile, quantity, *points), shape, quantity)


@dataclass
class Trial:
    """`built` lists what has been asked of the code, for the counterexample.

    The case is `partial` if the code lacks some of what it needs.
    """

    code: Code
    kind: str
    case: Case
    precision: str = "float64"
    peer: Code | None = None
    partial: bool = False
    built: list[tuple[str, Parameters]] = field(default_factory=list)

    @cached_property
    def parameters(self) -> Parameters:
        return kinds.parameters(self.kind, self.case)

    @cached_property
    def centre(self) -> Array:
        return np.array([[self.case.get("center_x", 0.0)], [self.case.get("center_y", 0.0)]])

    def points(self, count: int = kinds.POINTS, radii: tuple[float, float] = kinds.RADII) -> Array:
        return self.centre + kinds.spiral(self.case["pattern"], count, radii)

    def radius(self, points: Array) -> Array:
        return np.hypot(*(points - self.centre))

    def profile(self, parameters: Parameters | None = None, kind: str | None = None) -> Any:
        """The code's profile: by default, that of this case."""
        kind, parameters = kind or self.kind, parameters or self.parameters
        self.built.append((kind, parameters))
        return ask(self.code, "profile", kind, **parameters)

    def lens(self, components: Components) -> Any:
        self.built.extend(components)
        return ask(self.code, "lens", components)

    def truth(self, points: Array) -> oracle.Fields:
        return oracle.fields(self.kind, self.parameters, *points)

    def strength(self, points: Array) -> Array:
        """The mean convergence |alpha| / r of the intended profile."""
        return np.maximum(self.truth(points).mean_convergence, FAINT)

    def rounding(self, magnitude: Array) -> Array:
        return (
            ULPS
            * float(np.finfo(self.precision).eps)
            * np.minimum(np.abs(magnitude), LARGEST_CONSTANT)
        )

    def compare(
        self, what: str, quantity: str, got: Array, expected: Array, points: Array, strength: Array
    ) -> Comparison:
        """One of the four quantities, relative to its scale at that radius.

        The scales are the mean convergence times r for the deflection and r^2 for the potential,
        whose differences are taken from the innermost point. The Hessian is compared
        as (kappa, gamma1, gamma2).
        """
        radius, strength = self.radius(points), np.maximum(strength, FAINT)
        if quantity == "potential":
            first = radius.argmin()
            return Comparison(
                f"{what}: potential above that at {tuple(points[:, first].tolist())},",
                got - got[first],
                expected - expected[first],
                strength * radius**2,
                points,
                self.rounding(np.maximum(np.abs(got), np.abs(expected))),
            )
        if quantity == "hessian":
            quantity = "(kappa, gamma1, gamma2) from the Hessian"
            got, expected = KAPPA_AND_SHEAR @ got, KAPPA_AND_SHEAR @ expected
        scale = strength * radius if quantity == "deflection" else strength
        return Comparison(f"{what}: {quantity}", got, expected, scale, points)

    def against(
        self, truth: oracle.Fields, what: str, points: Array, quantities: Iterable[str] = QUANTITIES
    ) -> Iterator[Comparison]:
        profile = self.profile()
        for quantity in quantities:
            got, expected = evaluate(profile, quantity, points), getattr(truth, quantity)
            yield self.compare(what, quantity, got, expected, points, truth.mean_convergence)

    def against_oracle(
        self, points: Array, quantities: Iterable[str] = QUANTITIES
    ) -> Iterator[Comparison]:
        return self.against(self.truth(points), "against quadrature", points, quantities)
