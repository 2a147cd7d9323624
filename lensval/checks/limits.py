"""Limits in which a profile has a closed form."""

from collections.abc import Iterator

import numpy as np

from lensval.checks.accuracy import ACCURATE
from lensval.checks.cases import fixed
from lensval.checks.check import Tolerance, check
from lensval.checks.comparison import Comparison
from lensval.checks.kinds import ELLIPTICAL
from lensval.checks.oracle import closed_forms
from lensval.checks.trial import Trial

ROUND = {"q": fixed(1.0)}


@check(
    "limit.round",
    ELLIPTICAL,
    Tolerance(
        5e-5,
        1e-3,
        "This asks whether the round profile serves where images form, and admits a Hessian from "
        "finite differences. seam.round holds it to the full accuracy.",
    ),
    space=ROUND,
    corners=True,
)
def round_limit(trial: Trial) -> Iterator[Comparison]:
    """The round profile, from 0.3" to 10"."""
    return trial.against_oracle(trial.points(radii=(0.3, 10.0)))


@check("limit.isothermal", ("epl",), ACCURATE, space={"gamma": fixed(2.0)}, corners=True)
def isothermal(trial: Trial) -> Iterator[Comparison]:
    """At gamma = 2 the EPL is the singular isothermal ellipsoid, and when round the SIS."""
    points, case = trial.points(), trial.case
    offsets = points - trial.centre
    truth = closed_forms.isothermal(case["theta_E"], case["q"], np.radians(case["phi"]), *offsets)
    return trial.against(truth, "against the closed form", points)


@check(
    "limit.nfw",
    ("gnfw",),
    ACCURATE,
    space=ROUND | {"gamma_in": fixed(1.0), "kappa_s": fixed(1.0)},
    draws=1,
    sweep=2,
)
def nfw(trial: Trial) -> Iterator[Comparison]:
    """At gamma_in = 1 the round gNFW is the NFW profile, from 0.3" to just inside r_s."""
    r_s = trial.case["r_s"]
    points = trial.points(radii=(0.3, min(0.9 * r_s, 10)))
    truth = closed_forms.nfw(trial.case["kappa_s"], r_s, *(points - trial.centre))
    return trial.against(truth, "against the closed form", points)
