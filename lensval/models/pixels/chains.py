"""Chains on the pixel model, run in stored batches until they converge."""

from collections.abc import Callable, Collection, Sequence
from time import perf_counter
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np

from lensval.inference.diagnostics import MAX_DIVERGENT_FRACTION, diagnose
from lensval.inference.gibbs import Sites, States, Sweeps, with_steps_times
from lensval.io.checkpoints import Arrays, Checkpoints
from lensval.io.posterior import Posterior
from lensval.models.pixels.model import Latents, PixelModel, describe
from lensval.models.sampling import Progress
from lensval.models.settings import Sampler
from lensval.numerics.threads import stack_map

BATCH, _REVIEW = 20, 100  # sweeps
MAX_NUISANCE_R_HAT = 1.1
_MANY_DIVERGENCES, _SHORTER = 20, 0.7


class Kernel(Protocol):
    @property
    def warmup(self) -> int: ...
    def advance(self, states: States, sweeps: int) -> tuple[States, Sweeps]: ...


class Task(NamedTuple):
    """One stage's sampling. Convergence is judged on the `judged` parameters."""

    name: str
    judged: Collection[str]
    sampler: Sampler
    store: Checkpoints
    progress: Progress
    diagnose: Callable[[Posterior], dict[str, Any]] = diagnose

    def aiming_at(self, ess: float) -> Task:
        return self._replace(sampler=self.sampler.model_copy(update={"ess": ess}))


class Sampled(NamedTuple):
    """`maps` and `mean` are posterior means, and `last` is where each chain ended."""

    posterior: Posterior
    diagnostics: dict[str, Any]
    maps: Arrays
    mean: Latents
    last: list[Latents]
    kernel: Any
    states: list[States]


def run_chains(
    model: PixelModel,
    gibbs: Kernel,
    states: Sequence[States],
    to_latents: Callable[[Sites], Latents],
    task: Task,
    mends_step: bool = False,
) -> Sampled:
    """Advance from the last checkpoint, or from `states`, until converged or out of time.

    With `mends_step`, chains that diverge too often drop their draws and take shorter steps.
    """
    leaves, structure = jax.tree.flatten(list(states))
    fresh = {f"state/{i}": leaf for i, leaf in enumerate(leaves)}
    fresh |= {"sweeps": int(states[0][0].i), "seconds": 0.0}
    record: Arrays = task.store.load(task.name) or fresh

    def advance(state: States) -> tuple[States, Any]:
        state, sweeps = jax.device_get(gibbs.advance(state, BATCH))
        each = [to_latents({k: v[i] for k, v in sweeps.positions.items()}) for i in range(BATCH)]
        scalars, *rest = stack_map(lambda latents: (*describe(model, latents), latents), each)
        scalars |= {site: values for site, values in sweeps.positions.items() if values.ndim == 1}
        return state, (sweeps.diverging, sweeps.steps, scalars, *rest)

    def latest() -> list[States]:
        return jax.tree.unflatten(structure, [record[f"state/{i}"] for i in range(len(leaves))])

    while not _finished(record, task):
        start, chains = perf_counter(), latest()
        if mends_step and _diverges_often(record):
            task.progress("  too many divergences: starting again with shorter steps")
            chains = [with_steps_times(_SHORTER, chain) for chain in chains]
            record = _without_draws(record)
        if record["sweeps"] % _REVIEW == 0 and "draw/steps" in record:
            record = _without_drift(record, task)
        moved, (diverging, steps, scalars, maps, latents) = stack_map(advance, chains)
        split = [jax.tree.map(lambda leaf, i=i: leaf[i], moved) for i in range(len(chains))]
        record |= {f"state/{i}": leaf for i, leaf in enumerate(jax.tree.leaves(split))}
        record["sweeps"] = record["sweeps"] + BATCH
        record["seconds"] = record["seconds"] + perf_counter() - start
        # A run that ends within its warm-up keeps its last batch, to have something to show.
        if record["sweeps"] - BATCH <= gibbs.warmup:
            record = _without_draws(record)
        record["warm"] = record["sweeps"] - BATCH >= gibbs.warmup
        for name, new in (scalars | {"diverging": diverging, "steps": steps}).items():
            record[f"draw/{name}"] = np.hstack([record.get(f"draw/{name}", new[:, :0]), new])
        for name, new in (maps | latents._asdict() | {"count": np.ones_like(steps)}).items():
            record[f"sum/{name}"] = record.get(f"sum/{name}", 0) + new.sum(axis=(0, 1))
        record |= {f"last/{name}": new[:, -1] for name, new in latents._asdict().items()}
        task.store.save(task.name, record)
    posterior, diagnostics = _judge(record, task)
    sums = _group(record, "sum")
    means = {name: total / sums["count"] for name, total in sums.items() if name != "count"}
    mean = Latents(*(means.pop(name) for name in Latents._fields))
    last = list(map(Latents, *(record[f"last/{name}"] for name in Latents._fields), strict=True))
    return Sampled(posterior, diagnostics, means, mean, last, gibbs, latest())


def _group(record: Arrays, group: str) -> Arrays:
    return {k.partition("/")[2]: v for k, v in record.items() if k.startswith(f"{group}/")}


def _without_draws(record: Arrays) -> Arrays:
    return {k: v for k, v in record.items() if not k.startswith(("draw/", "sum/"))}


def _without_drift(record: Arrays, task: Task) -> Arrays:
    """The later half of the sweeps, if r-hat gains by it. A source can take 400 to settle."""
    half = int(record["sweeps"]) // 2
    draws = {f"draw/{name}": values[:, -half:] for name, values in _group(record, "draw").items()}
    later = _without_draws(record) | draws
    before, after = (_judge(each, task)[1]["nuisance_r_hat"] for each in (record, later))
    return later if before > max(after, MAX_NUISANCE_R_HAT) else record


def _diverges_often(record: Arrays) -> bool:
    diverging = record.get("draw/diverging", np.zeros(0))
    return bool(diverging.sum() > max(_MANY_DIVERGENCES, MAX_DIVERGENT_FRACTION * diverging.size))


def _finished(record: Arrays, task: Task) -> bool:
    if "warm" not in record:
        return False
    found = _judge(record, task)[1]
    done = found["converged"] and found["ess"] >= task.sampler.ess
    done |= record["seconds"] > 60 * task.sampler.minutes
    if done or record["sweeps"] % _REVIEW == 0:
        task.progress(
            f"  {record['sweeps']} sweeps of {found['steps']:.0f} steps: ESS {found['ess']:.0f}, "
            f"r-hat {found['r_hat']:.3f} ({found['nuisance_r_hat']:.3f} for the rest), "
            f"{found['divergences']} divergences"
        )
    return bool(done)


def _judge(record: Arrays, task: Task) -> tuple[Posterior, dict[str, Any]]:
    draws = _group(record, "draw")
    diverging, steps = draws.pop("diverging"), draws.pop("steps")
    draws = {
        name: values for name, values in draws.items() if np.ptp(values) or name in task.judged
    }
    found = task.diagnose(Posterior({n: draws[n] for n in task.judged}, diverging=diverging))
    rest = diagnose(Posterior({n: v for n, v in draws.items() if n not in task.judged}))
    averaged = 2 * record.get("sum/count", 0) >= steps.size  # The means begin anew at a cut.
    found["converged"] &= bool(record["warm"] and averaged and rest["r_hat"] <= MAX_NUISANCE_R_HAT)
    return Posterior(draws, diverging=diverging), found | {
        "nuisance_r_hat": rest["r_hat"],
        "nuisance_ess": rest["ess"],
        "warm": bool(record["warm"]),
        "steps": float(steps.mean()),
        "seconds": float(record["seconds"]),
    }
