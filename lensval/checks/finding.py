"""The outcome of one case, and the few lines of Python that reproduce it."""

from typing import Any, NamedTuple

import numpy as np

from lensval.checks.check import Check
from lensval.checks.comparison import Comparison
from lensval.checks.trial import Trial, Unsupported
from lensval.protocol import Parameters


class Finding(NamedTuple):
    trial: Trial
    comparison: Comparison
    error: float

    def text(self, tolerance: float) -> str:
        return f"{self.comparison}\nerror {self.error:.2g}, tolerance {tolerance:g}"


def measure(check: Check, trial: Trial) -> Finding:
    """The worst of a case's comparisons. Those made before one that is unsupported still count."""
    findings = []
    try:
        with np.errstate(all="ignore"):  # NaN from the code is a finding, and needs no warning
            for comparison in check.measure(trial):
                findings.append(Finding(trial, comparison, comparison.error))
    except Unsupported:
        if not findings:
            raise
        trial.partial = True
    return max(findings, key=lambda finding: finding.error)


def reproducer(check: Check, trial: Trial, finding: str) -> str:
    """Python that fails in the same way, under comments that say what was asked and found."""
    asked = [f"profile({kind!r}, {_keywords(values)})" for kind, values in trial.built]
    comments = [*list(dict.fromkeys(asked))[:5], *finding.splitlines()]
    code_import, code = _source(trial.code)
    imports, options = {code_import, "from lensval.checks import replay"}, ""
    if trial.precision != "float64":
        options += f", precision={trial.precision!r}"
    if check.needs_peer:
        peer_import, peer = _source(trial.peer)
        imports.add(peer_import)
        options += f", peer={peer}"
    call = f"replay({code}, {check.name!r}, {trial.kind!r}, {trial.case}{options})"
    return "\n".join([*(f"# {line}" for line in comments), *sorted(imports), call])


def _keywords(values: Parameters) -> str:
    return ", ".join(f"{name}={np.asarray(value).tolist()}" for name, value in values.items())


def _source(code: Any) -> tuple[str, str]:
    """An import and an expression that make the code again."""
    if "source" in getattr(code, "__dict__", {}):
        return "from lensval.adapters import load", code.source
    cls = type(code)
    return f"from {cls.__module__} import {cls.__name__}", f"{cls.__name__}()"
