"""A campaign: run the mocks that its folder lacks, then score them all."""

import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from datetime import timedelta
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

from lensval.campaigns.mock import run_mock
from lensval.campaigns.scenario import Scenario
from lensval.campaigns.scoring import score, table
from lensval.campaigns.store import Record, Store
from lensval.campaigns.workers import run_jobs
from lensval.io import InputError
from lensval.io.results import read_summary, write_summary
from lensval.io.tables import write_table


def run_campaign(
    scenario: Scenario,
    count: int,
    seed: int,
    out: Path,
    workers: int | str | None = 1,
    force: bool = False,
    command: str | None = None,
) -> dict[str, Any]:
    """Write mocks.csv and summary.json for mocks 0 to count - 1, and return the summary.

    `workers` is as in `run_jobs`. Only this process writes, so they need not share its disk.
    """
    start, store, settings = perf_counter(), Store(out), scenario.settings(seed)
    try:
        store.claim(settings, force)
        missing = [index for index in range(count) if store.load(index) is None]
        finished = run_jobs(partial(run_mock, scenario, seed), missing, workers)
        _show_progress((_save(store, record) for record in finished), count - len(missing), count)
        records = [record for index in range(count) if (record := store.load(index))]
        return write_scores(
            out, records, settings, scenario.targets, scenario.calibrated, start, command=command
        )
    except (OSError, MemoryError, BrokenExecutor) as error:
        raise InputError(
            f"the campaign in {out} stopped: {str(error).rstrip('.') or 'out of memory'}. Its "
            "finished mocks are kept: run the same command to go on."
        ) from error


def write_scores(
    out: Path,
    records: Sequence[Record],
    settings: dict[str, Any],
    targets: list[str],
    calibrated: bool,
    start: float,
    **facts: Any,
) -> dict[str, Any]:
    write_table(out / "mocks.csv", table(records))
    write_summary(
        out,
        "campaign",
        seconds=perf_counter() - start,
        seed=settings["seed"],
        configuration=settings,
        targets=targets,
        **facts,
        **score(records, calibrated),
    )
    return read_summary(out)


def _save(store: Store, record: Record) -> bool:
    """Whether the fit failed."""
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
