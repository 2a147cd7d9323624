"""TOML files, checked against pydantic models."""

import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from lensval.io import InputError

_PACKAGE = Path(str(files("lensval")))
# A wheel carries the scenarios inside the package; a checkout has them beside it.
SCENARIOS = _PACKAGE / "mocks" if (_PACKAGE / "mocks").is_dir() else _PACKAGE.parent / "mocks"


class Table(BaseModel):
    """A table of a TOML file. An unknown key is an error."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        if isinstance(table, dict):
            refuse_unknown(table, list(cls.model_fields), "key")
        return table


def refuse_unknown(given: Any, known: list[str], what: str) -> None:
    """Raise ValueError for the first of `given` that is not `known`, naming the nearest that is."""
    for name in given:
        if name not in known:
            by_lower = {option.lower(): option for option in known}
            nearest = get_close_matches(name.lower(), by_lower, n=1, cutoff=0.5)
            mend = f"did you mean {by_lower[nearest[0]]!r}?" if nearest else f"use one of {known}"
            raise ValueError(f"unknown {what} {name!r}; {mend}")


def find_scenario(name: str | Path) -> Path:
    """The file `name`, or the built-in scenario so called."""
    for path in (Path(name), SCENARIOS / f"{name}.toml"):
        if path.is_file():
            return path
    built_in = ", ".join(sorted(path.stem for path in SCENARIOS.glob("*.toml")))
    raise InputError(f"{name} is neither a file nor a built-in scenario ({built_in})")


def read_toml(path: Path, _extended_by: tuple[Path, ...] = ()) -> dict[str, Any]:
    """The file's tables. `extends = "NAME"` lays them over those of a neighbour or built-in."""
    if path.resolve() in _extended_by:
        raise InputError(f"{path} extends itself; remove `extends` from one file of the loop")
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error
    if "extends" not in table:
        return table
    name = str(table.pop("extends"))
    base = find_scenario(path.parent / name if name.endswith(".toml") else name)
    return overlay(read_toml(base, (*_extended_by, path.resolve())), table)


def overlay(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Top-level tables merge key by key. Anything deeper, such as one prior, is replaced whole."""
    both = [
        key for key in changes if isinstance(base.get(key), dict) and isinstance(changes[key], dict)
    ]
    return base | changes | {key: base[key] | changes[key] for key in both}


def parse[Model: BaseModel](
    model: type[Model], table: Mapping[str, Any], source: str | Path
) -> Model:
    """Check `table` against `model`. An error names `source` and the first key at fault."""
    try:
        return model.model_validate(table)
    except ValidationError as error:
        first = error.errors()[0]
        where = ": ".join(filter(None, [str(source), ".".join(map(str, first["loc"]))]))
        raise InputError(f"{where}: {first['msg'].removeprefix('Value error, ')}") from error
