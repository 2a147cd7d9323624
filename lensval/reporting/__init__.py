"""Pages made from stored results. Nothing here fits anything."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from lensval.io import InputError
from lensval.io.results import REPORT, read_summary, write_text
from lensval.reporting.page import render


def write_report(folder: Path) -> Path:
    """Build report.html from the results in `folder`.

    A summary of kind K is shown by templates/K.html, filled by `reporting.K.context`.
    """
    summary = read_summary(folder)
    kind = summary["kind"]
    if not (Path(__file__).parent / "templates" / f"{kind}.html").is_file() or not find_spec(
        f"{__name__}.{kind}"
    ):
        raise InputError(
            f"{folder} holds results of the kind {kind!r}, which has no page. Upgrade lensval."
        )
    try:
        context = import_module(f"lensval.reporting.{kind}").context(folder, summary)
    except FileNotFoundError as error:
        raise InputError(f"{folder} lacks a file that its page needs: {error}") from error
    path = folder / REPORT
    write_text(path, render(f"{kind}.html", summary=summary, **context))
    return path
