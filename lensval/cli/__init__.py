"""The command line: parse, call, print. Commands import their work only when they run."""

import os

import platformdirs
import typer

from lensval.cli import bench, campaign, check, lens, population, report, scorecard, validate
from lensval.io import InputError
from lensval.numerics.process import keep_calls_whole, keep_freed_memory

app = typer.Typer(
    help="Validation and benchmarks for time-delay lens modelling.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(validate.validate)
app.command()(lens.simulate)
app.command()(lens.fit)
app.command()(lens.psf)
app.command()(lens.colour)
app.command()(lens.tabulate)
app.command()(lens.convert)
app.command()(campaign.campaign)
app.command()(campaign.export)
app.command()(campaign.score)
app.add_typer(population.app, name="population")
app.command()(check.check)
app.command()(scorecard.scorecard)
app.command()(bench.bench)
app.command()(bench.compare)
app.command()(report.report)


def main() -> None:
    """Exit with 0 if all passed, 1 if a check or fit failed, and 2 on bad input."""
    # Hypothesis would otherwise leave a folder of its own wherever the command is run.
    os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", platformdirs.user_cache_dir("lensval"))
    keep_calls_whole()
    keep_freed_memory()
    try:
        app()
    except (InputError, OSError, MemoryError) as error:
        typer.echo(f"lensval: {str(error) or 'out of memory'}", err=True)
        raise SystemExit(2) from None
