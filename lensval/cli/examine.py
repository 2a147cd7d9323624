"""Running the checks on one code and printing the outcome, for the commands that do."""

from collections import Counter
from collections.abc import Sequence
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from lensval.checks import Record

COLOURS = {"pass": "green", "fail": "red", "error": "red", "known": "yellow", "unsupported": "dim"}
_LEGEND = {
    "*": "The code is slow here, so fewer cases ran than were planned.",
    "~": "Some cases were unsupported or refused, wholly or in part.",
}

Only = Annotated[
    list[str] | None,
    typer.Option(
        metavar="PATTERN", help="A check, group or glob, as in 'seam.*\\[epl]'. Repeatable."
    ),
]
Jobs = Annotated[int, typer.Option(min=1, max=64, help="Processes of the code to run at once.")]


def examine(
    code: str,
    python: str | None,
    only: Sequence[str],
    known: Path | None,
    timeout: float | None = None,
    against: str | None = None,
    precision: str = "float64",
    **options: Any,
) -> dict[str, Any]:
    """Load a code, check it while showing progress, print the outcome and return it."""
    from contextlib import nullcontext
    from dataclasses import asdict

    from rich.console import Console
    from rich.progress import Progress

    from lensval.adapters import load
    from lensval.checks import passed, run_checks
    from lensval.checks.known import read_known_failures
    from lensval.checks.selection import select

    failures, console = read_known_failures(known), Console(stderr=True)
    with (
        load(code, python, precision, timeout) as loaded,
        load(against, timeout=timeout) if against else nullcontext() as peer,
        Progress(console=console, transient=True, disable=not console.is_terminal) as progress,
    ):
        task = progress.add_task("Checking", total=len(select(only, against is not None)))
        options |= {"peer": peer, "precision": precision, "excused": failures.excused}
        records = run_checks(loaded, only, on_record=lambda _: progress.advance(task), **options)
    for record in records:
        failures.excuse(record)
    print_records(records)
    for pattern in (stale := failures.stale(records)):
        typer.echo(f"Stale entry in {known}: nothing that matches {pattern!r} fails. Remove it.")
    counts = Counter[str](record.status for record in records)
    tally = ", ".join(f"{counts[status]} {status}" for status in COLOURS if counts[status])
    verdict = "passed" if passed(records) else "failed"
    if counts["unsupported"] == len(records):
        verdict += ", since nothing could be checked"
    typer.echo(f"{f'{loaded.name} {loaded.version}'.strip()}: {verdict} ({tally})")
    identity = {"code": loaded.name, "version": loaded.version, "passed": passed(records)}
    return identity | {"checks": [asdict(record) for record in records], "stale": stale}


def print_records(records: Sequence[Record]) -> None:
    """The counterexamples of the failures, and then one row for each check and status."""
    from rich.console import Console
    from rich.table import Table

    for record in records:
        if record.failed:
            typer.echo(f"{record.status.upper()} {record.label}\n{record.counterexample}\n")
    rows: dict[tuple[str, str], list[Record]] = {}
    for record in records:
        if record.status != "unsupported":
            rows.setdefault((record.name, record.status), []).append(record)
    table = Table("Check", "Status", "Worst", "Tolerance", "Profiles", box=None, pad_edge=False)
    table.columns[0].no_wrap = True
    for (name, status), group in rows.items():
        # JSON stores an infinite error as null.
        error = max(inf if record.error is None else record.error for record in group)
        worst = "-" if status == "error" else f"{error:.1e}"
        profiles = " ".join(record.profile + _marks([record]) for record in group)
        if len(group) > 3 and len(group) == sum(record.name == name for record in records):
            profiles = f"all {len(group)}" + _marks(group)
        table.add_row(
            name, f"[{COLOURS[status]}]{status}", worst, f"{group[0].tolerance:g}", profiles
        )
    if rows:
        Console(highlight=False).print(table)
    for mark in _marks([record for group in rows.values() for record in group]):
        typer.echo(f"{mark} {_LEGEND[mark]}")


def _marks(records: Sequence[Record]) -> str:
    return "*" * any(r.cut_short for r in records) + "~" * any(r.skipped for r in records)
