from enum import StrEnum
from typing import Annotated, Any

import typer

from lensval.cli.common import Force, Out, Seed, finish, progress_lines
from lensval.numerics.process import cache_compilations


class Part(StrEnum):
    checks = "checks"
    prior = "prior"
    free = "free"
    anchored = "anchored"


class Fault(StrEnum):
    flipped_gradient = "flipped-gradient"
    long_delays = "long-delays"


def validate(
    out: Out,
    scenario: Annotated[
        str, typer.Option(metavar="NAME", help="A TOML file, or a built-in name.")
    ] = "wfi2033-small",
    seed: Seed = 0,
    only: Annotated[list[Part] | None, typer.Option(help="Run only this part. Repeatable.")] = None,
    plant: Annotated[
        Fault | None, typer.Option(help="Spoil the mock, to see the gate fail.")
    ] = None,
    force: Force = False,
) -> None:
    """The main job: run the checks, then inject one lens and recover it."""
    progress = progress_lines()
    from lensval.campaigns import validation
    from lensval.io.results import read_summary

    cache_compilations()
    parts = [part.value for part in Part if not only or part in only]
    validation.validate(scenario, seed, out, force, parts, plant and plant.value, progress)
    progress("writing the report")
    _print_verdict(read_summary(out))
    finish(out)


def _print_verdict(summary: dict[str, Any]) -> None:
    from rich.console import Console
    from rich.table import Table

    from lensval.checks import Record
    from lensval.cli.examine import print_records

    console = Console(highlight=False)
    print_records([Record(**record) for record in summary["checks"]])
    if summary["cases"]:
        targets = Table(
            "Case",
            "Target",
            "Truth",
            "Median",
            "68 % from",
            "to",
            "Pull",
            "Contraction",
            box=None,
            pad_edge=False,
        )
        for case, results in summary["cases"].items():
            for name, row in results["targets"].items():
                numbers = (
                    _number(row[key], ".4g") for key in ("truth", "median", "lower", "upper")
                )
                targets.add_row(
                    case,
                    name,
                    *numbers,
                    _number(row["pull"], "+.1f"),
                    _number(row["contraction"], ".1f"),
                )
        rules = Table("Condition", "Status", "Value", "Rule", box=None, pad_edge=False)
        for row in summary["verdict"]:
            status = "[green]pass" if row["passed"] else "[red]fail"
            rules.add_row(row["test"], status, _number(row["value"], ".4g"), row["rule"])
        console.print("", targets, "", rules, "")
    if summary["checks"] and not summary["crosscheck"]:
        typer.echo("The cross-check did not run, because lenstronomy is not installed.")
    if "anchored" not in summary["cases"]:
        typer.echo("The recovery was not judged, because the anchored case did not run.")
    console.print("Validation " + ("[green]passed." if summary["passed"] else "[red]failed."))


def _number(value: float | None, spec: str) -> str:
    return "not finite" if value is None else format(value, spec)
