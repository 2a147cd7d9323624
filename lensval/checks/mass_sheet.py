"""The mass-sheet transform, kappa -> lambda kappa + 1 - lambda, and external convergence."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lensval.checks import kinds, likelihoods, scenes, systems
from lensval.checks.cases import Range
from lensval.checks.check import Tolerance, check
from lensval.checks.comparison import Comparison
from lensval.checks.delays import TIMING
from lensval.checks.oracle import lenses
from lensval.checks.rendering import PIXELS, pixels
from lensval.checks.symmetries import TWICE
from lensval.checks.systems import COSMOLOGY, SOURCE, TYPICAL_LENS
from lensval.checks.trial import QUANTITIES, Trial, Unsupported, ask, evaluate
from lensval.protocol import Array

LAMBDA = {"lam": Range(0.6, 1.4, 0.8)}
UNMOVED = Tolerance(
    1e-5, 1e-2, "Image positions magnify an error in the deflection, and delays one in psi."
)


def original_and_transformed(trial: Trial) -> tuple[Any, Any]:
    """The second is made by the code's own transform or, if it has none, from scaled profiles."""
    lam, parts = trial.case["lam"], systems.components(trial.case)
    lens = trial.lens(parts)
    try:
        return lens, ask(lens, "mass_sheet_transform", lam)
    except Unsupported:
        *rest, (_, sheet) = [(kind, kinds.scaled(kind, values, lam)) for kind, values in parts]
        return lens, trial.lens([*rest, ("sheet", {"kappa": sheet["kappa"] + 1 - lam})])


@check("mass_sheet.profile", kinds.EXACT, TWICE, space=kinds.FLATTENED, extra=LAMBDA)
def profile(trial: Trial) -> Iterator[Comparison]:
    """A profile times lambda, with a sheet of 1 - lambda, has lambda times the source position,
    Fermat potential and Jacobian.
    """
    lam, points = trial.case["lam"], trial.points(radii=(0.3, 3.0))
    original, strength = trial.profile(), trial.strength(points) + abs(1 - lam)
    scaled = trial.profile(kinds.scaled(trial.kind, trial.parameters, lam))
    sheet = trial.profile({"kappa": 1 - lam}, "sheet")
    geometric = lenses.lens([("sheet", {"kappa": 1.0})], points)
    for quantity in QUANTITIES:
        unlensed = getattr(geometric, quantity)
        got = unlensed - evaluate(scaled, quantity, points) - evaluate(sheet, quantity, points)
        expected = lam * (unlensed - evaluate(original, quantity, points))
        what = "|theta|^2 / 2 - psi after the transform, against lambda times that before"
        yield trial.compare(what, quantity, got, expected, points, strength)


@check("mass_sheet.images", ("solver",), UNMOVED, extra={**TYPICAL_LENS, **SOURCE, **LAMBDA})
def images(trial: Trial) -> Iterator[Comparison]:
    """The images of the source at lambda beta stay where they were."""
    beta, (lens, transformed) = systems.source(trial), original_and_transformed(trial)
    wanted = systems.true_images(trial, beta)
    before = systems.nearest(systems.images(lens, beta), wanted)
    after = systems.nearest(systems.images(transformed, trial.case["lam"] * beta), wanted)
    yield Comparison("image", after, before)


@check("mass_sheet.magnification", ("lens",), UNMOVED, extra={**TYPICAL_LENS, **SOURCE, **LAMBDA})
def magnification(trial: Trial) -> Iterator[Comparison]:
    """Magnifications gain 1 / lambda^2, so their ratios are unchanged."""
    pair = original_and_transformed(trial)
    points = systems.true_images(trial, systems.source(trial))
    before, after = (systems.at_images(lens, "magnification", points) for lens in pair)
    yield Comparison("mu", after, before / trial.case["lam"] ** 2, np.abs(before), points)


@check(
    "mass_sheet.delays", ("lens",), UNMOVED, extra={**TYPICAL_LENS, **SOURCE, **LAMBDA, **COSMOLOGY}
)
def delays(trial: Trial) -> Iterator[Comparison]:
    """Delays gain a factor lambda."""
    lam, cosmology = trial.case["lam"], systems.cosmology(trial.case)
    beta, (lens, transformed) = systems.source(trial), original_and_transformed(trial)
    points = systems.true_images(trial, beta)
    before = systems.delays(lens, points, beta, **cosmology)
    after = systems.delays(transformed, points, lam * beta, **cosmology)
    yield Comparison("delay in days", after, lam * before, np.ptp(before), points)


@check(
    "mass_sheet.external",
    ("solver",),
    TIMING,
    extra={
        "theta_E": Range(0.5, 2, 1),
        "kappa_ext": Range(-0.2, 0.3, 0.1),
        "offset": Range(0.05, 0.7, 0.5),
        **COSMOLOGY,
    },
)
def external(trial: Trial) -> Iterator[Comparison]:
    """kappa_ext moves the images of an SIS to (beta +- theta_E) / (1 - kappa_ext), and divides
    their delay by 1 - kappa_ext.
    """
    theta_E, kappa_ext = trial.case["theta_E"], trial.case["kappa_ext"]
    parts = [("sis", {"theta_E": theta_E, "center_x": 0.0, "center_y": 0.0})]
    try:
        lens = ask(trial.lens(parts), "with_external_convergence", kappa_ext)
    except Unsupported:
        lens = trial.lens([*parts, ("sheet", {"kappa": kappa_ext})])
    offset, direction = trial.case["offset"] * theta_E, np.array([[0.6], [0.8]])
    points = direction * np.array([offset + theta_E, offset - theta_E]) / (1 - kappa_ext)
    found = systems.nearest(systems.images(lens, offset * direction), points)
    yield Comparison("image", found, points, theta_E)
    cosmology = systems.cosmology(trial.case)
    delay = 2 * theta_E * offset * lenses.days_per_square_arcsec(**cosmology) / (1 - kappa_ext)
    got = systems.delays(lens, points, offset * direction, **cosmology)[1]
    yield Comparison("delay in days", got, delay, delay)


@check("mass_sheet.image", ("image",), PIXELS, extra={**scenes.RING, **LAMBDA}, draws=3, sweep=4)
def image(trial: Trial) -> Iterator[Comparison]:
    """With the source shrunk by lambda, the rendered image is unchanged."""
    (lens, transformed), scene = original_and_transformed(trial), scenes.ring(trial)
    after = scenes.render(transformed, scenes.ring(trial, trial.case["lam"]))
    yield pixels("pixel", after, scenes.render(lens, scene), scene)


@check(
    "mass_sheet.likelihood",
    ("image",),
    likelihoods.LOG_LIKELIHOOD,
    extra={**scenes.RING, **LAMBDA, **COSMOLOGY},
    draws=3,
    sweep=4,
)
def likelihood(trial: Trial) -> Iterator[Comparison]:
    """The joint likelihood of image and delays is flat where H0 changes in step with lambda."""
    beta, cosmology = systems.source(trial), systems.cosmology(trial.case)
    points, (lens, transformed) = systems.true_images(trial, beta), original_and_transformed(trial)
    data = scenes.observation(trial, scenes.true_ring(trial, scenes.ring(trial)))
    true_delays = systems.delays(lens, points, beta, **cosmology)
    observed, sigma = 1.02 * true_delays, 0.02 * np.ptp(true_delays)

    def joint(lens: Any, lam: float) -> Array:
        model = systems.delays(
            lens, points, lam * beta, **cosmology | {"H0": lam * cosmology["H0"]}
        )
        of_image = scenes.log_likelihood(lens, scenes.ring(trial, lam), *data)
        return of_image - np.sum(((model - observed) / sigma) ** 2) / 2

    yield Comparison("ln L", joint(transformed, trial.case["lam"]), joint(lens, 1.0))
