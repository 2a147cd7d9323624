from pathlib import Path
from typing import Annotated

import typer

from lensval.cli.common import Force, Out, Seed, finish, progress_lines
from lensval.numerics.backend import cache_compilations


def simulate(
    scenario: Annotated[str, typer.Argument(help="A TOML file, or a built-in name.")],
    out: Out,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Make one mock lens: FITS files, its truth, and a fit.toml."""
    from lensval.models.runs import run_simulate

    cache_compilations()
    run_simulate(scenario, seed, out, force)
    finish(out)


def fit(
    config: Annotated[Path, typer.Argument(help="A TOML file.")],
    out: Out,
    data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where CONFIG's files are, if not in its own folder."),
    ] = None,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Fit the image and delays of one lens."""
    from rich.console import Console
    from rich.table import Table

    from lensval.models.runs import run_fit
    from lensval.reporting.fit import LABELS

    cache_compilations()
    results = run_fit(config, data, seed, out, force, progress_lines())
    table = Table("Parameter", "Median", "68 % from", "to", "ESS", box=None, pad_edge=False)
    for name, row in results["parameters"].items():
        if name in LABELS:
            table.add_row(name, *(f"{row[key]:.4g}" for key in ("median", "lower", "upper", "ess")))
    Console(highlight=False).print(table)
    image = results["image"]
    typer.echo(f"chi^2 = {image['chi_square']:.0f} on {image['pixels']} pixels.")
    if (points := results["points"])["chi_square"] > points["limit"]:
        typer.echo(
            f"THE MODEL DOES NOT FIT the quasars' positions and delays: chi^2 = "
            f"{points['chi_square']:.0f} on {points['count']}. Check the labels, the delays' signs "
            "and model.astrometric_error."
        )
    typer.echo("Converged." if results["diagnostics"]["converged"] else "NOT CONVERGED.")
    finish(out)
