"""Distances and time delays."""

from collections.abc import Iterator

import numpy as np

from lensval.checks import kinds, systems
from lensval.checks.cases import Range
from lensval.checks.check import Tolerance, check
from lensval.checks.comparison import Comparison
from lensval.checks.oracle import lenses
from lensval.checks.systems import COSMOLOGY, SOURCE, TYPICAL_LENS
from lensval.checks.trial import Trial, ask, numbers

TIMING = Tolerance(
    1e-5,
    1e-2,
    "Of the longest delay, which is a small difference of potentials. Leaving out radiation is "
    "the convention; putting it in changes a distance by 1e-4.",
)


@check(
    "delays.distances",
    ("lens",),
    Tolerance(1e-6, 1e-4, "The accuracy asked of a profile."),
    extra=COSMOLOGY,
    corners=True,
)
def distances(trial: Trial) -> Iterator[Comparison]:
    """D_l, D_s, D_ls and D_dt in flat LCDM, against astropy."""
    cosmology = systems.cosmology(trial.case)
    got = numbers(ask(trial.code, "distances", **cosmology), (4,), "distances")
    for name, value, expected in zip(
        ("D_l", "D_s", "D_ls", "D_dt"), got, lenses.distances(**cosmology), strict=True
    ):
        yield Comparison(f"{name} in Mpc", value, expected, expected)


@check(
    "delays.sis",
    ("lens",),
    TIMING,
    extra={**kinds.THETA_E, **COSMOLOGY, "offset": Range(0.05, 0.9, 0.5)},
)
def sis(trial: Trial) -> Iterator[Comparison]:
    """The delay of an SIS is 2 theta_E beta D_dt / c."""
    theta_E, cosmology = trial.case["theta_E"], systems.cosmology(trial.case)
    beta, direction = trial.case["offset"] * theta_E, np.array([[0.6], [0.8]])
    lens = trial.lens([("sis", {"theta_E": theta_E, "center_x": 0.0, "center_y": 0.0})])
    points = direction * np.array([beta + theta_E, beta - theta_E])
    got = systems.delays(lens, points, beta * direction, **cosmology)[1]
    expected = 2 * theta_E * beta * lenses.days_per_square_arcsec(**cosmology)
    yield Comparison("delay in days", got, expected, expected)


@check("delays.fermat", ("lens",), TIMING, extra={**TYPICAL_LENS, **SOURCE, **COSMOLOGY})
def fermat(trial: Trial) -> Iterator[Comparison]:
    """The delays of an EPL with shear and a sheet, against the oracle's Fermat potential."""
    parts, beta = systems.components(trial.case), systems.source(trial)
    points, cosmology = systems.true_images(trial, beta), systems.cosmology(trial.case)
    times = lenses.fermat_potential(parts, points, beta) * lenses.days_per_square_arcsec(
        **cosmology
    )
    got = systems.delays(trial.lens(parts), points, beta, **cosmology)
    yield Comparison("delay in days", got, times - times[0], np.ptp(times), points)
