"""FITS images."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from astropy.io import fits
from numpy.typing import ArrayLike, NDArray

from lensval.io import InputError
from lensval.io.results import atomic


def read_image(path: Path, max_side: int) -> NDArray[np.float64]:
    """The file's one two-dimensional image, as native float64."""
    try:
        with fits.open(path) as hdus:
            images = [hdu for hdu in hdus if hdu.is_image and len(hdu.shape) == 2]
            if len(images) != 1:
                names = [hdu.name for hdu in images]
                raise InputError(f"{path} must hold one 2-D image, and holds {len(images)} {names}")
            if max(images[0].shape) > max_side:
                raise InputError(f"{path} is over {max_side} pixels a side; cut the lens out of it")
            return np.array(images[0].data, float)
    except (OSError, TypeError) as error:
        raise InputError(f"{path} is missing, cut short or not a FITS file: {error}") from error


def write_image(path: Path, image: ArrayLike) -> None:
    with atomic(path) as partial:
        fits.writeto(partial, np.asarray(image))


def write_images(path: Path, images: Mapping[str, ArrayLike]) -> None:
    """One extension for each image."""
    extensions = [fits.ImageHDU(np.asarray(image), name=name) for name, image in images.items()]
    with atomic(path) as partial:
        fits.HDUList([fits.PrimaryHDU(), *extensions]).writeto(partial)


def read_images(path: Path) -> dict[str, NDArray[np.float64]]:
    with fits.open(path) as hdus:
        return {hdu.name.lower(): np.array(hdu.data, float) for hdu in hdus[1:]}
