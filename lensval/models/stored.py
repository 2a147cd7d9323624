"""A finished fit, read back from its folder."""

from pathlib import Path
from typing import Any, NamedTuple

from lensval.io import InputError
from lensval.io.config import parse
from lensval.io.results import read_summary
from lensval.models.settings import FitConfig


class StoredFit(NamedTuple):
    config: FitConfig
    values: dict[str, float]  # the best fit
    summary: dict[str, Any]


def read_stored_fit(folder: Path) -> StoredFit:
    summary = read_summary(folder)
    if summary["kind"] != "fit":
        raise InputError(
            f"{folder} holds a {summary['kind']}; give the --out folder of `lensval fit`"
        )
    record = summary["provenance"]["configuration"]
    table = {key: value for key, value in record.items() if key in FitConfig.model_fields}
    return StoredFit(parse(FitConfig, table, folder), summary["best_fit"], summary)
