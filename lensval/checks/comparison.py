"""What a code gave against what it should have given, and the size of the difference."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lensval.protocol import Array


@dataclass(frozen=True)
class Comparison:
    """error = (|got - expected| - rounding) / scale, at the worst of the points.

    The last axis runs over the points, which are `at` = (x, y); an axis before it holds the
    components of a vector. `rounding` is what the floating-point format alone may cost. `notes`
    are figures for the record.
    """

    what: str
    got: ArrayLike
    expected: ArrayLike
    scale: ArrayLike = 1.0
    at: Array | None = None
    rounding: Array | float = 0.0
    notes: list[dict[str, Any]] = field(default_factory=list)

    def _pairs(self) -> tuple[Array, ...]:
        return np.broadcast_arrays(np.atleast_2d(self.got), np.atleast_2d(self.expected))

    def _errors(self) -> Array:
        got, expected = self._pairs()
        with np.errstate(all="ignore"):
            excess = np.maximum(np.linalg.norm(got - expected, axis=0) - self.rounding, 0)
            errors = np.where(excess == 0, 0, excess / self.scale)
        return np.where(np.isfinite(errors), errors, np.inf)

    @property
    def error(self) -> float:
        """Infinite where the code gave NaN or an infinity."""
        return float(self._errors().max(initial=0))

    def __str__(self) -> str:
        worst = self._errors().argmax()
        got, expected = (_show(values[:, worst]) for values in self._pairs())
        place = "" if self.at is None else f" at {tuple(self.at[:, worst].tolist())}"
        return f"{self.what}{place}: got {got}, expected {expected}"


def _show(values: Array) -> str:
    text = ", ".join(f"{value:.10g}" for value in values)
    return text if len(values) == 1 else f"({text})"
