"""Running, storing and recording the stages of one fit, by either method."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any
from zlib import crc32

import jax
import numpy as np

from lensval.io.checkpoints import Arrays, Checkpoints
from lensval.models.pixels import fast, paper
from lensval.models.pixels.chains import Sampled, Task
from lensval.models.pixels.model import PixelModel, State, describe
from lensval.models.sampling import Progress
from lensval.models.settings import Sampler
from lensval.numerics.process import make_room


@dataclass
class Stages:
    """A stage has its own random stream, so a resumed fit ends as an unbroken one does.

    `rows` and `maps` collect what the report shows of each.
    """

    sampler: Sampler
    seed: int
    store: Checkpoints
    progress: Progress
    rows: list[dict[str, Any]] = field(default_factory=list)
    maps: Arrays = field(default_factory=dict)
    image: Any = None  # the last stage's model

    @property
    def by_paper(self) -> bool:
        return self.sampler.method == "paper"

    def rng(self, name: str) -> np.random.Generator:
        return np.random.default_rng([self.seed, crc32(name.encode())])

    def cached(self, name: str, compute: Callable[[np.random.Generator], Arrays]) -> Arrays:
        """The stage's arrays, with the `seconds` that they took."""

        def timed() -> Arrays:
            start = perf_counter()
            return compute(self.rng(name)) | {"seconds": perf_counter() - start}

        self.begin(name)
        return self.store.cached(name, timed)

    def optimise(
        self, name: str, model: PixelModel, states: list[State], adapt_spectrum: bool = False
    ) -> list[State]:
        """One state for each chain, the best first. SVI always adapts the source's spectrum."""

        def compute(rng: np.random.Generator) -> Arrays:
            starts = [model.latents(state) for state in states]
            if self.by_paper:
                found = paper.optimise(model, starts, name, self.sampler.paper_effort, rng)
            else:
                found = [fast.optimise(model, start, rng, adapt_spectrum) for start in starts]
            described = [jax.device_get(describe(model, latents)) for latents in found]
            order = np.argsort([-scalars["log_likelihood"] for scalars, _ in described])
            return pack([model.state(found[i], states[i]) for i in order]) | described[order[0]][1]

        arrays = self.cached(name, compute)
        self.record(name, model.lens, arrays)
        return unpack(arrays)

    def sample(
        self,
        name: str,
        model: PixelModel,
        states: list[State],
        judged: Collection[str],
    ) -> Sampled:
        task = self.task(name, judged)
        starts = list(map(model.latents, states))
        if self.by_paper:
            sampled = paper.sample(model, starts, task, self.rng(name))
        else:
            sampled = fast.sample(model, starts[0], task, self.rng(name))
        self.record(name, model.lens, sampled.maps | sampled.diagnostics)
        return sampled

    def task(self, name: str, judged: Collection[str]) -> Task:
        self.begin(name)
        return Task(name, judged, self.sampler, self.store, self.progress)

    def begin(self, name: str) -> None:
        make_room()
        self.progress(name)

    def record(self, name: str, lens: Any, arrays: Arrays) -> None:
        residuals = (np.asarray(lens.image) - arrays["model"]) * np.asarray(lens.inverse_sigma)
        self.image = arrays["model"]
        self.maps[f"residuals {name}"] = residuals
        self.maps[f"source {name}"] = arrays["source"]
        row = {
            "name": name,
            "chi_square": np.sum(residuals**2),
            "seconds": float(arrays["seconds"]),
        }
        self.rows.append(row)


def pack(states: list[State]) -> Arrays:
    names = list(states[0].values)
    return {
        "names": names,
        "values": [[state.values[name] for name in names] for state in states],
        "white": [state.white for state in states],
        "correction": [state.correction for state in states],
    }


def unpack(arrays: Arrays) -> list[State]:
    named = [
        dict(zip(arrays["names"].tolist(), row.tolist(), strict=True)) for row in arrays["values"]
    ]
    return list(map(State, named, arrays["white"], arrays["correction"], strict=True))
