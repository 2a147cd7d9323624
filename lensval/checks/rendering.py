"""Rendered images, against closed-form moments and direct sums."""

from collections.abc import Iterator

import numpy as np

from lensval.checks import scenes, systems
from lensval.checks.cases import Choice
from lensval.checks.check import Tolerance, check
from lensval.checks.comparison import Comparison
from lensval.checks.oracle import pictures
from lensval.checks.scenes import BLOB, LOPSIDED, NO_LENS, RING, Scene
from lensval.checks.trial import Trial
from lensval.protocol import Array

IMAGE = ("image",)
PIXELS = Tolerance(1e-5, 1e-3, "Of the brightest pixel: a tenth of a 0.01 % fault.")
MOMENTS = Tolerance(
    1e-5, 1e-3, "Relative for the flux, and in pixels otherwise. The frame cuts off less than 1e-9."
)
FACTORS = {"supersampling": Choice((2, 1, 3, 4)), "pixel_scale": Choice((0.05,))}
ONE_PIXEL = np.pad([[1.0]], 2)


def pixels(what: str, got: Array, expected: Array, scene: Scene) -> Comparison:
    points = pictures.positions(scene["shape"], scene["pixel_scale"]).reshape(2, -1).round(12)
    return Comparison(what, got.ravel(), expected.ravel(), np.abs(expected).max(), points)


def unlensed(trial: Trial, scene: Scene) -> Iterator[Comparison]:
    got = scenes.render(trial.lens(NO_LENS), scene)
    yield pixels("pixel, against a direct sum,", got, pictures.extended(NO_LENS, scene), scene)


@check("render.moments", IMAGE, MOMENTS, extra={**BLOB, **FACTORS}, corners=True)
def moments(trial: Trial) -> Iterator[Comparison]:
    """Flux, centroid and second moments of a Gaussian, at supersampling 1 to 4."""
    case, scene = trial.case, scenes.blob(trial, ONE_PIXEL)
    flux, centroid, second = pictures.moments(scenes.render(trial.lens(NO_LENS), scene))
    binning = (1 - case["supersampling"] ** -2) / 12 * np.eye(2)
    expected = pictures.covariance(scene["sources"][0]) / case["pixel_scale"] ** 2 + binning
    yield Comparison("flux", flux, case["flux"], case["flux"])
    yield Comparison("centroid in pixels", centroid[:, None], [[case["column"]], [case["row"]]])
    yield Comparison("second moments in pixels^2", second.reshape(4, 1), expected.reshape(4, 1))


@check("render.psf", IMAGE, PIXELS, extra={**BLOB, **FACTORS}, corners=True)
def psf(trial: Trial) -> Iterator[Comparison]:
    """Convolution with a lopsided PSF, at supersampling 1 to 4."""
    return unlensed(trial, scenes.blob(trial, LOPSIDED))


@check("render.non_square", IMAGE, PIXELS, extra=BLOB)
def non_square(trial: Trial) -> Iterator[Comparison]:
    """An image of 33 rows and 48 columns."""
    return unlensed(trial, scenes.blob(trial, LOPSIDED, (33, 48)))


@check("render.lensed", IMAGE, PIXELS, extra=RING, draws=3, sweep=4)
def lensed(trial: Trial) -> Iterator[Comparison]:
    """A lensed host with quasars and a PSF, against the oracle's rays."""
    scene = scenes.ring(trial)
    got = scenes.render(trial.lens(systems.components(trial.case)), scene)
    yield pixels("pixel, against a direct sum,", got, scenes.true_ring(trial, scene), scene)


def quasar_and_psf(trial: Trial) -> Iterator[tuple[float, Array, Array]]:
    scene, case = scenes.blob(trial, scenes.smooth_psf()), trial.case
    source = scene["sources"].pop()
    scene["quasars"] = [{"x": source["center_x"], "y": source["center_y"], "flux": case["flux"]}]
    yield pictures.moments(scenes.render(trial.lens(NO_LENS), scene))
    yield pictures.moments(scene["psf"])


@check(
    "render.quasar",
    IMAGE,
    Tolerance(1e-3, 1e-3, "Relative for the flux, and in pixels: a tenth of known faults' shifts."),
    extra=BLOB,
)
def quasar(trial: Trial) -> Iterator[Comparison]:
    """A quasar between pixel centres keeps its flux and its position."""
    (flux, centroid, _), (_, lean, _) = quasar_and_psf(trial)
    case = trial.case
    yield Comparison("flux", flux, case["flux"], case["flux"])
    expected = [[case["column"]], [case["row"]]]
    yield Comparison("position in pixels", (centroid - lean)[:, None], expected)


@check(
    "render.quasar_width",
    IMAGE,
    Tolerance(0.01, 0.01, "In pixels^2. Bilinear interpolation adds up to 0.25 along each axis."),
    extra=BLOB,
)
def quasar_width(trial: Trial) -> Iterator[Comparison]:
    """A quasar between pixel centres is no wider than the PSF."""
    (*_, got), (*_, expected) = quasar_and_psf(trial)
    yield Comparison("second moments in pixels^2", got.reshape(4, 1), expected.reshape(4, 1))
