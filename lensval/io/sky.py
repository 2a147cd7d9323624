"""Where an image lies on the sky: its WCS, cutouts and DS9 regions."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from astropy import units
from astropy.coordinates import SkyCoord
from astropy.nddata.utils import NoOverlapError, PartialOverlapError, overlap_slices
from astropy.wcs import WCS, FITSFixedWarning
from numpy.typing import NDArray

from lensval.io import InputError
from lensval.io.images import Extension

Window = tuple[slice, ...]
_SKEW = 0.005


def celestial_wcs(image: Extension) -> WCS | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FITSFixedWarning)
            found = [WCS(hdu.header, image.hdus) for hdu in (image.hdu, image.hdus[0])]
    except (ValueError, KeyError) as error:
        raise InputError(f"{image.name}: its WCS cannot be read: {error}") from error
    return next((wcs.celestial for wcs in found if wcs.has_celestial), None)


def pixel_frame(wcs: WCS, window: Window, name: str) -> tuple[float, NDArray[np.float64]]:
    """At the window's centre, the pixel scale and the matrix from its axes to (west, north)."""
    row, column = ((part.start + part.stop - 1) / 2 for part in window)
    places = wcs.pixel_to_world(column + np.array([0, 1, 0]), row + np.array([0, 0, 1])).icrs
    east, north = places[0].spherical_offsets_to(places[1:])
    left, scales, right = np.linalg.svd([-east.arcsec, north.arcsec])
    if scales[0] > (1 + _SKEW) * scales[1]:
        raise InputError(
            f'{name}: by its WCS, pixels are {scales[0]:.4g}" by {scales[1]:.4g}"; '
            "resample it to square pixels"
        )
    return float(np.sqrt(scales.prod())), (left @ right).round(9)


def cutout_window(image: Extension, wcs: WCS, center: Any, side: int) -> Window:
    """`side` pixels about `center`, which is (RA, Dec) in degrees or "hh:mm:ss +dd:mm:ss"."""
    try:
        text = center.replace(",", " ") if isinstance(center, str) else "{!r} {!r}".format(*center)
        hours = ":" in text or len(text.split()) == 6
        place = SkyCoord(text, unit=(units.hourangle if hours else units.deg, units.deg))
        position = np.array(wcs.world_to_pixel(place))[::-1]
        return tuple(overlap_slices(image.shape, (side, side), position, mode="strict")[0])
    except NoOverlapError, PartialOverlapError:
        raise InputError(
            f"data.center: a cutout of {side} pixels there is not within {image.name}; "
            "check the position, or lower data.size"
        ) from None
    except ValueError as error:
        raise InputError(f"data.center is not a position within {image.name}: {error}") from error


def read_regions(path: Path, wcs: WCS | None, window: Window) -> NDArray[np.bool_]:
    """The window's pixels that lie in a DS9 file's regions, less those that it marks with "-"."""
    from regions import PixCoord, Regions, SkyRegion

    try:
        with warnings.catch_warnings():
            # A shape or frame that it cannot read is otherwise skipped.
            warnings.simplefilter("error")
            regions = Regions.parse(path.read_text(encoding="utf-8-sig"), format="ds9")
    except (OSError, ValueError, TypeError, Warning) as error:
        raise InputError(
            f"{path}: {error} Save DS9 regions in image, fk5 or icrs coordinates."
        ) from error
    if not len(regions):
        raise InputError(f"{path} holds no region")
    pixels = PixCoord(*np.mgrid[window][::-1])
    included: list[np.ndarray] = []
    kept: list[np.ndarray] = []
    for region in regions:
        if isinstance(region, SkyRegion):
            if wcs is None:
                raise InputError(f"{path} is in sky coordinates, but the image has no WCS")
            region = region.to_pixel(wcs)
        excluded = not region.meta.pop("include", True)
        inside = region.contains(pixels)
        (kept if excluded else included).append(inside != excluded)
    return np.all([np.any(included or [np.ones(pixels.x.shape, bool)], axis=0), *kept], axis=0)
