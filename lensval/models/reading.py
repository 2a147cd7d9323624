"""From a configuration file and the files that it names to an `Observation`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from astropy import units
from astropy.wcs import WCS
from numpy.typing import NDArray

from lensval.imaging import Grid, kernels
from lensval.imaging.grid import UPRIGHT
from lensval.imaging.noise import Noise
from lensval.io import InputError, sky
from lensval.io.config import Table, overlay, parse, read_toml
from lensval.io.images import Extension, open_image
from lensval.models.data_files import DataFiles
from lensval.models.observation import Observation
from lensval.models.quasars import check_labels, find_quasars
from lensval.models.settings import FitConfig
from lensval.models.spectra import read_spectra
from lensval.numerics.quadrature import Floats

# STPSF writes the first two. The distorted one also has the detector's charge diffusion.
PSF_EXTENSIONS = ("OVERDIST", "OVERSAMP", "PSF", "SCI", "PRIMARY")
_SCALE_TOLERANCE, _ANGLE_TOLERANCE = 0.005, 0.01


class _Files(Table):
    data: DataFiles


def read_fit(
    path: Path | str, folder: Path | None = None, defaults: dict[str, Any] | None = None
) -> tuple[FitConfig, Observation]:
    """File names resolve against `folder`, by default the configuration's own.

    The configuration is laid over `defaults`.
    """
    path = Path(path)
    table, folder = overlay(defaults or {}, read_toml(path)), folder or path.parent
    files = parse(_Files, {key: table[key] for key in table.keys() & {"data"}}, path).data
    observation = read_observation(files, folder)
    if isinstance(labels := table.get("images", []), list):
        table["images"] = find_quasars(observation, list(map(str, labels)))
    config = parse(FitConfig, table, path)
    check_labels(observation, config.images)
    spectra = read_spectra(config.kinematics, folder) if config.kinematics else None
    return config, replace(observation, spectra=spectra)


def read_observation(files: DataFiles, folder: Path) -> Observation:
    """Pixels that are not finite, or have no weight or no noise, are masked."""
    with open_image(folder / files.image) as science:
        wcs = sky.celestial_wcs(science)
        window, grid = _locate(files, science, wcs)
        image = science.pixels(window)
        beside = _Beside(folder, science, window, wcs)
        sigma = _noise(files, beside, image)
        zero_point = _zero_point(science, grid) if files.zero_point is None else files.zero_point
        used = np.isfinite(image) & np.isfinite(sigma) & (sigma != 0)
        used &= np.hypot(*grid.coordinates()) <= (files.radius or np.inf)
        used &= beside.mask(files.mask) if files.mask else True
        used &= ~beside.mask(files.exclude) if files.exclude else True
        arcs = beside.mask(files.arc_mask) if files.arc_mask else None
    if not used.any():
        raise InputError(f"{files.image}: every pixel is masked or not finite")
    if (sigma[used] < 0).any():
        row, column = np.argwhere(used & (sigma < 0))[0] + [part.start for part in window]
        raise InputError(
            f"{files.noise or files.variance or files.weight or files.image}: the noise at row "
            f"{row}, column {column} is negative; give a positive value, or mask the pixel"
        )
    variance_file = folder / files.psf_variance if files.psf_variance else None
    psf, variance = read_psf(folder / files.psf, grid, files.psf_oversampling, variance_file)
    image, sigma = np.where(used, image, 0), np.where(used, sigma, np.inf)
    return Observation(image, sigma, psf, grid, variance, arcs, zero_point)


def read_psf(
    path: Path, grid: Grid, oversampling: float | None = None, variance_path: Path | None = None
) -> tuple[Floats, Floats | None]:
    """A kernel of unit sum, centred and on the grid's pixels, and its variance if there is one."""
    with open_image(path, PSF_EXTENSIONS) as file:
        psf, own_scale = file.pixels(), file.keyword("PIXELSCL", "PIXSCALE")
    if not psf.sum() > 0 or not np.isfinite(psf).all():
        raise InputError(f"{path}: a PSF must be finite and have a positive sum")
    oversampling = oversampling or grid.pixel_scale / float(own_scale or grid.pixel_scale)
    if not 0.5 <= oversampling <= min(psf.shape) / 3:
        raise InputError(
            f"{path}: its pixels are {1 / oversampling:.3g} times the image's, by its header or "
            "data.psf_oversampling; give a kernel that is finer, and over three image pixels wide"
        )
    pads, native = kernels.centring_pads(psf), abs(oversampling - 1) < _SCALE_TOLERANCE
    variance = None
    if variance_path:
        with open_image(variance_path, ("VARIANCE", "VAR")) as file:
            variance = file.pixels() / psf.sum() ** 2
        if variance.shape != psf.shape or not native or not (variance >= 0).all():
            raise InputError(
                f"{variance_path} must have the PSF's shape {psf.shape} and no negative value or "
                "NaN, and both must be on the image's pixels"
            )
        variance = np.pad(variance, pads)
    psf = np.pad(psf, pads) if native else kernels.rebinned(np.pad(psf, pads), oversampling)
    return psf / psf.sum(), variance


class _Beside:
    """Reads other files of the image's shape through the image's window."""

    def __init__(self, folder: Path, image: Extension, window: sky.Window, wcs: WCS | None):
        self.folder, self.image, self.window, self.wcs = folder, image, window, wcs

    def pixels(self, name: str, *preferred: str) -> Floats:
        with open_image(self.folder / name, preferred) as file:
            if (
                file.hdus.filename() == self.image.hdus.filename()
                and file.hdu.header == self.image.hdu.header
            ):
                raise InputError(
                    f"{name} has no {preferred[0]} extension, and would give the image itself"
                )
            if file.shape != self.image.shape:
                raise InputError(
                    f"{name} has shape {file.shape}, but {Path(self.image.name).name} has "
                    f"{self.image.shape}; cut them to the same pixels"
                )
            return file.pixels(self.window)

    def mask(self, name: str) -> NDArray[np.bool_]:
        if name.lower().endswith(".reg"):
            return sky.read_regions(self.folder / name, self.wcs, self.window)
        return np.nan_to_num(self.pixels(name, "MASK")) != 0


def _noise(files: DataFiles, beside: _Beside, image: Floats) -> Floats:
    """The standard deviation, with the sign of whatever it was made from."""
    if files.sky_rms and files.exposure_time:
        return Noise(files.sky_rms, 1 / files.exposure_time).sigma(image)
    kinds = (files.noise, "ERR", 1), (files.variance, "VAR", 0.5), (files.weight, "WHT", -0.5)
    for name, extension, power in kinds:
        if name:
            values = beside.pixels(name, extension)
            with np.errstate(divide="ignore"):
                return np.copysign(np.abs(values) ** power, values)
    if errors := beside.image.sibling("ERR"):
        return errors.pixels(beside.window)
    raise InputError(
        f"{files.image} has no ERR extension; give data.noise, data.variance, data.weight (which "
        "must be 1 / variance), or data.sky_rms with data.exposure_time"
    )


def _locate(files: DataFiles, image: Extension, wcs: WCS | None) -> tuple[sky.Window, Grid]:
    window = tuple(slice(0, side) for side in image.shape)
    turn = np.radians(files.north or 0)
    handed = np.array([[-1 if files.mirrored else 1], [1]])
    matrix = handed * [[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]
    if wcs is None:
        if files.center is not None or not files.pixel_scale:
            mend = "leave out data.center" if files.center else "give data.pixel_scale"
            raise InputError(f"{files.image} has no celestial WCS; {mend}")
        scale = files.pixel_scale
    else:
        if files.size:
            side = round(files.size / sky.pixel_frame(wcs, window, files.image)[0])
            window = sky.cutout_window(image, wcs, files.center, max(side, 1))
        scale, matrix = sky.pixel_frame(wcs, window, files.image)
        _refuse_disagreement(files, scale, matrix)
    (a, b), (c, d) = UPRIGHT if files.axes == "array" else matrix.tolist()
    rows, columns = (part.stop - part.start for part in window)
    return window, Grid((rows, columns), float(f"{scale:.8g}"), ((a, b), (c, d)))


def _refuse_disagreement(files: DataFiles, scale: float, matrix: Floats) -> None:
    north, mirrored = np.arctan2(-matrix[1, 0], matrix[1, 1]), bool(np.linalg.det(matrix) < 0)
    turn = 0 if files.north is None else np.radians(files.north) - north
    for key, found, agrees in (
        (
            "pixel_scale",
            f"{scale:.6g}",
            abs((files.pixel_scale or scale) / scale - 1) < _SCALE_TOLERANCE,
        ),
        ("north", f"{np.degrees(north):.2f}", np.cos(turn) > np.cos(_ANGLE_TOLERANCE)),
        ("mirrored", str(mirrored).lower(), files.mirrored in (None, mirrored)),
    ):
        if not agrees:
            raise InputError(
                f"data.{key} is {getattr(files, key)}, but the WCS of {files.image} says {found}; "
                "remove the key, or mend the header"
            )


def _zero_point(image: Extension, grid: Grid) -> float | None:
    if image.keyword("BUNIT") != "MJy/sr":
        return None
    flux = units.MJy / units.sr * (grid.pixel_scale * units.arcsec) ** 2
    return float(flux.to(units.Jy).to_value(units.ABmag))
