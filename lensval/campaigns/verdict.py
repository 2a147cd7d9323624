"""The rule that says whether one injected lens was recovered."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import stats

TARGETS = ("ml_gradient", "gamma_in", "H0")
MIN_CONTRACTION = 5.0
# Three pulls and three images, with the fits' own 0.01 % each: under 1 % false alarms together.
PULL_FALSE_ALARM, RESIDUAL_FALSE_ALARM = 0.003, 0.0002
MAX_PULL = float(stats.norm.isf(PULL_FALSE_ALARM / 2))


def score(posterior: Mapping[str, float], truth: float, prior_width: float) -> dict[str, float]:
    """A target's pull, the Monte Carlo error of that, and its contraction.

    The pull is (median - truth) over the 68 % half-width on the truth's side. The contraction is
    the prior's 68 % half-width over the posterior's.
    """
    median, lower, upper, ess = (posterior[key] for key in ("median", "lower", "upper", "ess"))
    pull = (median - truth) / (median - lower if truth < median else upper - median)
    # For a normal, ESS x variance is pi/2 for the median and 1.9 for a one-sided width.
    error = np.sqrt((np.pi / 2 + 1.9 * pull**2) / ess)
    return {
        **posterior,
        "truth": truth,
        "pull": pull,
        "pull_error": error,
        "contraction": 2 * prior_width / (upper - lower),
    }


def judge(cases: Mapping[str, Mapping[str, Any]]) -> list[dict[str, Any]]:
    """One row for each condition of the verdict: {test, value, rule, passed}."""
    rows = []

    def require(test: str, value: float, rule: str, passed: bool) -> None:
        rows.append({"test": test, "value": value, "rule": rule, "passed": bool(passed)})

    for name, case in cases.items():
        diagnostics, image = case["diagnostics"], case["image"]
        require(
            f"{name}: effective samples", diagnostics["ess"], "converged", diagnostics["converged"]
        )
        # The best fit's chi^2 is at most the truth's, which has one degree for each pixel.
        limit = stats.chi2.isf(RESIDUAL_FALSE_ALARM, image["pixels"]) / image["pixels"]
        value = image["chi_square"] / image["pixels"]
        require(f"{name}: chi^2 per pixel", value, f"<= {limit:.3f}", value <= limit)
        value, limit, passed = (case["points"][key] for key in ("chi_square", "limit", "passed"))
        require(f"{name}: chi^2 of positions, delays", value, f"<= {limit:.1f}", passed)
    if "anchored" in cases:
        for target in TARGETS:
            pull = cases["anchored"]["targets"][target]["pull"]
            require(
                f"anchored: pull of {target}", pull, f"within {MAX_PULL:.2f}", abs(pull) <= MAX_PULL
            )
        for target in TARGETS:
            best = max(case["targets"][target]["contraction"] for case in cases.values())
            require(
                f"best contraction of {target}",
                best,
                f">= {MIN_CONTRACTION:g}",
                best >= MIN_CONTRACTION,
            )
    return rows
