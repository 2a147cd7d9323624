"""The pixels of one lens, read and checked."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lensval.imaging import Grid
from lensval.io import InputError
from lensval.io.images import read_image
from lensval.models.settings import MAX_SIDE, FitConfig
from lensval.numerics.quadrature import Floats


@dataclass(frozen=True)
class Observation:
    """An image, the standard deviation of its pixels (infinite where masked), and its PSF."""

    image: Floats
    sigma: Floats
    psf: Floats
    pixel_scale: float

    @property
    def grid(self) -> Grid:
        rows, columns = self.image.shape
        return Grid((rows, columns), self.pixel_scale)


def read_observation(config: FitConfig, folder: Path) -> Observation:
    """Read the files that `config` names. Pixels that are not finite are masked."""
    files = config.data
    image, sigma, psf = (
        read_image(folder / name, MAX_SIDE) for name in (files.image, files.noise, files.psf)
    )
    mask = read_image(folder / files.mask, MAX_SIDE) if files.mask else np.ones_like(image)
    for name, array in ((files.noise, sigma), (files.mask, mask)):
        if array.shape != image.shape:
            raise InputError(
                f"{name} has shape {array.shape}, but {files.image} has {image.shape}; "
                "cut them to the same pixels"
            )
    used = np.isfinite(image) & np.isfinite(sigma) & (mask > 0)
    if not used.any():
        raise InputError(f"{files.image}: every pixel is masked or not finite")
    if (sigma[used] <= 0).any():
        row, column = np.argwhere(used & (sigma <= 0))[0]
        raise InputError(
            f"{files.noise}: the noise at row {row}, column {column} is {sigma[row, column]:g}; "
            "give a positive standard deviation, or mask the pixel"
        )
    if not psf.sum() > 0 or not np.isfinite(psf).all():
        raise InputError(f"{files.psf}: a PSF must be finite and have a positive sum")
    observation = Observation(
        np.where(used, image, 0), np.where(used, sigma, np.inf), psf, files.pixel_scale
    )
    edge_x, edge_y = (axis[-1] for axis in observation.grid.axes())
    for label, (x, y) in config.images.items():
        if abs(x) > edge_x or abs(y) > edge_y:
            raise InputError(
                f"images.{label}: ({x:g}, {y:g}) lies outside {files.image}; "
                "give positions in arcsec from the centre of the array"
            )
    return observation
