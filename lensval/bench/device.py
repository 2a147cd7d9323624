"""Whether a GPU gives the CPU's answers."""

from itertools import product
from typing import Any

import equinox as eqx
import jax
import numpy as np

from lensval.bench.likelihoods import SOURCES, target
from lensval.io import InputError

TOLERANCE = 1e-9


def require_gpu() -> None:
    if jax.default_backend() != "gpu":
        raise InputError("this needs a GPU, and JAX sees none; install jax[cuda13]")


def check_gpu() -> dict[str, dict[str, Any]]:
    require_gpu()
    return compare_devices(jax.devices()[0], jax.devices("cpu")[0])


def compare_devices(
    first: Any, second: Any, pixels: int = 150, sources: Any = SOURCES
) -> dict[str, dict[str, Any]]:
    """Each likelihood and its gradient, relative to the largest entry."""
    rows = {}
    for mass, source in product(("epl", "composite"), sources):
        arrays, rest = eqx.partition(target(mass, source, pixels), eqx.is_array)
        on_each = (
            jax.tree.leaves(
                jax.device_get(_gradient(*eqx.combine(jax.device_put(arrays, device), rest)))
            )
            for device in (first, second)
        )
        error = np.max(
            [np.abs(a - b).max() / np.abs(b).max() for a, b in zip(*on_each, strict=True) if b.size]
        )
        rows[f"same-as-cpu/{mass}/{source}"] = {
            "error": float(error),
            "passed": bool(error <= TOLERANCE),
        }
    return rows


@eqx.filter_jit
def _gradient(function: Any, point: Any) -> Any:
    return jax.value_and_grad(function)(point)
