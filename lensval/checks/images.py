"""The code's solver of the lens equation, judged by the oracle's ray tracing."""

from collections.abc import Iterator

import numpy as np

from lensval.checks import systems
from lensval.checks.cases import Range
from lensval.checks.check import Tolerance, check
from lensval.checks.comparison import Comparison
from lensval.checks.oracle import lenses
from lensval.checks.systems import LENS, SOURCE
from lensval.checks.trial import Trial
from lensval.protocol import Array

SOLVER = ("solver",)
FOUND = Tolerance(
    5e-4,
    2e-3,
    "In arcsec: a quarter of the least separation asked for, so that one image cannot stand for "
    "two. images.trace_back judges the precision.",
)
LEAST_SEPARATION = 2e-3
WHOLE = Tolerance(0.5, 0.5, "Counts are whole numbers.")


def solved(trial: Trial, beta: Array) -> Array:
    """The code's images, but for one that rounds to the centre: it is faint, and untraceable."""
    found = systems.images(trial.lens(systems.components(trial.case)), beta)
    return found[:, ~(trial.radius(found) < 1e-12)]


@check(
    "images.trace_back",
    SOLVER,
    Tolerance(1e-6, 1e-4, "In arcsec: the accuracy asked of a deflection of 1 arcsec."),
    extra={**LENS, **SOURCE, "offset": Range(0.01, 1.5, 0.05, log=True)},
    sweep=16,
)
def trace_back(trial: Trial) -> Iterator[Comparison]:
    """Each image traces back to the source, or lies that close to a point that does."""
    beta, parts = systems.source(trial), systems.components(trial.case)
    found = solved(trial, beta)
    here = lenses.lens(parts, found)
    # Beside a cusp the ray map is so steep that the rounding of a position misses the source.
    squeeze = np.abs(np.linalg.eigvalsh(np.nan_to_num(lenses.jacobian(here.hessian)))).max(axis=1)
    yield Comparison(
        "source of the image", found - here.deflection, beta, np.maximum(squeeze, 1), found
    )


@check("images.parity", SOLVER, WHOLE, extra={**LENS, **SOURCE}, sweep=16)
def parity(trial: Trial) -> Iterator[Comparison]:
    """Inside the radial caustic: as many minima as saddles, and a maximum only if gamma < 2."""
    found = solved(trial, systems.source(trial))
    hessian = lenses.lens(systems.components(trial.case), found).hessian
    negative = (np.linalg.eigvalsh(np.nan_to_num(lenses.jacobian(hessian))) < 0).sum(axis=1)
    minima, saddles, maxima = np.bincount(negative, minlength=3).tolist()
    repeats = np.tril(lenses.separations(found, found) < 1e-6, -1).sum()
    yield Comparison("number of saddles, against that of minima", saddles, max(minima, 1))
    yield Comparison("number of maxima", maxima, min(maxima, int(trial.case["gamma"] < 2)))
    yield Comparison("number of images listed twice", repeats, 0)


def all_found(trial: Trial, beta: Array, *hints: Array) -> Iterator[Comparison]:
    wanted = systems.true_images(trial, beta, *hints)
    apart = (lenses.separations(wanted, wanted) < LEAST_SEPARATION).sum(axis=1) == 1
    wanted = wanted[:, apart]
    what = f"source at {tuple(beta.ravel().tolist())}: nearest image"
    yield Comparison(what, systems.nearest(solved(trial, beta), wanted), wanted)


@check(
    "images.complete",
    SOLVER,
    FOUND,
    extra={**LENS, **SOURCE, "offset": Range(0.01, 0.6, 0.05, log=True)},
    sweep=16,
)
def complete(trial: Trial) -> Iterator[Comparison]:
    """Every image with |mu| > 0.05 is found."""
    return all_found(trial, systems.source(trial))


def critical_curve(trial: Trial) -> tuple[Array, Array]:
    """Points on the tangential critical curve, and the direction of zero stretch at each.

    The EPL's Hessian falls as r^(1 - gamma), so each bearing needs one generalised eigenvalue.
    """
    parts, angle = systems.components(trial.case), np.linspace(0, 2 * np.pi, 256, endpoint=False)
    ring = np.array([np.cos(angle), np.sin(angle)])
    galaxy = np.eye(2) - lenses.jacobian(lenses.lens(parts[:1], trial.centre + ring).hessian)
    rest = lenses.jacobian(lenses.lens(parts[1:], ring).hessian)
    values, vectors = np.linalg.eig(np.linalg.solve(rest, galaxy))
    each, largest = np.arange(angle.size), values.real.argmax(axis=1)
    radius = values.real[each, largest] ** (1 / (trial.case["gamma"] - 1))
    return trial.centre + radius * ring, vectors.real[each, :, largest].T


def beside_critical_curve(trial: Trial, point: Array, direction: Array) -> Iterator[Comparison]:
    """Place one image a gap away from a critical point, so that its partners lie opposite."""
    step = trial.case["gap"] * direction[:, None]
    beta = lenses.source(systems.components(trial.case), point[:, None] + step)
    return all_found(trial, beta, point[:, None] + step * np.array([1, -2, -1, -0.5, 0.1, 2]))


@check(
    "images.fold",
    SOLVER,
    FOUND,
    extra={**LENS, "along": Range(0, 1, 0.1), "gap": Range(0.005, 0.1, 0.05, log=True)},
)
def fold(trial: Trial) -> Iterator[Comparison]:
    """Both images of a pair near a fold are found, down to 0.01" apart."""
    points, directions = critical_curve(trial)
    index = round(trial.case["along"] * (points.shape[1] - 1))
    return beside_critical_curve(trial, points[:, index], directions[:, index])


@check(
    "images.cusp",
    SOLVER,
    FOUND,
    extra={**LENS, "along": Range(0, 1, 0), "gap": Range(0.05, 0.3, 0.2, log=True)},
)
def cusp(trial: Trial) -> Iterator[Comparison]:
    """All three images near a cusp are found, down to 0.05" apart."""
    points, directions = critical_curve(trial)
    tangents = np.roll(points, -1, axis=1) - np.roll(points, 1, axis=1)
    slant = np.abs(tangents[0] * directions[1] - tangents[1] * directions[0])
    cusps = np.flatnonzero((slant <= np.roll(slant, 1)) & (slant < np.roll(slant, -1)))
    index = cusps[round(trial.case["along"] * (cusps.size - 1))]
    return beside_critical_curve(trial, points[:, index], directions[:, index])


@check(
    "images.magnification",
    SOLVER,
    Tolerance(5e-6, 1e-3, "1 / mu is quadratic in a Hessian that is accurate to 1e-6."),
    extra=LENS,
)
def magnification(trial: Trial) -> Iterator[Comparison]:
    """The signed inverse magnification, from 0.3" to 3"."""
    parts, points = systems.components(trial.case), trial.points(radii=(0.3, 3.0))
    got = systems.at_images(trial.lens(parts), "magnification", points)
    scale = np.maximum(1, lenses.lens(parts, points).mean_convergence) ** 2
    yield Comparison("1 / mu", 1 / got, 1 / lenses.magnification(parts, points), scale, points)
