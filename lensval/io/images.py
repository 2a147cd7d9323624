"""FITS images, as people have them and as lensval writes them."""

import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits
from astropy.utils.exceptions import AstropyUserWarning
from numpy.typing import ArrayLike, NDArray

from lensval.io import InputError
from lensval.io.results import FORMAT, atomic, refuse_newer

MAX_SIDE = 1000


class Extension:
    """One two-dimensional image in an open file. Only the pixels asked for are read."""

    def __init__(self, name: str, hdus: fits.HDUList, hdu: Any) -> None:
        self.name, self.hdus, self.hdu = name, hdus, hdu
        self.shape: tuple[int, int] = hdu.shape[-2:]

    def keyword(self, *names: str) -> Any:
        """The first of these keywords in its own header, or else in the primary one."""
        headers = self.hdu.header, self.hdus[0].header
        return next((header[n] for header in headers for n in names if n in header), None)

    def sibling(self, name: str) -> Extension | None:
        """The extension so named that goes with this one."""
        if (key := (name, self.hdu.ver)) not in self.hdus:
            return None
        found = Extension(f"{self.name}[{name}]", self.hdus, self.hdus[key])
        if found.shape != self.shape:
            raise InputError(
                f"{found.name} has shape {found.shape}, but its image has {self.shape}"
            )
        return found

    def pixels(self, window: tuple[slice, ...] = (slice(None),) * 2) -> NDArray[np.float64]:
        sides = [len(range(side)[part]) for side, part in zip(self.shape, window, strict=True)]
        if max(sides) > MAX_SIDE:
            raise InputError(
                f"{self.name}: {sides[0]} x {sides[1]} pixels is over the limit of {MAX_SIDE} a "
                "side; cut the lens out with data.center and data.size"
            )
        try:
            return np.array(self.hdu.section[(0,) * (len(self.hdu.shape) - 2) + window], float)
        except (TypeError, ValueError, EOFError) as error:
            raise InputError(f"{self.name} is cut short or damaged: {error}") from error


@contextmanager
def open_image(
    name: str | Path, preferred: Sequence[str] = ("SCI", "PRIMARY")
) -> Iterator[Extension]:
    """The extension in "file.fits[NAME]", the first `preferred` one, or the file's only image."""
    path, wanted = re.findall(r"(?s)^(.*?)(?:\[([^][/]*)\])?$", str(name))[0]
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", ".*truncated", AstropyUserWarning)
            with fits.open(path) as hdus:
                yield Extension(str(name), hdus, _choose(path, hdus, wanted, preferred))
    except (OSError, EOFError, AstropyUserWarning) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path} is missing, cut short or not a FITS file: {reason}") from error


def _choose(path: str, hdus: fits.HDUList, wanted: str, preferred: Sequence[str]) -> Any:
    images = {
        i: hdu
        for i, hdu in enumerate(hdus)
        if hdu.is_image and len(hdu.shape) >= 2 and np.prod(hdu.shape[:-2]) == 1
    }
    for name in [wanted.upper()] if wanted else preferred:
        found = [hdu for i, hdu in images.items() if name in (str(i), hdu.name.upper())]
        if len(found) == 1:
            return found[0]
        if found:
            break
    if len(images) == 1 and not wanted:
        return next(iter(images.values()))
    listed = ", ".join(f"{i} ({hdu.name})" for i, hdu in images.items()) or "none"
    raise InputError(
        f"{path}: its 2-D images are {listed}; choose one by number, "
        f"as in {Path(path).name}[{min(images, default=1)}]"
    )


def write_image(path: Path, image: ArrayLike, **keywords: Any) -> None:
    with atomic(path) as partial:
        fits.writeto(partial, np.asarray(image), fits.Header(keywords))


def write_images(path: Path, images: Mapping[str, ArrayLike]) -> None:
    """One extension for each image."""
    extensions = [fits.ImageHDU(np.asarray(image), name=name) for name, image in images.items()]
    with atomic(path) as partial:
        primary = fits.PrimaryHDU(header=fits.Header({"FORMAT": FORMAT}))
        fits.HDUList([primary, *extensions]).writeto(partial)


def read_images(path: Path) -> dict[str, NDArray[np.float64]]:
    with fits.open(path) as hdus:
        refuse_newer(path, hdus[0].header["FORMAT"])
        return {hdu.name.lower(): np.array(hdu.data, float) for hdu in hdus[1:]}
