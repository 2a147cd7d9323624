"""What a check is, and the catalogue of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from inspect import cleandoc
from typing import Any

from lensval.checks.cases import Space
from lensval.checks.comparison import Comparison
from lensval.checks.kinds import KINDS, PATTERN
from lensval.checks.trial import Trial

Measure = Callable[[Trial], Iterator[Comparison]]


@dataclass(frozen=True)
class Tolerance:
    """The largest error that passes in each precision, and why."""

    float64: float
    float32: float
    reason: str


@dataclass(frozen=True)
class Check:
    """A measurement, made on `draws` cases from Hypothesis and `sweep` evenly spread ones.

    `profiles` are kinds, or one label for a check of a whole lens. `space` replaces ranges of the
    kind, and `extra` adds others. `corners` adds every corner of the space to the sweep.
    """

    name: str
    measure: Measure
    profiles: tuple[str, ...]
    tolerance: Tolerance
    draws: int = 6
    sweep: int = 8
    corners: bool = False
    space: Space = field(default_factory=dict)
    extra: Space = field(default_factory=dict)
    needs_peer: bool = False

    @property
    def description(self) -> str:
        return " ".join(cleandoc(self.measure.__doc__ or "").partition("\n\n")[0].split())

    def space_for(self, profile: str) -> Space:
        own = KINDS[profile].space if profile in KINDS else {}
        return {**{k: self.space.get(k, axis) for k, axis in own.items()}, **self.extra, **PATTERN}


CATALOGUE: dict[str, Check] = {}


def check(
    name: str, profiles: tuple[str, ...], tolerance: Tolerance, **options: Any
) -> Callable[[Measure], Measure]:
    """Add a function to the catalogue. The first paragraph of its docstring describes it."""

    def register(measure: Measure) -> Measure:
        CATALOGUE[name] = Check(name, measure, profiles, tolerance, **options)
        return measure

    return register
