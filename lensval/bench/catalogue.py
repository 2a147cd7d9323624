"""The named workloads of `lensval bench` and of the micro-benchmarks."""

from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import partial
from itertools import product

import jax

from lensval.bench import parts
from lensval.bench.likelihoods import SOURCES, likelihood
from lensval.bench.workload import Workload
from lensval.io import InputError

QUICK = ("deflection/epl", "deflection/gnfw", "gradient/composite/pixels/64", "jeans")
_GPU_BATCHES = (16, 256)


def workloads() -> dict[str, Callable[[], Workload]]:
    found: dict[str, Callable[[], Workload]] = {
        f"deflection/{name}": partial(parts.deflection, name) for name in parts.PROFILES
    }
    for mass, source in product(("epl", "composite"), SOURCES):
        found[f"gradient/{mass}/{source}/150"] = partial(likelihood, mass, source)
    found["value/composite/sersic/150"] = partial(likelihood, source="sersic", gradient=False)
    found["value/composite/sersic/150/float32"] = partial(
        likelihood, source="sersic", gradient=False, precision="float32"
    )
    for pixels in (64, 450):
        found[f"gradient/composite/pixels/{pixels}"] = partial(likelihood, pixels=pixels)
    found["gradient/composite/pixels/150/float32"] = partial(likelihood, precision="float32")
    for batch in _GPU_BATCHES if jax.default_backend() == "gpu" else ():
        found[f"gradient/composite/pixels/150/batch-{batch}"] = partial(likelihood, batch=batch)
    rest = {"solver": parts.solver, "population": parts.population, "jeans": parts.jeans}
    return found | rest | {"transforms": parts.transforms}


def select(patterns: Iterable[str]) -> dict[str, Callable[[], Workload]]:
    """Those whose names match a glob, or start with a part such as "deflection"."""
    every = workloads()
    chosen: dict[str, Callable[[], Workload]] = {}
    for pattern in patterns:
        names = [
            n
            for n in every
            if fnmatchcase(n, pattern) or (pattern not in every and n.startswith(f"{pattern}/"))
        ]
        if not names:
            raise InputError(f"no workload matches {pattern!r}; the names are {', '.join(every)}")
        chosen |= {name: every[name] for name in names}
    return chosen
