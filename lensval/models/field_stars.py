"""`lensval psf`, from cutouts of stars to a PSF and its variance."""

from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from time import perf_counter

import numpy as np

from lensval.imaging import Grid
from lensval.imaging.stars import fit_stars
from lensval.io import InputError
from lensval.io.images import open_image, write_image, write_images
from lensval.io.results import claim_folder, write_summary
from lensval.models.reading import read_psf
from lensval.models.results import MAPS
from lensval.numerics.quadrature import Floats

MAX_STARS = 200


def read_stars(paths: Sequence[Path]) -> tuple[Floats, Floats]:
    """Images and noise from SCI and ERR. Pixels set in MASK, or not finite, are masked."""
    if not 2 <= len(paths) <= MAX_STARS:
        raise InputError(f"give 2 to {MAX_STARS} stars")
    images: list[Floats] = []
    sigmas = []
    for path in paths:
        with open_image(path) as science:
            errors, mask = science.sibling("ERR"), science.sibling("MASK")
            if errors is None:
                raise InputError(f"{path} needs an ERR extension")
            image, sigma = science.pixels(), errors.pixels()
            used = np.isfinite(image) & (sigma > 0) & (mask.pixels() == 0 if mask else True)
        if not used.any() or (images and image.shape != images[0].shape):
            raise InputError(f"{path} is all masked, or has another shape than {paths[0]}")
        images.append(np.where(used, image, 0))
        sigmas.append(np.where(used, sigma, np.inf))
    return np.array(images), np.array(sigmas)


def run_star_fit(
    start: Path, paths: Sequence[Path], pixel_scale: float, seed: int, out: Path, force: bool
) -> None:
    began, (images, sigma) = perf_counter(), read_stars(paths)
    kernel, _ = read_psf(start, Grid(images.shape[1:], pixel_scale))
    names = [path.name for path in paths]
    settings = {"start": start.name, "stars": names, "pixel_scale": pixel_scale, "seed": seed}
    settings["data_sha256"] = sha256(kernel.tobytes() + images.tobytes()).hexdigest()
    claim_folder(out, "psf", settings, force, ["psf.fits", "psf_variance.fits"])
    fit = fit_stars(kernel, images, sigma, seed)
    write_image(out / "psf.fits", fit.psf, PIXELSCL=pixel_scale)
    write_image(out / "psf_variance.fits", (fit.alpha * fit.psf) ** 2)
    residuals = (images - fit.models) / sigma
    write_images(
        out / MAPS, {"start": kernel, "psf": fit.psf, "alpha": fit.alpha, "residuals": residuals}
    )
    rows = [
        {"name": name, "chi_square": np.sum(misfit**2) / np.count_nonzero(misfit)}
        | dict(zip(("x", "y", "flux", "background"), star, strict=True))
        for name, star, misfit in zip(names, fit.stars, residuals, strict=True)
    ]
    passed, seconds = bool(np.isfinite(fit.models).all()), perf_counter() - began
    write_summary(
        out, "psf", passed=passed, seconds=seconds, seed=seed, configuration=settings, stars=rows
    )
