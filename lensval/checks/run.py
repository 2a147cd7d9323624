"""Run checks on a code, and keep a record of each."""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from difflib import get_close_matches
from fnmatch import fnmatchcase
from queue import Empty, SimpleQueue
from time import perf_counter
from typing import Any, Literal

import numpy as np

from lensval.checks import cases
from lensval.checks.cases import Case
from lensval.checks.check import CATALOGUE, Check
from lensval.checks.comparison import Comparison
from lensval.checks.trial import Trial, Unsupported
from lensval.io import InputError
from lensval.protocol import Code, CodeError, Parameters

Status = Literal["pass", "fail", "known", "error", "unsupported"]
THOROUGH = 20.0
# A check that has failed goes on for this many cases, to find how large the error gets.
CASES_AFTER_FAILURE = 8
# Where even the quickest case takes longer than this, a check gets this long for each case that it
# planned, and then stops. Compilation alone never counts, since it leaves the later cases quick.
SLOW_SECONDS = 0.2
FEWEST_CASES = 4
SHRINK_SECONDS = 3.0


@dataclass
class Record:
    """The outcome of one check on one profile.

    `error` is the worst over the `cases` that ran, and infinite if the code gave NaN. `cut_short`
    says that a slow code got fewer cases than planned. `reason` is that of a known failure.
    `notes` holds the figures of a check that reports a map.
    """

    name: str
    profile: str
    tolerance: float
    status: Status = "unsupported"
    error: float | None = None
    counterexample: str | None = None
    reason: str | None = None
    cases: int = 0
    cut_short: bool = False
    seconds: float = 0.0
    notes: list[dict[str, Any]] = field(default_factory=list)

    @property
    def label(self) -> str:
        return f"{self.name}[{self.profile}]"

    @property
    def failed(self) -> bool:
        return self.status in ("fail", "error")


def passed(records: Sequence[Record]) -> bool:
    """Nothing failed, and something was checked."""
    return not any(r.failed for r in records) and any(r.status != "unsupported" for r in records)


def matches(pattern: str, name: str, profile: str) -> bool:
    """A pattern is a check, a group of checks or a glob, with an optional "[profile]"."""
    names, _, profiles = pattern.removesuffix("]").partition("[")
    return fnmatchcase(profile, profiles or "*") and (
        fnmatchcase(name, names or "*") or name.startswith(f"{names}.")
    )


def select(patterns: Iterable[str] = (), with_peer: bool = False) -> list[tuple[Check, str]]:
    """The checks and profiles that match any pattern, or all of them."""
    everything = [(check, profile) for check in CATALOGUE.values() for profile in check.profiles]
    possible = [pair for pair in everything if with_peer or not pair[0].needs_peer]
    patterns = list(patterns) or ["*"]
    for pattern in patterns:
        if any(matches(pattern, check.name, profile) for check, profile in possible):
            continue
        if any(matches(pattern, check.name, profile) for check, profile in everything):
            raise InputError(f"{pattern!r} needs a second code to compare with: pass --against.")
        labels = [*CATALOGUE, *(f"{check.name}[{profile}]" for check, profile in everything)]
        nearest = get_close_matches(pattern, labels, n=1, cutoff=0)[0]
        raise InputError(f"No check matches {pattern!r}. The nearest is {nearest!r}; see --list.")
    return [(c, p) for c, p in possible if any(matches(pattern, c.name, p) for pattern in patterns)]


@dataclass(frozen=True)
class Runner:
    """`effort` multiplies the number of cases. `peer` is the second code of the cross-checks."""

    code: Code
    seed: int = 0
    precision: str = "float64"
    effort: float = 1.0
    peer: Code | None = None

    def run(self, check: Check, profile: str) -> Record:
        start = perf_counter()
        record = Record(check.name, profile, getattr(check.tolerance, self.precision))
        space = check.space_for(profile)
        planned = [
            *cases.draw(space, math.ceil(check.draws * self.effort), self.seed),
            *cases.sweep(space, math.ceil(check.sweep * self.effort), self.seed, check.corners),
        ]
        first_failure: tuple[Trial, Comparison] | None = None
        remaining, quickest = math.inf, math.inf
        for case in planned:
            trial, begun = self.trial(profile, case), perf_counter()
            slow = record.cases >= FEWEST_CASES and quickest > SLOW_SECONDS
            if slow and begun - start > SLOW_SECONDS * len(planned):
                record.cut_short = True
                break
            try:
                comparisons = list(check.measure(trial))
            except Unsupported:
                continue
            except CodeError as error:
                record.status = "error"
                record.counterexample = _reproducer(check, trial, str(error))
                break
            quickest = min(quickest, perf_counter() - begun)
            worst = max(comparisons, key=lambda comparison: comparison.error)
            record.status = "pass"
            record.cases += 1
            record.error = max(worst.error, record.error or 0.0)
            record.notes += [note for comparison in comparisons for note in comparison.notes]
            if first_failure is None and worst.error > record.tolerance:
                first_failure, remaining = (trial, worst), CASES_AFTER_FAILURE * self.effort
            if (remaining := remaining - 1) < 0:
                break
        if first_failure and record.status != "error":
            trial, worst = self._shrink(check, *first_failure)
            record.status, record.error = "fail", max(worst.error, record.error or 0.0)
            record.counterexample = _reproducer(check, trial, _finding(worst, record.tolerance))
        record.seconds = perf_counter() - start
        return record

    def trial(self, profile: str, case: Case) -> Trial:
        return Trial(self.code, profile, case, self.precision, self.peer)

    def _shrink(self, check: Check, trial: Trial, worst: Comparison) -> tuple[Trial, Comparison]:
        failures = {repr(trial.case): (trial, worst)}
        deadline = perf_counter() + SHRINK_SECONDS

        def fails(case: Case) -> bool:
            if perf_counter() > deadline:
                return False
            simpler = self.trial(trial.kind, case)
            try:
                found = max(check.measure(simpler), key=lambda comparison: comparison.error)
            except (Unsupported, CodeError):
                return False
            failures[repr(case)] = simpler, found
            return bool(found.error > getattr(check.tolerance, self.precision))

        simplest = cases.shrink(check.space_for(trial.kind), trial.case, fails)
        return failures.get(repr(simplest), (trial, worst))


def run_checks(
    code: Code,
    patterns: Iterable[str] = (),
    *,
    jobs: int = 1,
    on_record: Callable[[Record], None] = lambda record: None,
    **options: Any,
) -> list[Record]:
    """Run the checks that match `patterns`, with the `options` of `Runner`.

    With several `jobs` the code is called from that many threads, each with its own profiles.
    """
    runner = Runner(code, **options)
    selection = select(patterns, with_peer=runner.peer is not None)
    records: dict[tuple[str, str], Record] = {}
    waiting: SimpleQueue[str] = SimpleQueue()
    # The costly subjects come last in the catalogue, and should start first.
    for profile in reversed(dict.fromkeys(profile for _, profile in selection)):
        waiting.put(profile)

    def work() -> None:
        try:
            while True:
                profile = waiting.get_nowait()
                for check in [check for check, wanted in selection if wanted == profile]:
                    record = records[check.name, profile] = runner.run(check, profile)
                    on_record(record)
        except Empty:
            return

    with ThreadPoolExecutor(jobs) as pool:
        others = [pool.submit(work) for _ in range(jobs - 1)]
        try:
            work()
        except BaseException:
            selection.clear()  # so that the other threads end with the profile in hand
            raise
        for other in others:
            other.result()
    return [records[check.name, profile] for check, profile in selection]


def replay(code: Code, name: str, profile: str, case: Case, **options: Any) -> None:
    """Run one case of one check, and raise AssertionError if it fails."""
    runner, check = Runner(code, **options), CATALOGUE[name]
    tolerance = getattr(check.tolerance, runner.precision)
    for comparison in check.measure(runner.trial(profile, case)):
        if comparison.error > tolerance:
            raise AssertionError(_finding(comparison, tolerance))


def _finding(comparison: Comparison, tolerance: float) -> str:
    return f"{comparison}\nerror {comparison.error:.2g}, tolerance {tolerance:g}"


def _reproducer(check: Check, trial: Trial, finding: str) -> str:
    """Python that fails in the same way, under comments that say what was asked and found."""
    asked = [f"profile({kind!r}, {_keywords(values)})" for kind, values in trial.built]
    comments = [*list(dict.fromkeys(asked))[:5], *finding.splitlines()]
    code_import, code = _source(trial.code)
    imports, options = {code_import, "from lensval.checks import replay"}, ""
    if trial.precision != "float64":
        options += f", precision={trial.precision!r}"
    if check.needs_peer:
        peer_import, peer = _source(trial.peer)
        imports.add(peer_import)
        options += f", peer={peer}"
    call = f"replay({code}, {check.name!r}, {trial.kind!r}, {trial.case}{options})"
    return "\n".join([*(f"# {line}" for line in comments), *sorted(imports), call])


def _keywords(values: Parameters) -> str:
    return ", ".join(f"{name}={np.asarray(value).tolist()}" for name, value in values.items())


def _source(code: Any) -> tuple[str, str]:
    """An import and an expression that make the code again."""
    if "source" in getattr(code, "__dict__", {}):
        return "from lensval.adapters import load", code.source
    cls = type(code)
    return f"from {cls.__module__} import {cls.__name__}", f"{cls.__name__}()"
