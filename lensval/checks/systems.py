"""Whole lenses for the checks of images, delays and rendering, and access to a code's lens."""

from typing import Any

import numpy as np

from lensval.checks import kinds
from lensval.checks.cases import Case, Range, Space
from lensval.checks.oracle import lenses
from lensval.checks.trial import Trial, ask, numbers
from lensval.protocol import Array, CodeError, Components

LENS: Space = {
    "theta_E": Range(0.7, 1.8, 1),
    "gamma": Range(1.6, 2.4, 2),
    "q": Range(0.4, 0.95, 0.8, decimals=4),
    "phi": Range(-90, 90, 0),
    "center_x": Range(-0.2, 0.2, 0),
    "center_y": Range(-0.2, 0.2, 0),
    "gamma1": Range(-0.07, 0.07, 0),
    "gamma2": Range(-0.07, 0.07, 0),
    "kappa": Range(-0.1, 0.2, 0),
}
# The shapes of real lens galaxies, for checks that are not about the solver.
TYPICAL_LENS: Space = {**LENS, "q": Range(0.67, 0.95, 0.8, decimals=4)}
# The source's offset from the traced centre, in Einstein radii: inside the radial caustic.
SOURCE: Space = {"offset": Range(0.01, 0.1, 0.05), "bearing": Range(-180, 180, 30)}
COSMOLOGY: Space = {
    "z_lens": Range(0.1, 1.2, 0.5),
    "z_source": Range(1.3, 6, 2),
    "H0": Range(40, 120, 70),
    "Omega_m": Range(0.05, 0.95, 0.3),
}
# An image fainter than this may be left out.
BRIGHT = 0.05


def components(case: Case) -> Components:
    """An EPL with shear and a sheet."""
    return [(kind, kinds.parameters(kind, case)) for kind in ("epl", "shear", "sheet")]


def cosmology(case: Case) -> dict[str, float]:
    return {name: case[name] for name in COSMOLOGY}


def source(trial: Trial) -> Array:
    case, bearing = trial.case, np.radians(trial.case["bearing"])
    traced = lenses.source(components(case)[1:], trial.centre)
    direction = np.array([[np.cos(bearing)], [np.sin(bearing)]])
    return traced + case["offset"] * case["theta_E"] * direction


def true_images(trial: Trial, beta: Array, *hints: Array) -> Array:
    """The oracle's bright images of a source, searched for about the ring and from `hints`."""
    parts, theta_E = components(trial.case), trial.case["theta_E"]
    starts = np.hstack([trial.points(96, (0.2 * theta_E, 2.2 * theta_E)), *hints])
    found = lenses.images(parts, beta, starts, trial.centre)
    return found[:, np.abs(lenses.magnification(parts, found)) > BRIGHT]


def images(lens: Any, beta: Array) -> Array:
    """The code's images, as (x, y)."""
    result = ask(lens, "images", *beta.ravel().tolist())
    try:
        count = len(result[0])
    except (TypeError, LookupError) as error:
        raise CodeError(f"images must return (x, y), not {result!r:.80}") from error
    return numbers(result, (2, count), "images")


def nearest(found: Array, wanted: Array) -> Array:
    """For each wanted point, the closest that was found; NaN if none was."""
    if not found.size:
        return np.full_like(wanted, np.nan)
    return found[:, lenses.separations(wanted, found).argmin(axis=1)]


def at_images(lens: Any, method: str, points: Array, *args: float, **kwargs: float) -> Array:
    """A method of the code's lens, with the points repeated to the usual number."""
    padded = np.array([np.resize(row, kinds.POINTS) for row in points])
    result = numbers(ask(lens, method, *padded, *args, **kwargs), (kinds.POINTS,), method)
    return result[: points.shape[1]]


def delays(lens: Any, points: Array, beta: Array, **cosmology: float) -> Array:
    """The code's arrival times, in days after that at the first point."""
    times = at_images(lens, "arrival_times", points, *beta.ravel().tolist(), **cosmology)
    return times - times[0]
