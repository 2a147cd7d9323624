"""Which rays see the source, and the grid that they land on."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from lensval.io import InputError
from lensval.models.observation import Observation
from lensval.models.scene import marker_frame
from lensval.models.settings import MAX_SOURCE_PIXELS, ModelSettings
from lensval.numerics.quadrature import Floats

MARKERS = 96
_ISOPHOTE = 0.3  # of the sky's noise
_GROWTH = 1.1
_OUTLIERS = 0.005  # of the rays, which may land beyond each side of the grid
# Of the ring's radius. Rays nearer the centre cross the whole source within a pixel. A wider hole
# leaves out host light, which the fit makes up for with its inner mass profile.
_ANNULUS = (0.1, 2.0)
_SPACINGS_PER_PIXEL = 2.5  # times the supersampling: the paper's 5
_LEAST_SIZE, _RULE_LIMIT = 16, 128


class Arcs(NamedTuple):
    """The indices of the sub-pixels that are traced, markers first, and the source's grid."""

    places: np.ndarray
    size: Any
    center: Any
    cell: Any
    centers: np.ndarray  # of the mass, as x + i y


def shared_size(count: int) -> int:
    """The next of a few sizes, which lets the fits of a campaign share compiled code."""
    return math.ceil(_GROWTH ** math.ceil(math.log(max(count, 1), _GROWTH)))


def find_mask(observation: Observation, host: Floats, center: Any, ring: float) -> np.ndarray:
    """Where a smooth model's lensed `host` is not far below the noise, and two pixels around."""
    x, y = observation.grid.coordinates()
    radius = np.hypot(x - center[0], y - center[1]) / ring
    allowed = ndimage.binary_dilation(observation.used, iterations=3)
    # Both edges hold a shared number of pixels, for arcs that fill all between them.
    hole = shared_size(int(np.pi * (_ANNULUS[0] * ring / observation.pixel_scale) ** 2 / _GROWTH))
    rank = radius.argsort(axis=None).argsort().reshape(radius.shape)
    allowed &= (rank >= hole) & (rank < shared_size(int(np.sum(radius < _ANNULUS[1]))))
    bright = host > _ISOPHOTE * observation.sky_noise
    distance = np.where(allowed & bright.any(), ndimage.distance_transform_edt(~bright), np.inf)
    order = np.lexsort((-host.ravel(), distance.ravel()))[: shared_size(int(np.sum(distance <= 2)))]
    return np.isin(np.arange(host.size), order).reshape(host.shape) & np.isfinite(distance)


def lay_out(
    settings: ModelSettings,
    mask: np.ndarray,
    host: Floats,
    traced: Floats,
    centers: Any,
) -> Arcs:
    """A square round the traced mask, with the paper's rule for its size.

    `traced` is the source-plane x and y of every sub-pixel. Markers favour the bright arcs.
    """
    supersampling = math.isqrt(traced.shape[1] // mask.size)
    finer = np.ones((supersampling,) * 2)
    places = np.flatnonzero(np.kron(mask, finer))
    if len(places) < 4 * MARKERS:
        raise InputError(
            f"only {mask.sum()} pixels show the lensed host, too few for a pixel source; "
            'give data.arc_mask, or use model.source = "sersic"'
        )
    weights = np.sqrt(np.maximum(np.kron(host, finer).flat[places], 0))
    shares = np.cumsum(np.minimum(weights + weights.mean() / 3, weights.sum() / (2 * MARKERS)))
    markers = np.searchsorted(shares, (np.arange(MARKERS) + 0.5) / MARKERS * shares[-1])
    places = np.append(places[markers], np.delete(places, markers))
    points = np.transpose(marker_frame(*traced[:, places[:MARKERS]])(*traced[:, places]))
    low, high = np.quantile(points, [_OUTLIERS, 1 - _OUTLIERS], axis=0)
    side, spacing = (high - low).max(), KDTree(points).query(points, 2)[0][:, 1].mean()
    rule = side / (_SPACINGS_PER_PIXEL * supersampling * spacing) + 1
    size = settings.source_pixels or np.clip(rule, _LEAST_SIZE, _RULE_LIMIT)
    size = int(np.clip(round(size * settings.source_refinement), 8, MAX_SOURCE_PIXELS))
    return Arcs(places, size, (low + high) / 2, side / (size - 1), np.asarray(centers))
