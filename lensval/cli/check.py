from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryFile
from time import perf_counter
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lensval.cli.common import Force, Seed, finish
from lensval.io import InputError

if TYPE_CHECKING:
    from lensval.checks import Record

COLOURS = {"pass": "green", "fail": "red", "error": "red", "known": "yellow", "unsupported": "dim"}
THOROUGH = 20.0


class Precision(StrEnum):
    float64 = "float64"
    float32 = "float32"


Only = Annotated[
    list[str] | None,
    typer.Option(
        metavar="PATTERN", help="A check, group or glob, as in 'seam.*\\[epl]'. Repeatable."
    ),
]
Jobs = Annotated[int, typer.Option(min=1, max=64, help="Processes of the code to run at once.")]


def check(
    code: Annotated[
        str, typer.Option(metavar="NAME", help="A built-in name, module:Class or file.py:Class.")
    ] = "reference",
    python: Annotated[
        str | None, typer.Option(metavar="PATH", help="The interpreter of the code's environment.")
    ] = None,
    only: Only = None,
    known: Annotated[Path | None, typer.Option(metavar="FILE", help="Known failures.")] = None,
    against: Annotated[
        str | None, typer.Option(metavar="NAME", help="Also cross-check against this code.")
    ] = None,
    precision: Annotated[
        Precision, typer.Option(help="Which tolerances apply.")
    ] = Precision.float64,
    thorough: Annotated[bool, typer.Option("--thorough", help="Twenty times the cases.")] = False,
    seed: Seed = 0,
    jobs: Jobs = 2,
    timeout: Annotated[
        float, typer.Option(min=0.1, max=86400, help="Seconds that one call of the code may take.")
    ] = 60,
    json: Annotated[Path | None, typer.Option(metavar="FILE", help="Write JSON.")] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write summary.json and report.html.")
    ] = None,
    force: Force = False,
    list_checks: Annotated[bool, typer.Option("--list", help="Only list the checks.")] = False,
) -> None:
    """Check a lens code, and print a small counterexample for each failure."""
    from lensval.checks.selection import select
    from lensval.io import results

    start, selection = perf_counter(), select(only or (), list_checks or against is not None)
    if list_checks:
        for each in {each.name: each for each, _ in selection}.values():
            tolerance = getattr(each.tolerance, precision)
            typer.echo(f"{each.name}[{', '.join(each.profiles)}]\n    {each.description}")
            typer.echo(f"    Tolerance {tolerance:g}. {each.tolerance.reason}")
        return
    configuration: dict[str, Any] = {
        "code": code,
        "only": only,
        "against": against,
        "thorough": thorough,
    }
    configuration |= {"precision": precision.value, "known": known and str(known)}
    for file in filter(None, (json, junit)):
        _refuse_unwritable(file)
    if out:
        results.claim_folder(out, "check", configuration, force)

    outcome = examine(
        code,
        python,
        only or (),
        known,
        against,
        precision.value,
        timeout,
        seed=seed,
        jobs=jobs,
        effort=THOROUGH if thorough else 1.0,
    )
    seconds = perf_counter() - start
    if json:
        stamp = {"format": results.FORMAT, "kind": "check", "seconds": seconds}
        provenance = {"provenance": results.provenance(seed, configuration)}
        results.write_json(json, stamp | outcome | provenance)
    if junit:
        from lensval.reporting.junit import junit as to_junit

        results.write_text(junit, to_junit(outcome["code"], outcome["checks"]))
    if out:
        results.write_summary(
            out, "check", seconds=seconds, seed=seed, configuration=configuration, **outcome
        )
        finish(out)
    raise typer.Exit(0 if outcome["passed"] else 1)


def examine(
    code: str,
    python: str | None,
    only: Sequence[str],
    known: Path | None,
    against: str | None = None,
    precision: str = "float64",
    timeout: float = 60,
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
        options |= {"peer": peer, "precision": precision}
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


def print_records(records: Sequence["Record"]) -> None:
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
        worst = "-" if status == "error" else f"{max(record.error or 0 for record in group):.1e}"
        profiles = " ".join(record.profile + "*" * record.cut_short for record in group)
        if len(group) > 3 and len(group) == sum(record.name == name for record in records):
            profiles = f"all {len(group)}" + "*" * any(record.cut_short for record in group)
        table.add_row(
            name, f"[{COLOURS[status]}]{status}", worst, f"{group[0].tolerance:g}", profiles
        )
    if rows:
        Console(highlight=False).print(table)
    if any(record.cut_short for record in records):
        typer.echo("* The code is slow here, so fewer cases ran than were planned.")


def _refuse_unwritable(file: Path) -> None:
    """Fail before the run, and not after it."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=file.parent).close()
    except OSError as error:
        raise InputError(f"{file}: cannot write there: {error.strerror}") from error
    if file.is_dir():
        raise InputError(f"{file} is a folder. Name a file.")
