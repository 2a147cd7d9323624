"""`lensval bench`."""

import platform
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import jax

from lensval.bench import parts
from lensval.bench.catalogue import select
from lensval.bench.compare import YARDSTICK
from lensval.bench.timing import interleaved, seconds, typical
from lensval.bench.workload import Workload, WrongAnswer
from lensval.io.results import claim_folder, read_summary, write_summary
from lensval.numerics.threads import cores


def run_bench(
    patterns: Sequence[str],
    rounds: int,
    out: Path,
    force: bool,
    progress: Callable[[str], object],
    slow_down: float = 0.0,
    check_device: Callable[[], dict[str, Any]] | None = None,
) -> dict[str, Any]:
    """`slow_down` adds that fraction to every call but the yardstick's, to test a gate."""
    start, chosen = perf_counter(), select(patterns)
    settings = {"workloads": list(chosen), "rounds": rounds, "slow_down": slow_down}
    # No two runs are the same, and an earlier one may be the baseline of a comparison.
    settings["date"] = datetime.now(UTC).isoformat()
    device_checks = check_device() if check_device else {}
    claim_folder(out, "bench", settings, force)
    rows: dict[str, dict[str, Any]] = {}
    timers = {}
    for name, build in ({YARDSTICK: parts.yardstick} | chosen).items():
        progress(f"checking {name}")
        workload = build()
        rows[name] = {
            "first_call": seconds(workload.run),
            "tolerance": workload.tolerance,
            "items": workload.items,
        }
        try:
            rows[name]["error"] = workload.checked_error()
            timers[name] = partial(_time, workload, 0 if name == YARDSTICK else slow_down)
        except WrongAnswer as error:
            rows[name]["problem"] = str(error)
    progress("timing")
    for name, times in interleaved(timers, rounds).items():
        rows[name] |= {"seconds": typical(times), "rounds": times}
    write_summary(
        out,
        "bench",
        passed=len(timers) == len(rows) and all(row["passed"] for row in device_checks.values()),
        device_checks=device_checks,
        seconds=perf_counter() - start,
        seed=None,
        configuration=settings,
        machine=machine(),
        workloads=rows,
    )
    return read_summary(out)


def machine() -> dict[str, Any]:
    processor = platform.processor() or platform.machine()
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        processor = next(line for line in lines if line.startswith("model name")).partition(": ")[2]
    return {"processor": processor, "cores": cores(), "device": jax.devices()[0].device_kind}


def _time(workload: Workload, slow_down: float) -> float:
    start = perf_counter()
    workload.run()
    end = start + (perf_counter() - start) * (1 + slow_down)
    while perf_counter() < end:
        pass
    return perf_counter() - start
