"""The kinds of scenario that a campaign can run."""

from pathlib import Path
from pkgutil import resolve_name

from lensval.campaigns.scenario import Scenario
from lensval.io import InputError
from lensval.io.config import find_scenario, parse, read_toml

# By name, so that a campaign imports only what it runs.
KINDS = {"population": "lensval.campaigns.population:PopulationScenario"}


def load_scenario(name: str | Path) -> Scenario:
    """Read a scenario file, or the built-in scenario of this name."""
    table = read_toml(find_scenario(name))
    if (kind := str(table.get("kind"))) not in KINDS:
        choices = " or ".join(f'kind = "{kind}"' for kind in KINDS)
        raise InputError(f"{name}: a campaign needs a scenario with {choices}")
    return parse(resolve_name(KINDS[kind]), table, name)
