"""`lensval compare`: whether a second run of the benchmarks is slower or less accurate."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lensval.io import InputError
from lensval.io.results import SUMMARY, read_summary

YARDSTICK = "yardstick"
# An error may grow this many times, and freely below this fraction of its tolerance.
_ERROR_GROWTH, _NEGLIGIBLE = 10, 0.01


class Change(NamedTuple):
    name: str
    ratio: float | None  # new time over old, each in units of its run's yardstick
    problem: str | None


def compare(old: Path, new: Path, slower: float) -> tuple[list[Change], list[str]]:
    """A change for each workload of either, and the ways in which the two set-ups differ."""
    before, after = _read(old), _read(new)
    old_rows, new_rows = before["workloads"], after["workloads"]
    if not old_rows.keys() & new_rows.keys() - {YARDSTICK}:
        raise InputError(f"{old} and {new} have no workload in common")
    changes = [
        _change(name, old_rows, new_rows, slower)
        for name in old_rows | new_rows
        if name != YARDSTICK
    ]
    changes += [
        Change(name, None, "wrong")
        for name, row in after["device_checks"].items()
        if not row["passed"]
    ]
    first, second = (run["machine"] | run["provenance"]["versions"] for run in (before, after))
    keys = *before["machine"], "jax"
    return changes, [
        f"{key}: {first[key]} then, {second[key]} now" for key in keys if first[key] != second[key]
    ]


def _read(path: Path) -> dict[str, Any]:
    summary = read_summary(path.parent if path.name == SUMMARY else path)
    if summary["kind"] != "bench":
        raise InputError(
            f"{path} holds a {summary['kind']}; give the --out folder of `lensval bench`"
        )
    return summary


def _change(name: str, before: dict[str, Any], after: dict[str, Any], slower: float) -> Change:
    old, new = before.get(name, {}), after.get(name, {})
    if "problem" in new:
        return Change(name, None, f"wrong: {new['problem']}")
    if "seconds" not in old or "seconds" not in new:
        return Change(name, None, None)
    # Round by round, since both were timed within the same second.
    then, now = (
        np.median(np.divide(run[name]["rounds"], run[YARDSTICK]["rounds"]))
        for run in (before, after)
    )
    ratio = float(now / then)
    if new["error"] > max(_ERROR_GROWTH * old["error"], _NEGLIGIBLE * new["tolerance"]):
        return Change(name, ratio, f"less accurate: {old['error']:.2g} became {new['error']:.2g}")
    return Change(name, ratio, "slower" if ratio > 1 + slower else None)
