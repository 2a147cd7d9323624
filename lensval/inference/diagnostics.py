"""Whether a posterior can be trusted, and its summary."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import softmax
from scipy.stats import chi2

from lensval.io.posterior import Floats, Posterior
from lensval.stats import CENTRAL_68

MIN_ESS = 400
MAX_R_HAT = 1.01
MAX_PARETO_K = 0.7
MIN_AGREEMENT = 1e-3
MAX_DIVERGENT_FRACTION = 0.005


def weights_ess(log_weights: Floats) -> float:
    """(sum w)^2 / sum w^2."""
    return float(1 / np.sum(softmax(log_weights) ** 2))


def pareto_k(log_weights: Floats) -> float:
    """The shape of the weights' upper tail (Vehtari et al. 2024). Above 0.7, averages mislead."""
    weights = softmax(log_weights).reshape(1, -1)
    return float(array_stats.pareto_khat(weights, r_eff=1, tail="right"))


def agreement(posterior: Posterior) -> float:
    """The p-value that independent runs of importance sampling share every quantity's mean.

    Each quantity gets a chi^2 test on the runs' Monte Carlo errors, with Bonferroni's correction.
    """
    assert posterior.log_weights is not None
    weights, values = (
        softmax(posterior.log_weights, axis=1),
        np.stack(list(posterior.draws.values())),
    )
    offsets = values - np.einsum("qrd,rd->q", values, weights)[:, None, None] / len(weights)
    means, variances = (np.sum((weights * offsets) ** power, axis=2) for power in (1, 2))
    common = np.average(means, axis=1, weights=1 / variances)[:, None]
    worst = np.sum((means - common) ** 2 / variances, axis=1).max()
    return (
        float(np.minimum(1, len(values) * chi2.sf(worst, len(weights) - 1)))
        if len(weights) > 1
        else 1.0
    )


def effective_size(posterior: Posterior, name: str) -> float:
    """The bulk ESS of a chain or that of the weights, combined with that of any draws beneath."""
    if posterior.log_weights is None:
        own = float(array_stats.ess(posterior.draws[name], method="bulk"))
    else:
        own = weights_ess(posterior.log_weights)
    return 1 / (1 / own + 1 / posterior.beneath["ess"]) if posterior.beneath else own


def diagnose(posterior: Posterior) -> dict[str, Any]:
    """The worst of each diagnostic over all quantities, and `converged`."""
    ess = float(np.min([effective_size(posterior, name) for name in posterior.draws]))
    if posterior.log_weights is not None:
        k, agreed = pareto_k(posterior.log_weights), agreement(posterior)
        converged = ess >= MIN_ESS and k < MAX_PARETO_K and agreed > MIN_AGREEMENT
        found = {"ess": ess, "pareto_k": k, "agreement": agreed}
        if chain := posterior.beneath:
            return {"converged": converged and chain["converged"]} | found | {"chain": chain}
        return {"converged": converged} | found
    stacked = np.stack(list(posterior.draws.values()))
    r_hat = float(np.max(array_stats.rhat(stacked)))
    tail_ess = float(np.min(array_stats.ess(stacked, method="tail", prob=(0.05, 0.95))))
    divergences = 0 if posterior.diverging is None else int(np.sum(posterior.diverging))
    converged = (
        ess >= MIN_ESS
        and tail_ess >= MIN_ESS
        and r_hat <= MAX_R_HAT
        and divergences <= MAX_DIVERGENT_FRACTION * stacked[0].size
    )
    worst = {"ess": ess, "tail_ess": tail_ess, "r_hat": r_hat, "divergences": divergences}
    if pool := posterior.beneath:
        return {"converged": converged and pool["converged"]} | worst | {"pool": pool}
    return {"converged": converged} | worst


def complaint(found: Mapping[str, Any]) -> str | None:
    """Why these diagnostics are not those of a converged fit, if they are not."""
    figures = {**found, **{f"chain {k}": v for k, v in found.get("chain", {}).items()}}
    numbers = (f"{k} {v:.4g}" for k, v in figures.items() if not isinstance(v, bool | dict))
    return None if found["converged"] else f"The fit did not converge ({', '.join(numbers)})"


def summarise(posterior: Posterior) -> dict[str, dict[str, float]]:
    """The `parameters` of a summary: median, central 68 % bounds and effective sample size."""
    summary = {}
    for name in posterior.draws:
        lower, median, upper = map(float, posterior.quantile(name, CENTRAL_68))
        ess = effective_size(posterior, name)
        summary[name] = {"median": median, "lower": lower, "upper": upper, "ess": ess}
    return summary
