"""Known failures: a TOML file for one code, in which every entry has a reason."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field, PositiveFloat, StringConstraints

from lensval.checks.run import Record
from lensval.checks.selection import every_check, matches
from lensval.io.config import Table, parse, read_toml

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Failure(Table):
    """`checks` are patterns, as for selection. An error above `up_to` is a new failure."""

    checks: list[Text] = Field(min_length=1)
    reason: Text
    up_to: PositiveFloat | None = None

    def lists(self, name: str, profile: str) -> bool:
        return any(matches(pattern, name, profile) for pattern in self.checks)

    def excuses(self, record: Record) -> bool:
        listed = self.lists(record.name, record.profile)
        if self.up_to is None:
            return listed
        return listed and record.status == "fail" and (record.error or 0) <= self.up_to


class KnownFailures(Table):
    failure: list[Failure] = Field(default_factory=list)

    def excused(self, name: str, profile: str) -> float:
        """The largest `up_to` for this check, or zero."""
        return max((f.up_to or 0 for f in self.failure if f.lists(name, profile)), default=0)

    def excuse(self, record: Record) -> None:
        """Turn a failure into a known one, if an entry covers it."""
        for entry in self.failure:
            if record.failed and entry.excuses(record):
                record.status, record.reason = "known", entry.reason

    def stale(self, records: Sequence[Record]) -> list[str]:
        """The patterns that name no check, or whose checks all ran and none of which failed."""
        sound = {(r.name, r.profile) for r in records if r.status in ("pass", "unsupported")}
        return [
            pattern
            for entry in self.failure
            for pattern in entry.checks
            if {(c.name, p) for c, p in every_check() if matches(pattern, c.name, p)} <= sound
        ]


def read_known_failures(path: Path | None) -> KnownFailures:
    return parse(KnownFailures, read_toml(path), path) if path else KnownFailures()
