"""The page of one mock."""

from pathlib import Path
from typing import Any

from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from lensval.models.mock import CONFIG
from lensval.models.reading import read_fit
from lensval.reporting.fit import against_published
from lensval.reporting.lens_figures import label_images, show, stretch
from lensval.reporting.page import embed


def context(folder: Path, summary: dict[str, Any]) -> dict[str, Any]:
    config, seen = read_fit(folder / CONFIG)
    exact = {
        n: dict.fromkeys(("median", "lower", "upper"), v)
        for n, v in (summary["truth"] | summary["derived"]).items()
    }
    published = against_published(summary["provenance"]["configuration"], {"parameters": exact})
    figure = Figure(figsize=(12, 3.6), layout="constrained")
    image, noise, psf = figure.subplots(1, 3)
    show(image, seen.image, seen.pixel_scale, "Image", stretch(seen.image, seen.sigma))
    show(noise, seen.sigma, seen.pixel_scale, "Noise", LogNorm())
    show(psf, seen.psf, seen.pixel_scale, "PSF", LogNorm(1e-6 * seen.psf.max(), clip=True))
    label_images(image, config.images)
    return {"images": embed(figure), "delays": config.delays, "published": published}
