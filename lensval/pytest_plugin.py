"""The checks as pytest tests, one for each check and profile.

    from lensval.pytest_plugin import conformance

    test_lensval = conformance("my_adapter:MyCode", known="known_failures.toml")

Nothing is registered with pytest, so installing lensval changes no one else's test run.
"""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from warnings import warn

import pytest

from lensval.adapters import load
from lensval.checks import Record
from lensval.checks.check import Check
from lensval.checks.known import read_known_failures
from lensval.checks.run import Runner
from lensval.checks.selection import select
from lensval.protocol import Code


def conformance(
    code: str | Code,
    *,
    only: Sequence[str] = (),
    known: str | Path | None = None,
    python: str | None = None,
    precision: str = "float64",
    seed: int = 0,
    effort: float = 1.0,
) -> Callable[..., None]:
    """A test function. A `code` that is named runs in its own process, and an object in this one.

    Unsupported checks are skipped, unless all are, and known failures are xfails. A stale entry
    gives a warning.
    """
    selection = select([only] if isinstance(only, str) else only)
    failures = read_known_failures(Path(known) if known else None)
    records: list[Record] = []
    reported: set[str] = set()

    @cache
    def runner(session: pytest.Session) -> Runner:
        loaded = code
        if isinstance(loaded, str):
            loaded = load(loaded, python, precision)
            session.addfinalizer(loaded.close)
        return Runner(loaded, seed, precision, effort, excused=failures.excused)

    @pytest.mark.parametrize(
        ("check", "profile"), selection, ids=[f"{check.name}-{p}" for check, p in selection]
    )
    def test(check: Check, profile: str, request: pytest.FixtureRequest) -> None:
        record = runner(request.session).run(check, profile)
        failures.excuse(record)
        records.append(record)
        for pattern in set(failures.stale(records)) - reported:
            reported.add(pattern)
            warn(f"Stale entry in {known}: nothing that matches {pattern!r} fails.", stacklevel=1)
        if record.failed:
            pytest.fail(f"{record.label}\n{record.counterexample}", pytrace=False)
        if record.status == "known":
            pytest.xfail(str(record.reason))
        if sum(each.status == "unsupported" for each in records) == len(selection):
            pytest.fail("Nothing could be checked: the code supports none of it.", pytrace=False)
        if record.status == "unsupported":
            pytest.skip("unsupported by this code")

    return test
