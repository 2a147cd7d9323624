"""A study: campaigns that differ in one thing, and share their seeds.

They then share their lenses and their noise, and so differences between them are measured far
better than their biases are.
"""

import sys
from collections.abc import Mapping
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from lensval.campaigns.run import run_campaign
from lensval.campaigns.scenario import Scenario
from lensval.campaigns.store import Store
from lensval.io.results import claim_folder, read_summary, write_summary
from lensval.stats.scores import Score, mean

_SHOWN = (
    "passed",
    "completed",
    "failed",
    "failures",
    "targets",
    "scores",
    "notes",
    "gate",
    "calibrated",
)


def run_study(
    description: str,
    variants: Mapping[str, Scenario],
    count: int,
    seed: int,
    out: Path,
    workers: int | str | None = 1,
    force: bool = False,
    command: str | None = None,
) -> dict[str, Any]:
    """Run or resume each variant in a subfolder, and compare each with the first."""
    start, settings = perf_counter(), {"seed": seed, "variants": list(variants)}
    claim_folder(out, "study", settings, force)
    results, reference = {}, Store(out / next(iter(variants)))
    for name, scenario in variants.items():
        print(f"Variant {name}", file=sys.stderr)
        summary = run_campaign(scenario, count, seed, out / name, workers, force, command)
        shifts = {t: _shift(Store(out / name), reference, t, count) for t in scenario.targets}
        own = scenario.description if scenario.description != description else ""
        results[name] = {key: summary[key] for key in _SHOWN} | {
            "description": own,
            "shifts": shifts,
        }
    write_summary(
        out,
        "study",
        passed=all(result["passed"] for result in results.values()),
        seconds=perf_counter() - start,
        seed=seed,
        configuration=settings,
        description=description,
        command=command,
        completed=sum(result["completed"] for result in results.values()),
        failed=sum(result["failed"] for result in results.values()),
        variants=results,
    )
    return read_summary(out)


def _shift(store: Store, reference: Store, name: str, count: int) -> Score | None:
    """The mean change of median - truth, over the mocks that both completed."""
    steps = store.errors(name, count) - reference.errors(name, count)
    return (
        mean(steps[np.isfinite(steps)])
        if store.folder != reference.folder and np.isfinite(steps).any()
        else None
    )
