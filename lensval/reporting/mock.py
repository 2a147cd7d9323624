"""The page of one mock."""

from pathlib import Path
from typing import Any

from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from lensval.io.config import parse, read_toml
from lensval.models.mock import CONFIG
from lensval.models.observation import read_observation
from lensval.models.settings import FitConfig
from lensval.reporting.lens_figures import label_images, show, stretch
from lensval.reporting.page import embed


def context(folder: Path, summary: dict[str, Any]) -> dict[str, Any]:
    config = parse(FitConfig, read_toml(folder / CONFIG), folder / CONFIG)
    seen = read_observation(config, folder)
    figure = Figure(figsize=(12, 3.6), layout="constrained")
    image, noise, psf = figure.subplots(1, 3)
    show(image, seen.image, seen.pixel_scale, "Image", stretch(seen.image, seen.sigma))
    show(noise, seen.sigma, seen.pixel_scale, "Noise", LogNorm())
    show(psf, seen.psf, seen.pixel_scale, "PSF", LogNorm(1e-6 * seen.psf.max(), clip=True))
    label_images(image, config.images)
    return {"images": embed(figure), "delays": config.delays}
