from pathlib import Path
from time import perf_counter
from typing import Annotated

import typer

from lensval.cli.common import Force, Out, Seed, finish
from lensval.cli.examine import Jobs, Only, examine
from lensval.io import InputError


def scorecard(
    codes: Annotated[
        list[str],
        typer.Argument(metavar="CODE[=PYTHON]...", help="Each as for `check --code --python`."),
    ],
    out: Out,
    known: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A folder of known failures, as CODE.toml for each code."),
    ] = None,
    only: Only = None,
    seed: Seed = 0,
    jobs: Jobs = 2,
    force: Force = False,
) -> None:
    """Check several codes, and set their results side by side."""
    from lensval.adapters import load
    from lensval.checks.known import read_known_failures
    from lensval.checks.selection import select
    from lensval.io.results import claim_folder, write_summary

    start = perf_counter()
    checks = {each.name: each for each, _ in select(only or ())}
    if known and not known.is_dir():
        raise InputError(f"{known} is not a folder of known failures.")
    files = {path.stem: path for path in known.glob("*.toml")} if known else {}
    entries = [(code, python or None) for code, _, python in (c.partition("=") for c in codes)]
    # A mistake in the last code should not wait for the checks of the others.
    for code, python in entries:
        read_known_failures(files.get(code))
        load(code, python).close()
    configuration = {"codes": codes, "known": known and str(known), "only": only, "seed": seed}
    claim_folder(out, "scorecard", configuration, force)
    outcomes = [
        examine(code, python, only or (), files.get(code), seed=seed, jobs=jobs)
        for code, python in entries
    ]
    write_summary(
        out,
        "scorecard",
        passed=all(outcome["passed"] for outcome in outcomes),
        seconds=perf_counter() - start,
        seed=seed,
        configuration=configuration,
        descriptions={name: each.description for name, each in checks.items()},
        codes=outcomes,
    )
    finish(out)
