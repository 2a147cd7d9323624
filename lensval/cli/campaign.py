import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from lensval.cli.common import Force, Out, Seed, finish
from lensval.io import InputError
from lensval.numerics.process import cache_compilations

MAX_MOCKS = 100_000

ScenarioName = Annotated[str, typer.Argument(help="A TOML file or a built-in name.")]
Count = Annotated[int, typer.Option("-n", min=1, max=MAX_MOCKS, help="Mocks in all.")]
Truths = Annotated[Path, typer.Option(metavar="FILE", help="The truths, as JSON.")]
Workers = Annotated[
    int | None,
    typer.Option(min=1, max=1024, help="Local processes.", show_default="one for each core"),
]


def campaign(
    scenario: ScenarioName,
    out: Out,
    count: Count = 100,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler instead.")
    ] = None,
    force: Force = False,
) -> None:
    """Simulate, fit and score many mocks. Run it again to resume; raise -n to add more."""
    from lensval.campaigns.kinds import load_study
    from lensval.campaigns.run import run_campaign
    from lensval.campaigns.study import run_study
    from lensval.reporting import write_report

    if workers and scheduler is not None:
        raise InputError("give --workers or --scheduler, and not both")
    cache_compilations()
    base, variants = load_study(scenario)
    command = shlex.join(
        ["lensval", "campaign", Path(scenario).name, "-n", str(count), "--seed", str(seed)]
    )
    options = (
        count,
        seed,
        out,
        workers if scheduler is None else scheduler,
        force,
        f"{command} --out DIR",
    )
    if variants:
        for name, results in run_study(base.description, variants, *options)["variants"].items():
            typer.echo(f"\n{name}")
            _print_scores(results)
            write_report(out / name)
    else:
        _print_scores(run_campaign(base, *options))
    finish(out)


def export(
    scenario: ScenarioName,
    out: Out,
    truths: Truths,
    count: Count = 100,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Write a campaign's mocks for another fitter, with their truths held apart."""
    from lensval.campaigns.kinds import load_scenario
    from lensval.campaigns.lens import LensScenario
    from lensval.campaigns.outside import export_mocks

    cache_compilations()
    if not isinstance(settings := load_scenario(scenario), LensScenario):
        raise InputError(f"{scenario} makes populations; use `lensval population simulate`")
    export_mocks(settings, count, seed, out, truths, force)
    finish(out)


def score(
    draws: Annotated[Path, typer.Argument(help="A table of draws: CSV, ECSV or FITS.")],
    truths: Truths,
    out: Out,
    force: Force = False,
) -> None:
    """Score another fitter's posterior draws of exported mocks."""
    from lensval.campaigns.outside import score_draws

    _print_scores(score_draws(draws, truths, out, force))
    finish(out)


def _print_scores(summary: dict[str, Any]) -> None:
    typer.echo(f"{summary['completed']} mocks completed, {summary['failed']} failed.")
    for failure in summary["failures"][:10]:
        typer.echo(f"  mock {failure['index']}: {failure['problem']}")
    for name in summary["targets"] if summary["completed"] > 1 else ():
        bias, coverage = (summary["scores"][name][score] for score in ("bias", "coverage_68"))
        typer.echo(
            f"{name}: bias {bias['value']:+.3g} +- {bias['error']:.2g}; "
            f"68 % intervals cover {100 * coverage['value']:.0f} +- {100 * coverage['error']:.0f} %"
        )
    if gate := summary["gate"]:
        typer.echo(f"Calibration gate: {'passed' if gate['passed'] else 'FAILED'}")
    elif summary["calibrated"]:
        typer.echo("Calibration was not judged: too few mocks completed for the gate to fail.")
    if unscored := summary.get("unscored"):
        typer.echo(f"Not scored, for want of a column: {', '.join(unscored)}.")
