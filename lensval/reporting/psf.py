"""The page of a PSF fitted to stars."""

from pathlib import Path
from typing import Any

from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from lensval.io.images import read_images
from lensval.models.results import MAPS
from lensval.reporting.lens_figures import psf_panels, show
from lensval.reporting.page import embed

_MOST_SHOWN = 20


def context(folder: Path, summary: dict[str, Any]) -> dict[str, Any]:
    maps, scale = read_images(folder / MAPS), summary["provenance"]["configuration"]["pixel_scale"]
    shown = maps["residuals"][:_MOST_SHOWN]
    rows = -(-len(shown) // 4)
    figure = Figure(figsize=(14, 3 * rows), layout="constrained")
    for i, misfit in enumerate(shown, 1):
        show(figure.add_subplot(rows, 4, i), misfit, scale, f"Star {i}", Normalize(-5, 5), "RdBu_r")
    panels = psf_panels(maps["start"], maps["psf"], scale, maps["alpha"])
    return {"psf": embed(panels), "residuals": embed(figure, dpi=80)}
