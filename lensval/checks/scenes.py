"""Scenes for the checks of rendering and likelihoods, and access to a code's images of them."""

from typing import Any

import numpy as np

from lensval.checks import kinds, systems
from lensval.checks.cases import Choice, Range, Space
from lensval.checks.oracle import pictures
from lensval.checks.trial import Trial, ask, numbers
from lensval.protocol import Array, Components

Scene = dict[str, Any]

NO_LENS: Components = [("sheet", {"kappa": 0.0})]
# An unlensed source, in pixels.
BLOB: Space = {
    "pixel_scale": Choice((0.05, 0.13)),
    "supersampling": Choice((2,)),
    "flux": Range(0.1, 1000, 1, log=True, corner=False),
    "width": Range(1.5, 2.2, 2, corner=False),
    "flatness": Range(0.6, 1, 1, corner=False),
    "tilt": Range(-90, 90, 0, corner=False),
    "column": Range(-2, 2, 0, corner=False),
    "row": Range(-2, 2, 0, corner=False),
}
RING: Space = {**systems.TYPICAL_LENS, **systems.SOURCE, "theta_E": Range(0.7, 1.2, 1)}
LOPSIDED = (
    np.array(
        [[0, 1, 0, 0, 0], [2, 5, 3, 0, 0], [1, 9, 40, 6, 0], [0, 4, 14, 8, 2], [0, 0, 1, 1, 3]]
    )
    / 100
)


def smooth_psf() -> Array:
    """A lopsided kernel, wide enough for its pixels to fix it between them."""
    x, y = pictures.positions((25, 25), 1.0)
    kernel = np.exp(-(x**2 + y**2) / 5.8) + 0.3 * np.exp(-((x - 1.5) ** 2 + (y + 0.7) ** 2) / 5.8)
    return np.asarray(kernel / kernel.sum())


def blob(trial: Trial, psf: Array, shape: tuple[int, int] = (48, 48)) -> Scene:
    case, scale = trial.case, trial.case["pixel_scale"]
    source = {
        "flux": case["flux"],
        "sigma": case["width"] * scale,
        "center_x": case["column"] * scale,
        "center_y": case["row"] * scale,
        **kinds.ellipticity(case["flatness"], case["tilt"]),
    }
    grid = {"shape": shape, "pixel_scale": scale, "supersampling": int(case["supersampling"])}
    return grid | {"psf": psf, "sources": [source], "quasars": []}


def ring(trial: Trial, lam: float = 1.0) -> Scene:
    """A lensed host with its quasar's images, after a mass-sheet transform by `lam`.

    Each quasar is moved to the middle of a pixel well inside the frame, so no code interpolates.
    """
    beta, scale = systems.source(trial), 0.12
    (center_x, center_y), shape = lam * beta.ravel(), kinds.ellipticity(0.7, 25.0)
    host = {"flux": 30 * lam**2, "sigma": 0.15 * lam, "center_x": center_x, "center_y": center_y}
    images = (np.floor(systems.true_images(trial, beta).clip(-1.5, 1.5) / scale) + 0.5) * scale
    # Always four, so that a code compiles once: a double lists its images twice.
    quasars = [
        {"x": x, "y": y, "flux": 10.0 * (i + 1)}
        for i, (x, y) in enumerate(np.resize(images.T, (4, 2)))
    ]
    grid = {"shape": (32, 32), "pixel_scale": scale, "supersampling": 2}
    return grid | {"psf": LOPSIDED, "sources": [host | shape], "quasars": quasars}


def true_ring(trial: Trial, scene: Scene) -> Array:
    image = pictures.extended(systems.components(trial.case), scene)
    for quasar in scene["quasars"]:
        row, column = (int(quasar[axis] // scene["pixel_scale"]) + 16 for axis in "yx")
        image[row - 2 : row + 3, column - 2 : column + 3] += quasar["flux"] * scene["psf"]
    return image


def observation(trial: Trial, image: Array) -> tuple[Array, Array, Array]:
    """Noisy data, their uneven errors, and a mask of the pixels to use."""
    random = np.random.default_rng(int(trial.case["pattern"]))
    sigma = np.sqrt(0.01 + 0.02 * np.abs(image))
    return random.normal(image, sigma), sigma, (random.random(image.shape) < 0.8).astype(float)


def render(lens: Any, scene: Scene) -> Array:
    return numbers(ask(lens, "render", scene), scene["shape"], "render")


def log_likelihood(lens: Any, scene: Scene, data: Array, sigma: Array, mask: Array) -> Array:
    return numbers(ask(lens, "log_likelihood", scene, data, sigma, mask), (), "log_likelihood")
