"""What asv's benchmarks share."""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax
from asv_runner.benchmarks.mark import SkipNotImplemented

from lensval.bench.workload import Workload
from lensval.numerics.process import cache_compilations, keep_calls_whole, keep_freed_memory


def use(device: str) -> None:
    """Choose the backend, which each of asv's processes does once."""
    keep_calls_whole()
    keep_freed_memory()
    if device == "cpu":
        jax.config.update("jax_platforms", "cpu")
    elif jax.default_backend() != device:
        raise SkipNotImplemented(f"JAX sees no {device}")


@cache
def checked(build: Callable[..., Workload], *arguments: Any) -> Workload:
    """asv calls `setup` before every sample, so this is cached. A wrong answer raises."""
    cache_compilations()
    workload = build(*arguments)
    workload.checked_error()
    return workload
