from pathlib import Path
from typing import Annotated

import typer

from lensval.cli.common import Force, Out, finish, progress_lines
from lensval.numerics.process import cache_compilations

Run = Annotated[Path, typer.Argument(help="The --out folder of `lensval bench`.")]


def bench(
    out: Out = Path("bench"),
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Workloads, by name or glob. Repeatable."),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Four small workloads, for CI.")] = False,
    gpu: Annotated[
        bool, typer.Option("--gpu", help="Require a GPU, and run the device checks too.")
    ] = False,
    rounds: Annotated[int, typer.Option(min=3, max=1000, help="Turns of each workload.")] = 40,
    slow_down: Annotated[
        float, typer.Option(min=0, max=10, help="Plant this slow-down, to see a gate fail.")
    ] = 0.0,
    force: Force = False,
) -> None:
    """Check each workload against a reference, and then time it."""
    progress = progress_lines()
    from lensval.bench.catalogue import QUICK
    from lensval.bench.device import check_gpu
    from lensval.bench.run import run_bench

    cache_compilations()
    checks = check_gpu if gpu else None
    summary = run_bench(
        only or (QUICK if quick else ["*"]), rounds, out, force, progress, slow_down, checks
    )
    for name, row in summary["workloads"].items():
        found = row.get("problem") or f"{1e3 * row['seconds']:9.3f} ms, error {row['error']:.1e}"
        typer.echo(f"{name:42} {found}")
    for name, row in summary["device_checks"].items():
        typer.echo(f"{name:42} {'pass' if row['passed'] else 'FAIL'}, error {row['error']:.1e}")
    if summary["machine"]["device"] == "cpu":
        typer.echo("The GPU workloads were skipped, because JAX sees no GPU.")
    finish(out)


def compare(
    old: Run,
    new: Run,
    slower: Annotated[
        float, typer.Option(min=0, help="The fraction by which a workload may slow.")
    ] = 0.15,
) -> None:
    """Exit with 1 if NEW is slower or less accurate than OLD."""
    from lensval.bench import compare as comparison

    changes, differences = comparison.compare(old, new, slower)
    for name, ratio, problem in changes:
        factor, verdict = (f"x {ratio:.2f}", "ok") if ratio else ("", "not in both runs")
        typer.echo(f"{name:42} {factor:8} {(problem or verdict).upper()}")
    if differences:
        typer.echo(f"The set-ups differ ({'; '.join(differences)}), so these ratios are rough.")
    raise typer.Exit(int(any(change.problem for change in changes)))
