"""A campaign's folder: its settings, and one file for each finished mock."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError

from lensval.io import InputError
from lensval.io.results import FORMAT, claim_folder, fitting_versions, refuse_newer, write_json


class Estimate(BaseModel):
    """One quantity of one mock: a row of `stats.scores.Estimates`."""

    truth: float
    median: float
    lower: float
    upper: float
    rank: float
    contraction: float | None


class Record(BaseModel):
    """One mock. With a `problem` it counts as failed, and its estimates are not scored."""

    index: int
    seed: int
    seconds: float
    problem: str | None
    ess: float | None = None
    estimates: dict[str, Estimate] = {}
    notes: dict[str, float] = {}


class Store:
    def __init__(self, folder: Path):
        self.folder = folder

    def claim(self, settings: Mapping[str, Any], force: bool) -> None:
        """Start a campaign here, or go on with the one that has these settings and versions."""
        path = self.folder / "campaign.json"
        versioned = {"format": FORMAT, "versions": fitting_versions(), **settings}
        if path.exists() and not force:
            try:
                stored = dict(json.loads(path.read_bytes()))
            except (OSError, ValueError, TypeError) as error:
                raise InputError(f"{path} is not a campaign's settings: {error}") from error
            refuse_newer(path, stored.get("format", FORMAT))
            if differences := "; ".join(_differences(stored, versioned)):
                raise InputError(
                    f"{self.folder} holds a campaign with other settings: {differences}. "
                    "Choose another --out, or pass --force to discard its mocks."
                )
            return
        claim_folder(self.folder, "campaign", settings, force)
        stale = list(self.folder.glob("mocks/[0-9][0-9][0-9][0-9][0-9][0-9].json"))
        if stale and not force:
            raise InputError(f"{self.folder} holds mocks but no {path.name}. Choose another --out.")
        for mock in stale:
            mock.unlink()
        write_json(path, versioned)

    def save(self, record: Record) -> None:
        write_json(self._path(record.index), record.model_dump())

    def load(self, index: int) -> Record | None:
        """The stored mock, or None if it has still to be run: a power cut can leave it empty."""
        try:
            return Record.model_validate_json(self._path(index).read_bytes())
        except FileNotFoundError, ValidationError:
            return None

    def errors(self, name: str, count: int, relative: bool = False) -> np.ndarray:
        """Each mock's median - truth, or that over the truth. It is NaN for a failed one."""
        records = map(self.load, range(count))
        found = (r.estimates.get(name) if r and not r.problem else None for r in records)
        return np.array(
            [(e.median - e.truth) / (e.truth if relative else 1) if e else np.nan for e in found]
        )

    def _path(self, index: int) -> Path:
        return self.folder / "mocks" / f"{index:06d}.json"


def _differences(stored: Any, asked: Any, key: str = "") -> Iterator[str]:
    if isinstance(stored, Mapping) and isinstance(asked, Mapping):
        for name in {**stored, **asked}:
            yield from _differences(stored.get(name), asked.get(name), f"{key}.{name}".lstrip("."))
    elif stored != asked and not key.endswith("description"):
        yield f"{key} is {stored!r} there and {asked!r} here"
