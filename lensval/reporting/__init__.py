"""Pages made from stored results. Nothing here fits anything."""

from importlib import import_module
from pathlib import Path

from lensval.io.results import read_summary, write_text
from lensval.reporting.page import render


def write_report(folder: Path) -> Path:
    """Build report.html from the results in `folder`.

    A summary of kind K is shown by templates/K.html, filled by `reporting.K.context`.
    """
    summary = read_summary(folder)
    kind = summary["kind"]
    context = import_module(f"lensval.reporting.{kind}").context(folder, summary)
    path = folder / "report.html"
    write_text(path, render(f"{kind}.html", summary=summary, **context))
    return path
