"""Images by direct sums, and their moments."""

from typing import Any

import numpy as np
from scipy.signal import convolve2d

from lensval.checks.oracle import lenses
from lensval.protocol import Array, Components, Parameters


def positions(shape: tuple[int, int], pixel_scale: float) -> Array:
    """(x, y) of each pixel: x along columns and y along rows, from the middle of the array."""
    y, x = np.indices(shape) - (np.array(shape)[:, None, None] - 1) / 2
    return pixel_scale * np.array([x, y])


def covariance(gaussian: Parameters) -> Array:
    e1, e2 = gaussian["e1"], gaussian["e2"]
    stretch = np.array([[1 + e1, e2], [e2, 1 - e1]])
    return np.asarray(gaussian["sigma"] ** 2 * stretch @ stretch / (1 - e1**2 - e2**2))


def brightness(gaussian: Parameters, points: Array) -> Array:
    offset = points - [[gaussian["center_x"]], [gaussian["center_y"]]]
    exponent = (offset * np.linalg.solve(covariance(gaussian), offset)).sum(axis=0) / 2
    return np.asarray(gaussian["flux"] / (2 * np.pi * gaussian["sigma"] ** 2) * np.exp(-exponent))


def extended(components: Components, scene: dict[str, Any]) -> Array:
    """The lensed sources: sampled at the middle of each sub-pixel, summed, and then convolved."""
    (rows, columns), factor = scene["shape"], scene["supersampling"]
    step = scene["pixel_scale"] / factor
    rays = positions((rows * factor, columns * factor), step).reshape(2, -1)
    beta = lenses.source(components, rays)
    fine = np.sum([brightness(source, beta) for source in scene["sources"]], axis=0) * step**2
    binned = fine.reshape(rows, factor, columns, factor).sum(axis=(1, 3))
    return np.asarray(convolve2d(binned, scene["psf"], mode="same"))


def moments(image: Array) -> tuple[float, Array, Array]:
    """Flux, centroid (x, y) and covariance, in pixels from the middle of the array."""
    points, flux = positions(image.shape, 1.0).reshape(2, -1), image.sum()
    weights = image.ravel() / flux
    centroid = points @ weights
    offset = points - centroid[:, None]
    return flux, centroid, (offset * weights) @ offset.T
