from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from lensval.cli.common import Data, Force, Out, Seed, finish, progress_lines
from lensval.numerics.process import cache_compilations

FitFolder = Annotated[
    Path, typer.Argument(metavar="FIT", help="The --out folder of `lensval fit`.")
]


class Standard(StrEnum):
    lenstronomy = "lenstronomy"
    coolest = "coolest"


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
    data: Data = None,
    reuse: Annotated[
        Path | None,
        typer.Option(metavar="DIR", exists=True, help="An earlier fit, whose stages may serve."),
    ] = None,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Fit the image and delays of one lens."""
    from rich.console import Console
    from rich.table import Table

    from lensval.models.parameters import HEADLINE
    from lensval.models.runs import run_fit

    cache_compilations()
    results = run_fit(config, data, seed, out, force, progress_lines(), reuse)
    table = Table("Parameter", "Median", "68 % from", "to", "ESS", box=None, pad_edge=False)
    for name, row in results["parameters"].items():
        if name in HEADLINE:
            table.add_row(name, *(f"{row[key]:.4g}" for key in ("median", "lower", "upper", "ess")))
    Console(highlight=False).print(table)
    image = results["image"]
    typer.echo(
        f"chi^2 = {image['chi_square']:.0f} on {image['pixels']} pixels; {image['masked']} masked."
    )
    if not image["passed"]:
        typer.echo("THE MODEL DOES NOT FIT the image. Check the noise, the PSF and the residuals.")
    if cut := results["at_bounds"]:
        typer.echo(f"A bound of the prior cuts the posterior of {', '.join(cut)}.")
    if not (points := results["points"])["passed"]:
        typer.echo(
            f"THE MODEL DOES NOT FIT the positions, delays or kinematics: chi^2 = "
            f"{points['chi_square']:.0f} on {points['count']}. Check the labels, the delays' signs "
            "and model.astrometric_error."
        )
    if (rays := results.get("rays")) and not rays["passed"] and results["diagnostics"]["converged"]:
        typer.echo(
            f"THE MODEL DOES NOT FIT the arcs: the image prefers rays that no mass model gives, at "
            f"chi^2 = {rays['chi_square']:.0f} on {rays['count']}. The errors are too small."
        )
    if "epl" in results and not results["epl"]["diagnostics"]["converged"]:
        typer.echo("THE EPL STAGE HAS NOT CONVERGED.")
    typer.echo("Converged." if results["diagnostics"]["converged"] else "NOT CONVERGED.")
    finish(out)


def psf(
    start: Annotated[
        Path, typer.Argument(help="A starting kernel: STPSF's file, or any FITS image.")
    ],
    stars: Annotated[list[Path], typer.Argument(help="Cutouts with SCI and ERR extensions.")],
    pixel_scale: Annotated[float, typer.Option(min=1e-4, help="Of the stars' pixels, in arcsec.")],
    out: Out,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Fit a PSF and its variance to field stars."""
    from lensval.models.field_stars import run_star_fit

    cache_compilations()
    run_star_fit(start, stars, pixel_scale, seed, out, force)
    finish(out)


def colour(
    fit: FitFolder,
    config: Annotated[Path, typer.Argument(help="A TOML file with the second band's [data].")],
    out: Out,
    data: Data = None,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Fit a second band under a fit's mass, and give the lens's colour profile."""
    from lensval.models.colour import run_second_band

    cache_compilations()
    run_second_band(fit, config, data, seed, out, force, progress_lines())
    finish(out)


def tabulate(
    fits: Annotated[list[str], typer.Argument(help="Folders of fits, each as DIR or NAME=DIR.")],
    out: Out,
    force: Force = False,
) -> None:
    """Set fits of one lens side by side, with their BIC and evidence."""
    from lensval.models.side_by_side import gather_fits

    pairs = [(fit, fit) if Path(fit).is_dir() else fit.partition("=")[::2] for fit in fits]
    gather_fits({name: Path(folder or name) for name, folder in pairs}, out, force)
    finish(out)


def convert(
    fit: FitFolder,
    to: Annotated[Standard, typer.Option()],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The JSON file to write.")],
    force: Force = False,
) -> None:
    """Write a fit's best model as lenstronomy's keywords, or in the COOLEST standard."""
    from lensval.io import InputError
    from lensval.io.results import write_json
    from lensval.models.coolest import to_coolest
    from lensval.models.exchange import to_lenstronomy
    from lensval.models.stored import read_stored_fit

    stored = read_stored_fit(fit)
    if out.exists() and not force:
        raise InputError(f"{out} exists. Choose another --out, or pass --force to replace it.")
    if not stored.summary["passed"]:
        typer.echo(f"The fit in {fit} FAILED, so this model is not to be trusted.")
    if to == Standard.coolest:
        record = to_coolest(stored)
        for part in record["meta"]["not_written"]:
            typer.echo(f"COOLEST has no profile for {part}, so the file is not the whole model.")
    else:
        record = to_lenstronomy(stored.config.model, stored.values, stored.config.images)
    write_json(out, record)
