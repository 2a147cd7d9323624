"""From a campaign's records to its scores, its verdict and its table."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lensval.campaigns.store import Record
from lensval.stats.gate import gate
from lensval.stats.scores import Estimates, mean, scores, tdlmc_metrics

MAX_FAILED = 0.02  # of the mocks; failed fits are seldom a fair sample of them


def score(records: Sequence[Record], calibrated: bool) -> dict[str, Any]:
    """The results in a campaign's summary. Only a calibrated scenario has to pass the gate."""
    good = [record for record in records if record.problem is None]
    failed = [record for record in records if record.problem is not None]
    quantities = {name: _estimates(good, name) for name in (good[0].estimates if good else ())}
    ranks = {name: estimates.rank for name, estimates in quantities.items()}
    # With one or two mocks even the worst ranks would pass.
    can_fail = good and not gate({name: 0 * values for name, values in ranks.items()}).passed
    verdict = gate(ranks) if calibrated and can_fail else None
    return {
        "passed": len(failed) <= MAX_FAILED * len(records) and (not verdict or verdict.passed),
        "completed": len(good),
        "failed": len(failed),
        "max_failed": int(MAX_FAILED * len(records)),
        "failures": [record.model_dump(include={"index", "seed", "problem"}) for record in failed],
        "least_ess": min((record.ess for record in good if record.ess), default=None),
        "seconds_per_mock": np.median([record.seconds for record in records]),
        "calibrated": calibrated,
        "gate": verdict and verdict._asdict(),
        "scores": {name: scores(estimates) for name, estimates in quantities.items()},
        "notes": {
            name: mean(np.array([record.notes[name] for record in good if name in record.notes]))
            for name in dict.fromkeys(name for record in good for name in record.notes)
        },
        "tdlmc": tdlmc_metrics(quantities["H0"], len(records)) if "H0" in quantities else None,
    }


def table(records: Sequence[Record]) -> dict[str, list[Any]]:
    """A row for each mock, with columns such as H0_median. Failed fits keep their estimates."""
    names = dict.fromkeys(name for record in records for name in record.estimates)
    columns: dict[str, list[Any]] = {
        field: [getattr(record, field) for record in records]
        for field in ("index", "seed", "problem", "ess", "seconds")
    }
    for note in dict.fromkeys(name for record in records for name in record.notes):
        columns[note] = [record.notes.get(note) for record in records]
    for name in names:
        estimates = [record.estimates.get(name) for record in records]
        for field in Estimates._fields:
            columns[f"{name}_{field}"] = [each and getattr(each, field) for each in estimates]
    return columns


def _estimates(records: Sequence[Record], name: str) -> Estimates:
    rows = [[getattr(r.estimates[name], field) for field in Estimates._fields] for r in records]
    return Estimates(*np.array(rows, float).T)
