from pathlib import Path
from typing import Annotated

import typer


def report(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Rebuild report.html from the results stored in DIR."""
    from lensval.reporting import write_report

    typer.echo(f"Report: {write_report(folder)}")
