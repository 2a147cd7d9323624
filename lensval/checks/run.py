"""Run checks on a code, and keep a record of each."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from random import Random
from time import perf_counter
from typing import Any, Literal

from lensval.checks import cases
from lensval.checks.cases import Case
from lensval.checks.check import CATALOGUE, Check
from lensval.checks.finding import Finding, measure, reproducer
from lensval.checks.selection import select
from lensval.checks.trial import Trial, Unsupported
from lensval.protocol import Code, CodeError

Status = Literal["pass", "fail", "known", "error", "unsupported"]
# A check that has failed goes on for this many cases, to find how large the error gets.
CASES_AFTER_FAILURE = 8
# Where even the quickest case takes longer than this, a check gets this long for each case that it
# planned, and then stops. Compilation alone never counts, since it leaves the later cases quick.
SLOW_SECONDS = 0.2
FEWEST_CASES = 4
# The time for exploring a failure, and again for shrinking it.
SHRINK_SECONDS = 2.0
QUICK = ("sis", "shear", "sheet", "lens")


@dataclass
class Record:
    """The outcome of one check on one profile.

    `error` is the worst over the `cases` that ran, and infinite if the code gave NaN. `cut_short`
    says that a slow code got fewer cases than planned. `skipped` counts the cases that were
    unsupported, wholly or in part. `reason` is that of a known failure. `notes` holds the figures
    of a check that reports a map.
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
    skipped: int = 0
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


@dataclass(frozen=True)
class Runner:
    """`effort` multiplies the number of cases. `peer` is the second code of the cross-checks.

    `excused` gives the error up to which a check's failure on a profile is a known one. The search
    goes on past such errors, or they would hide larger ones.
    """

    code: Code
    seed: int = 0
    precision: str = "float64"
    effort: float = 1.0
    peer: Code | None = None
    excused: Callable[[str, str], float] = lambda name, profile: 0.0

    def run(self, check: Check, profile: str) -> Record:
        start = perf_counter()
        record = Record(check.name, profile, getattr(check.tolerance, self.precision))
        limit = max(record.tolerance, self.excused(check.name, profile))
        findings = list(self._search(check, record, limit))
        if findings and record.status != "error":
            worst = max(findings, key=lambda finding: finding.error)
            record.status, record.error, record.cases = "pass", worst.error, len(findings)
            record.notes = [note for finding in findings for note in finding.comparison.notes]
            if worst.error > record.tolerance:
                found = self._shrink(
                    check, worst, limit if worst.error > limit else record.tolerance
                )
                record.status, record.error = "fail", max(worst.error, found.error)
                record.counterexample = reproducer(check, found.trial, found.text(record.tolerance))
        record.seconds = perf_counter() - start
        return record

    def trial(self, profile: str, case: Case) -> Trial:
        return Trial(self.code, profile, case, self.precision, self.peer)

    def _search(self, check: Check, record: Record, limit: float) -> Iterator[Finding]:
        """Measure the planned cases. An error of the code, or its slowness, goes on the record."""
        space = check.space_for(record.profile)
        # A profile with few parameters needs few points, but every check keeps at least eight.
        sweep = max(check.sweep * min(1, len(space) / 7) ** 2, min(check.sweep, 8))
        planned = [
            *cases.sweep(space, math.ceil(sweep * self.effort), self.seed, check.corners),
            *cases.draw(space, math.ceil(check.draws * self.effort), self.seed),
        ]
        # A search that stops early must not have stayed in one corner.
        Random(self.seed).shuffle(planned)
        seconds: list[float] = []
        first_failure = len(planned)
        for case in planned:
            after_failure = seconds[first_failure:]
            if len(after_failure) > CASES_AFTER_FAILURE or sum(after_failure) > SHRINK_SECONDS:
                return
            slow = len(seconds) >= FEWEST_CASES and min(seconds) > SLOW_SECONDS
            if slow and sum(seconds) > SLOW_SECONDS * len(planned):
                record.cut_short = True
                return
            trial, start = self.trial(record.profile, case), perf_counter()
            try:
                finding = measure(check, trial)
            except Unsupported:
                record.skipped += 1
                continue
            except CodeError as error:
                by_peer = self.peer is not None and error.code is self.peer
                text = f"The peer failed: {error}" if by_peer else str(error)
                record.status, record.counterexample = "error", reproducer(check, trial, text)
                return
            record.skipped += trial.partial
            if finding.error > limit:
                first_failure = min(first_failure, len(seconds))
            seconds.append(perf_counter() - start)
            yield finding

    def _shrink(self, check: Check, worst: Finding, tolerance: float) -> Finding:
        failures, deadline = {repr(worst.trial.case): worst}, perf_counter() + SHRINK_SECONDS
        # A much smaller error in a simpler case is probably another fault.
        least = max(tolerance, min(worst.error, 1) / 30)

        def fails(case: Case) -> bool:
            if perf_counter() > deadline:
                return False
            with suppress(Unsupported, CodeError):
                failures[repr(case)] = measure(check, self.trial(worst.trial.kind, case))
                return failures[repr(case)].error > least
            return False

        simplest = cases.shrink(check.space_for(worst.trial.kind), worst.trial.case, fails)
        return failures.get(repr(simplest), worst)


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
    # The quick profiles go last, so that the threads finish together.
    for profile in sorted(dict.fromkeys(p for _, p in selection), key=lambda p: p in QUICK):
        waiting.put(profile)

    def work() -> None:
        with suppress(Empty):
            while True:
                profile = waiting.get_nowait()
                for check in (check for check, wanted in selection if wanted == profile):
                    record = records[check.name, profile] = runner.run(check, profile)
                    on_record(record)

    with ThreadPoolExecutor(jobs) as pool:
        others = [pool.submit(work) for _ in range(jobs - 1)]
        try:
            work()
        except BaseException:
            selection.clear()  # so that the other threads end with the check in hand
            raise
        for other in others:
            other.result()
    return [records[check.name, profile] for check, profile in selection]


def replay(code: Code, name: str, profile: str, case: Case, **options: Any) -> None:
    """Run one case of one check, and raise AssertionError if it fails."""
    runner, check = Runner(code, **options), CATALOGUE[name]
    finding = measure(check, runner.trial(profile, case))
    if finding.error > (tolerance := getattr(check.tolerance, runner.precision)):
        raise AssertionError(finding.text(tolerance))
