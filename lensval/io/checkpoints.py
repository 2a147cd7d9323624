"""Named sets of arrays that let a long run resume."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from lensval.io.results import FORMAT, atomic, refuse_newer

Arrays = dict[str, Any]


@dataclass(frozen=True)
class Checkpoints:
    """Files in `folder`, or none if that is None, each marked with the `key` of its settings.

    One that is missing there is looked for in `earlier`. One made under other settings is ignored.
    """

    folder: Path | None
    earlier: Path | None = None
    key: str = ""

    def depending_on(self, settings: Any) -> Checkpoints:
        text = self.key + json.dumps(settings, sort_keys=True)
        return replace(self, key=sha256(text.encode()).hexdigest())

    def load(self, name: str) -> Arrays | None:
        for folder in filter(None, (self.folder, self.earlier)):
            try:
                with np.load(folder / f"{name}.npz", allow_pickle=False) as file:
                    arrays = dict(file)
            except OSError, BadZipFile, EOFError:
                continue
            refuse_newer(folder / f"{name}.npz", int(arrays.pop("format")))
            if arrays.pop("key") == self.key:
                if folder != self.folder:
                    self.save(name, arrays)
                return arrays
        return None

    def save(self, name: str, arrays: Mapping[str, Any]) -> None:
        if self.folder:
            with atomic(self.folder / f"{name}.npz") as partial:
                np.savez(partial, allow_pickle=False, format=FORMAT, key=self.key, **arrays)

    def cached(self, name: str, compute: Callable[[], Mapping[str, Any]]) -> Arrays:
        if (arrays := self.load(name)) is None:
            arrays = {key: np.asarray(array) for key, array in compute().items()}
            self.save(name, arrays)
        return arrays
