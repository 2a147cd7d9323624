"""Options and endings that several commands share."""

from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Annotated

import typer

Out = Annotated[Path, typer.Option(metavar="DIR", help="Folder for the results.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Seed of the random numbers.")]
Data = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Where CONFIG's files are, if not in its own folder."),
]
Force = Annotated[bool, typer.Option("--force", help="Replace another run's results in --out.")]


def progress_lines() -> Callable[[str], None]:
    """Prints each step, with the time so far, to standard error."""
    start = perf_counter()
    return lambda step: typer.echo(f"[{perf_counter() - start:4.0f} s] {step}", err=True)


def finish(out: Path) -> None:
    """Write the page for the results in `out`, and exit with their verdict."""
    from lensval.io.results import read_summary
    from lensval.reporting import write_report

    typer.echo(f"Report: {write_report(out)}")
    raise typer.Exit(0 if read_summary(out)["passed"] else 1)
