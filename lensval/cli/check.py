from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryFile
from time import perf_counter
from typing import Annotated, Any

import typer

from lensval.cli.common import Force, Seed, finish
from lensval.cli.examine import Jobs, Only, examine
from lensval.io import InputError

THOROUGH = 20.0


class Precision(StrEnum):
    float64 = "float64"
    float32 = "float32"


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
        float | None,
        typer.Option(min=0.1, max=86400, help="Seconds for one call.", show_default="a minute"),
    ] = None,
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
        "python": python,
        "only": only,
        "against": against,
        "thorough": thorough,
        "seed": seed,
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
        timeout,
        against,
        precision.value,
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


def _refuse_unwritable(file: Path) -> None:
    """Fail before the run, and not after it."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=file.parent).close()
    except OSError as error:
        raise InputError(f"{file}: cannot write there: {error.strerror}") from error
    if file.is_dir():
        raise InputError(f"{file} is a folder. Name a file.")
