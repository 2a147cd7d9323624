from pathlib import Path
from typing import Annotated, Any

import typer

from lensval.cli.campaign import Workers
from lensval.cli.common import Force, Out, Seed, finish
from lensval.io import InputError
from lensval.numerics.process import cache_compilations

app = typer.Typer(help="H0 from a population of time-delay lenses.", no_args_is_help=True)

PriorFile = Annotated[
    Path | None,
    typer.Option(metavar="PATH", help="A Gaussian prior: a JSON file, or an earlier fit's folder."),
]
Range = tuple[float, float] | None


@app.command()
def simulate(
    out: Out,
    scenario: Annotated[
        str, typer.Argument(help="A TOML file or a built-in name, which the options override.")
    ] = "population-contracted",
    seed: Seed = 0,
    lenses: Annotated[int | None, typer.Option(help="How many lenses.")] = None,
    z_lens: Annotated[Range, typer.Option(metavar="LOW HIGH", help="Drawn uniformly.")] = None,
    z_source: Annotated[Range, typer.Option(metavar="LOW HIGH", help="Drawn uniformly.")] = None,
    delay_error_days: Annotated[
        float | None, typer.Option(help="A constant error on the delays, in place of 10 %.")
    ] = None,
    no_delays: Annotated[bool, typer.Option("--no-delays", help="Measure no delays.")] = False,
    force: Force = False,
) -> None:
    """Simulate a sample of doubles. With seed 0 and the defaults, it is Sonnenfeld's (2021).

    The scenario population-model draws the lenses from the fitted model itself.
    """
    from lensval.campaigns.population import PopulationScenario
    from lensval.io.config import find_scenario, parse, read_toml
    from lensval.population.runs import run_simulation

    options: dict[str, Any] = {"lenses": lenses, "z_lens": z_lens, "z_source": z_source}
    if no_delays and delay_error_days is not None:
        raise InputError("give either --no-delays or --delay-error-days")
    if no_delays or delay_error_days is not None:
        kind = "no delays" if no_delays else "constant"
        options |= {"delay_errors": kind, "dt_err_days": delay_error_days}
    table = read_toml(find_scenario(scenario))
    survey = parse(PopulationScenario, table, scenario).survey.model_dump()
    survey |= {key: value for key, value in options.items() if value is not None}
    cache_compilations()
    run_simulation(parse(PopulationScenario, table | {"survey": survey}, ""), seed, out, force)
    typer.echo(f"Catalogue: {out / 'catalogue.csv'}")
    finish(out)


@app.command()
def fit(
    catalogue: Annotated[Path, typer.Argument(help="A table of lenses: CSV, ECSV or FITS.")],
    out: Out,
    prior: PriorFile = None,
    h0_prior: Annotated[
        Range, typer.Option(metavar="MEAN SIGMA", help="A Gaussian prior on H0.")
    ] = None,
    ess: Annotated[
        int, typer.Option(min=400, max=5000, help="Effective draws of every parameter.")
    ] = 1000,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Infer H0 and the lenses' structure from a catalogue."""
    from lensval.population.runs import run_fit

    cache_compilations()
    summary = run_fit(catalogue, out, prior, h0_prior, ess=ess, seed=seed, force=force)
    typer.echo(f"{summary['lenses']} lenses, {summary['delays']} with delays.")
    for name, value in summary["parameters"].items():
        above, below = value["upper"] - value["median"], value["median"] - value["lower"]
        typer.echo(f"{name:20} {value['median']:8.3f} +{above:.3f} -{below:.3f}")
    for problem in summary["problems"]:
        typer.echo(f"FAILED: {problem}", err=True)
    finish(out)


@app.command()
def paper(out: Out, prior: PriorFile = None, force: Force = False) -> None:
    """Reproduce the figures and table of Sonnenfeld (2021). --prior adds its Paper I column."""
    from lensval.population.paper import run_paper

    cache_compilations()
    run_paper(out, prior, force)
    finish(out)


@app.command()
def bias(
    out: Out,
    seed: Seed = 0,
    scale: Annotated[
        float, typer.Option(min=0.01, max=100, help="Multiplies each campaign's number of mocks.")
    ] = 1.0,
    workers: Workers = None,
    force: Force = False,
) -> None:
    """Measure the bias in H0, trace its causes, and forecast larger samples."""
    from lensval.campaigns.population_bias import run_bias_study

    cache_compilations()
    run_bias_study(out, seed, scale, workers, force)
    finish(out)
