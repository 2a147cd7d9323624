"""The kinds of scenario that a campaign can run, and studies, which are sets of them."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from lensval.campaigns.scenario import Scenario
from lensval.io import InputError
from lensval.io.config import find_scenario, overlay, parse, read_toml

# By name, so that a campaign imports only what it runs.
KINDS = {
    "lens": "lensval.campaigns.lens:LensScenario",
    "population": "lensval.campaigns.population:PopulationScenario",
}


def load_scenario(name: str | Path) -> Scenario:
    """Read a scenario file, or the built-in scenario of this name."""
    scenario, variants = load_study(name)
    if variants:
        raise InputError(f"{name} is a study of several variants; give a single scenario")
    return scenario


def load_study(name: str | Path) -> tuple[Scenario, dict[str, Scenario]]:
    """The scenario, and the one that each table under [variants] makes when laid over it."""
    table = read_toml(find_scenario(name))
    variants = table.pop("variants", {})
    if not isinstance(variants, dict) or not all(isinstance(v, dict) for v in variants.values()):
        raise InputError(f"{name}: variants must be tables, as in [variants.wrong-psf]")
    if unsafe := [key for key in variants if not key.replace("-", "").replace("_", "").isalnum()]:
        raise InputError(
            f"{name}: the variant {unsafe[0]!r} names a folder; use letters, digits and -"
        )
    return _parse(table, str(name)), {
        key: _parse(overlay(table, changes), f"{name}, variant {key}")
        for key, changes in variants.items()
    }


def _parse(table: dict[str, Any], source: str) -> Scenario:
    if (kind := str(table.get("kind", "lens"))) not in KINDS:
        choices = " or ".join(f'kind = "{kind}"' for kind in KINDS)
        raise InputError(f"{source}: a campaign needs a scenario with {choices}")
    return parse(resolve_name(KINDS[kind]), table, source)
