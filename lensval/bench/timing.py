"""Timing that holds on a shared machine."""

from collections.abc import Callable, Mapping
from time import perf_counter
from typing import Any

import numpy as np

_LEAST_CALLS, _TURN = 3, 0.03  # a turn lasts this many calls or seconds, whichever is longer


def seconds(call: Callable[[], Any]) -> float:
    start = perf_counter()
    call()
    return perf_counter() - start


def interleaved(timers: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, list[float]]:
    """For each timer, its quickest call in each round.

    They take turns, so a busy spell slows them all, and a later round finds the machine quiet.
    """

    def turn(timer: Callable[[], float]) -> float:
        times = [timer()]
        while sum(times) < _TURN or (len(times) < _LEAST_CALLS and sum(times) < 1):
            times.append(timer())
        return min(times)

    table = [{name: turn(timer) for name, timer in timers.items()} for _ in range(rounds)]
    return {name: [row[name] for row in table] for name in timers}


def typical(times: list[float]) -> float:
    """The lower quartile: noise only adds time, but the very least can be a fluke."""
    return float(np.quantile(times, 0.25))
