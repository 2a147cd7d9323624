"""The gNFW as a sum of Gaussians, against the exact profile.

The sum obeys every identity by construction, and its convergence can be good while its deflection
lacks the mass of the cusp. So all three quantities are compared.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from lensval.checks.cases import Choice, fixed
from lensval.checks.check import Tolerance, check
from lensval.checks.comparison import Comparison
from lensval.checks.trial import Trial, ask, evaluate

APPROXIMATE = Tolerance(
    1e-3, 2e-3, "An error of 0.1 % in the Fermat potential is one of 0.1 % in H0."
)
WHERE_IMAGES_FORM = (0.3, 3.0)
# (count, smallest, largest), with widths in units of r_s. The first is that of Li et al. 2026.
EXPANSIONS = ((20, 1 / 200, 20.0), (20, 1e-6, 100.0), (40, 1e-6, 100.0))


def errors(trial: Trial, profile: Any) -> Iterator[tuple[str, Comparison]]:
    points = trial.points(radii=WHERE_IMAGES_FORM)
    truth = trial.truth(points)
    for quantity in "deflection", "potential", "convergence":
        got, expected = evaluate(profile, quantity, points), getattr(truth, quantity)
        what = "against the exact gNFW"
        yield quantity, trial.compare(what, quantity, got, expected, points, truth.mean_convergence)


@check("expansion.accuracy", ("gnfwmge",), APPROXIMATE, sweep=32, corners=True)
def accuracy(trial: Trial) -> Iterator[Comparison]:
    """The code's own Gaussian expansion of the gNFW, from 0.3" to 3"."""
    return (comparison for _, comparison in errors(trial, trial.profile()))


@check(
    "expansion.map",
    ("gnfwmge",),
    APPROXIMATE,
    space={name: fixed(0.0) for name in ("phi", "center_x", "center_y")}
    | {
        "kappa_s": fixed(0.1),
        "q": fixed(0.8),
        "r_s": Choice((2.0, 5.0, 10.0, 20.0)),
        "gamma_in": Choice((0.2, 0.6, 1.0, 1.3, 1.6, 2.0)),
    },
    draws=0,
    sweep=0,
    corners=True,
)
def error_map(trial: Trial) -> Iterator[Comparison]:
    """The error over gamma_in, r_s and the number of Gaussians. Only the finest sum is judged."""
    rows = []
    for count, smallest, largest in EXPANSIONS:
        profile = ask(trial.code, "expanded_gnfw", count, smallest, largest, **trial.parameters)
        found = dict(errors(trial, profile))
        rows.append(
            {"count": count, "smallest": smallest, "largest": largest}
            | {name: trial.case[name] for name in ("gamma_in", "r_s")}
            | {quantity: comparison.error for quantity, comparison in found.items()}
        )
    yield replace(max(found.values(), key=lambda comparison: comparison.error), notes=rows)
