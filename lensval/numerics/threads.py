"""Compiled calls that are too small for XLA to spread over the cores by itself."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np


def cores() -> int:
    """Those that this process may use: on a cluster, fewer than the machine has."""
    return os.process_cpu_count() or 1


def map_batches(function: Callable[[Any], Any], rows: Any, size: int) -> Any:
    """`function` of `size` rows at a time, so that it compiles once, with the results joined."""
    batches = np.resize(rows, (-(-len(rows) // size), size, *np.shape(rows)[1:]))
    return jax.tree.map(
        lambda parts: np.concatenate(parts)[: len(rows)], stack_map(function, batches)
    )


def stack_map(function: Callable[[Any], Any], items: Iterable[Any]) -> Any:
    """`function` of each item, on several threads, with the results stacked leaf by leaf."""

    def call(item: Any) -> Any:
        return jax.device_get(function(item))

    with ThreadPoolExecutor(min(cores(), 8)) as pool:
        results = list(pool.map(call, items))
    return jax.tree.map(lambda *leaves: np.stack(leaves), *results)
