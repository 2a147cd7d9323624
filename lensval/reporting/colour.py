"""The page of a second band."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from lensval.io.images import read_images
from lensval.models.results import MAPS
from lensval.reporting.corner import COLOURS
from lensval.reporting.lens_figures import image_panels
from lensval.reporting.mass_figures import band
from lensval.reporting.page import embed


def context(folder: Path, summary: dict[str, Any]) -> dict[str, Any]:
    figure = Figure(figsize=(5.5, 3.6), layout="constrained")
    axes = figure.add_subplot(ylabel="this band - the first (mag)")
    band(axes, summary["radius"], summary["colour"], COLOURS[0])
    return {
        "colour": embed(figure),
        "images": embed(image_panels(read_images(folder / MAPS), summary)),
    }
