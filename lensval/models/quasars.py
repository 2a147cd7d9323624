"""Where the quasar images are, from the pixels alone."""

from collections.abc import Mapping, Sequence
from string import ascii_uppercase

import numpy as np
from scipy import ndimage

from lensval.io import InputError
from lensval.models.observation import Observation
from lensval.models.settings import MAX_QUASAR_IMAGES
from lensval.numerics.quadrature import Floats

LABEL_REACH = 3  # pixels between a label and its quasar image
_LENS_REACH = 0.3  # arcsec from the centre, within which a peak is the lens
_FAINTEST = 0.1  # of the brightest image, for one that was not asked for by name
_DETECTION = 5  # times the sky's noise


def find_quasars(observation: Observation, labels: Sequence[str]) -> dict[str, tuple[float, float]]:
    """The sharpest peaks, from the brightest down: as many as `labels`, or all, as A, B..."""
    sharp, (x, y) = _sharpness(observation), observation.grid.coordinates()
    peaks = (sharp == ndimage.maximum_filter(sharp, 5)) & (np.hypot(x, y) > _LENS_REACH)
    peaks &= sharp > _DETECTION * observation.sky_noise
    # A sum over the core does not depend on where in its pixel an image falls.
    flux = ndimage.uniform_filter(observation.image, 3)[peaks]
    order = np.argsort(-flux)
    bright = int(np.sum(flux > _FAINTEST * flux.max(initial=0)))
    labels = labels or ascii_uppercase[:bright]
    if not 2 <= len(set(labels)) == len(labels) <= min(len(order), MAX_QUASAR_IMAGES):
        raise InputError(
            f"images: {bright} bright point sources were found; give 2 to {MAX_QUASAR_IMAGES} "
            "different labels, each with its position, as in [images] A = [1.2, -0.1]"
        )
    beside_mask = ndimage.maximum_filter(~observation.used, 5)[peaks][order[: len(labels)]]
    if beside_mask.any():
        raise InputError(
            "images: a quasar image has masked pixels in its core, so the images cannot be ranked "
            "by brightness; give each label's position, as in [images] A = [1.2, -0.1]"
        )
    return {
        label: (round(float(x[peaks][i]), 4), round(float(y[peaks][i]), 4))
        for label, i in zip(labels, order, strict=False)
    }


def check_labels(observation: Observation, images: Mapping[str, tuple[float, float]]) -> None:
    sharp, (x, y) = _sharpness(observation), observation.grid.coordinates()
    for label, (at_x, at_y) in images.items():
        near = np.hypot(x - at_x, y - at_y) <= LABEL_REACH * observation.pixel_scale
        if not observation.grid.contains(at_x, at_y):
            problem = "lies outside the image"
        elif (
            observation.used[near].all() and sharp[near].max() < _DETECTION * observation.sky_noise
        ):
            problem = "has no point source near it"
        else:
            continue
        raise InputError(
            f"images.{label}: ({at_x:g}, {at_y:g}) {problem}. Give arcsec from the centre of the "
            'array, with x to the west and y to the north, unless data.axes = "array"'
        )


def _sharpness(observation: Observation) -> Floats:
    """The image less its local median, which leaves what is no wider than the PSF."""
    width = np.sqrt(np.sum(observation.psf > observation.psf.max() / 2))
    return observation.image - ndimage.median_filter(observation.image, 2 * round(width) + 3)
