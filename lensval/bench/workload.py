"""What is timed."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax


class WrongAnswer(Exception):
    pass


class Workload(NamedTuple):
    """`call` does `items` evaluations. `error` measures its result against a reference."""

    call: Callable[[], Any]
    error: Callable[[Any], float]
    tolerance: float
    items: int = 1

    def run(self) -> Any:
        return jax.block_until_ready(self.call())

    def checked_error(self) -> float:
        """This also compiles it. A fast wrong answer must not score."""
        error = float(self.error(jax.device_get(self.run())))
        if not error <= self.tolerance:
            raise WrongAnswer(f"the error is {error:.3g}, and may be {self.tolerance:g}")
        return error
