"""A campaign: run the mocks that its folder lacks, then score them all."""

import sys
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from datetime import timedelta
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

from lensval.campaigns.mock import run_mock
from lensval.campaigns.scenario import Scenario
from lensval.campaigns.scoring import score, table
from lensval.campaigns.store import Store
from lensval.campaigns.workers import run_locally
from lensval.io import InputError
from lensval.io.results import read_summary, write_summary
from lensval.io.tables import write_table


def run_campaign(
    scenario: Scenario,
    count: int,
    seed: int,
    out: Path,
    workers: int | None = 1,
    force: bool = False,
) -> dict[str, Any]:
    """Write mocks.csv and summary.json for mocks 0 to count - 1, and return the summary."""
    start, store = perf_counter(), Store(out)
    settings = {"seed": seed, "scenario": scenario.model_dump(mode="json")}
    try:
        store.claim(settings, force)
        missing = [index for index in range(count) if store.load(index) is None]
        job = partial(_run_and_save, scenario, seed, store)
        _show_progress(run_locally(job, missing, workers), count - len(missing), count)
        records = [record for index in range(count) if (record := store.load(index))]
        write_table(out / "mocks.csv", table(records))
        write_summary(
            out,
            "campaign",
            seconds=perf_counter() - start,
            seed=seed,
            configuration=settings,
            targets=scenario.targets,
            **score(records, scenario.calibrated),
        )
    except (OSError, BrokenExecutor) as error:
        raise InputError(
            f"the campaign in {out} stopped: {str(error).rstrip('.')}. Its finished mocks are "
            "kept: run the same command to go on."
        ) from error
    return read_summary(out)


def _run_and_save(scenario: Scenario, seed: int, store: Store, index: int) -> bool:
    """Whether the fit failed."""
    record = run_mock(scenario, seed, index)
    store.save(record)
    return record.problem is not None


def _show_progress(failures: Iterator[bool], done: int, count: int) -> None:
    """A line for every hundredth of the way, which suits a batch job's log as well as a screen."""
    start, failed = perf_counter(), 0
    if done:
        print(f"{done} of {count} mocks are already done.", file=sys.stderr)
    for new, failure in enumerate(failures, 1):
        failed += failure
        left = count - done - new
        if left % max(1, count // 100) == 0:
            remaining = timedelta(seconds=round((perf_counter() - start) / new * left))
            print(f"{done + new}/{count} mocks, {failed} failed, {remaining} left", file=sys.stderr)
