"""Cases: drawing them, sweeping a space evenly, and shrinking one that fails.

A case is a flat dictionary of numbers, so that it can be printed and replayed.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import product
from random import Random

import hypothesis
import numpy as np
from hypothesis import strategies as st
from hypothesis.errors import NoSuchExample
from scipy.stats.qmc import Sobol

Case = dict[str, float]

# The share of a sweep that lies exactly on each end of a range, where faults gather.
EDGE = 0.06
SHRINK_CALLS = 40
SETTINGS = hypothesis.settings(
    database=None,
    deadline=None,
    derandomize=False,
    suppress_health_check=list(hypothesis.HealthCheck),
    verbosity=hypothesis.Verbosity.quiet,
)


@dataclass(frozen=True)
class Range:
    """An interval. `simplest` is where shrinking heads; `corner` puts both ends in every sweep."""

    low: float
    high: float
    simplest: float
    log: bool = False
    corner: bool = True
    decimals: int | None = None

    def at(self, share: float) -> float:
        if self.log:
            return self._tidy(self.low ** (1 - share) * self.high**share)
        return self._tidy(self.low * (1 - share) + self.high * share)

    def strategy(self) -> st.SearchStrategy[float]:
        return st.floats(self.low, self.high, allow_subnormal=False).map(self._tidy)

    def simpler(self, value: float) -> list[float]:
        rounded = [self._tidy(float(f"{value:.{digits}g}")) for digits in (1, 2, 4)]
        return [self.simplest, *rounded, value]

    def _tidy(self, value: float) -> float:
        value = value if self.decimals is None else round(value, self.decimals)
        return float(min(max(value, self.low), self.high))


@dataclass(frozen=True)
class Choice:
    """A few values, the simplest first."""

    values: tuple[float, ...]
    corner: bool = True

    def at(self, share: float) -> float:
        return self.values[min(int(share * len(self.values)), len(self.values) - 1)]

    def strategy(self) -> st.SearchStrategy[float]:
        return st.sampled_from(self.values)

    def simpler(self, value: float) -> list[float]:
        return [self.values[0], value]


def fixed(value: float) -> Choice:
    return Choice((value,))


Space = Mapping[str, Range | Choice]


def draw(space: Space, count: int, seed: int) -> list[Case]:
    """Cases from Hypothesis, which favours the simple and the extreme."""
    return _draw(tuple(space.items()), count, seed) if count else []


@cache
def _draw(axes: tuple[tuple[str, Range | Choice], ...], count: int, seed: int) -> list[Case]:
    cases = []

    @hypothesis.seed(seed)
    @hypothesis.settings(SETTINGS, max_examples=count, phases=[hypothesis.Phase.generate])
    @hypothesis.given(st.tuples(*(axis.strategy() for _, axis in axes)))
    def collect(values: tuple[float, ...]) -> None:
        cases.append(dict(zip(dict(axes), values, strict=True)))

    collect()
    return cases


def sweep(space: Space, count: int, seed: int, corners: bool) -> list[Case]:
    """`count` Sobol points, which leave no large hole as random draws do.

    With `corners`, every combination of the ends of the ranges and of the choices comes first.
    """
    ends = {
        name: axis.values if isinstance(axis, Choice) else (axis.low, axis.high)
        for name, axis in space.items()
        if axis.corner
    }
    pinned = [dict(zip(ends, values, strict=True)) for values in product(*ends.values())]
    pins: list[Case] = (pinned if corners else []) + [{}] * count
    shares = Sobol(len(space), rng=seed).random_base2(len(pins).bit_length())
    shares = np.clip((shares - EDGE) / (1 - 2 * EDGE), 0, 1)
    return [
        {name: axis.at(share) for (name, axis), share in zip(space.items(), row, strict=True)} | pin
        for row, pin in zip(shares.tolist(), pins, strict=False)
    ]


def shrink(space: Space, case: Case, fails: Callable[[Case], bool]) -> Case:
    """The simplest rounding of a failing `case` that Hypothesis finds to fail as well."""
    verdicts = {tuple(case[name] for name in space): True}

    def still_fails(values: tuple[float, ...]) -> bool:
        if values not in verdicts and len(verdicts) <= SHRINK_CALLS:
            verdicts[values] = fails(dict(zip(space, values, strict=True)))
        return verdicts.get(values, False)

    def rungs(ladder: list[float]) -> st.SearchStrategy[float]:
        # Nearly every draw is the original value, so the search starts from the known failure.
        return st.sampled_from(ladder + ladder[-1:] * 100)

    ladders = st.tuples(*(rungs(axis.simpler(case[name])) for name, axis in space.items()))
    with suppress(NoSuchExample):
        found = hypothesis.find(ladders, still_fails, settings=SETTINGS, random=Random(0))
        return dict(zip(space, found, strict=True))
    return case
