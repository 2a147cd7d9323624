from typing import Annotated

import typer

from lensval.cli.common import Force, Out, Seed, finish

MAX_MOCKS = 100_000

Workers = Annotated[
    int | None,
    typer.Option(min=1, max=1024, help="Local processes.", show_default="one for each core"),
]


def campaign(
    scenario: Annotated[str, typer.Argument(help="A TOML file or a built-in name.")],
    out: Out,
    count: Annotated[int, typer.Option("-n", min=1, max=MAX_MOCKS, help="Mocks in all.")] = 100,
    seed: Seed = 0,
    workers: Workers = None,
    force: Force = False,
) -> None:
    """Simulate, fit and score many mocks. Run it again to resume; raise -n to add more."""
    from lensval.campaigns.kinds import load_scenario
    from lensval.campaigns.run import run_campaign
    from lensval.numerics.backend import cache_compilations

    settings = load_scenario(scenario)
    cache_compilations()
    summary = run_campaign(settings, count, seed, out, workers, force)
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
    finish(out)
