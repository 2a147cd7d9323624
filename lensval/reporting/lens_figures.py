"""Figures of one lens."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import AsinhNorm, LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D

from lensval.imaging.grid import UPRIGHT, Grid
from lensval.numerics.quadrature import Floats


def show(
    axes: Axes,
    image: Floats,
    scale: float,
    title: str,
    norm: Normalize,
    colours: str = "magma",
    orientation: Any = UPRIGHT,
) -> None:
    """An image whose pixels are `scale` arcsec wide, centred on the origin."""
    half = np.array(image.shape)[::-1] * scale / 2
    drawn = axes.imshow(
        image, origin="lower", extent=tuple(np.outer(half, [-1, 1]).flat), norm=norm, cmap=colours
    )
    (a, b), (c, d) = orientation
    drawn.set_transform(Affine2D.from_values(a, c, b, d, 0, 0) + axes.transData)
    x, y = np.abs(orientation) @ half
    axes.set(xlim=(-x, x), ylim=(-y, y))
    axes.set(title=title, xlabel='x (")')
    bar = axes.figure.colorbar(drawn, shrink=0.75)
    if isinstance(norm, AsinhNorm):
        # Decades within the linear part would print on top of each other.
        decades = np.arange(np.ceil(np.log10(norm.linear_width)), np.log10(np.nanmax(image)))
        bar.set_ticks([0, *10**decades])


def stretch(image: Floats, sigma: Floats) -> Normalize:
    """Linear within the noise, and logarithmic up to the peak."""
    noise = float(np.median(sigma[np.isfinite(sigma)]))
    return AsinhNorm(
        linear_width=5 * noise, vmin=min(0, np.quantile(image, 0.01)), vmax=image.max()
    )


def label_images(axes: Axes, positions: Mapping[str, Any]) -> None:
    for label, position in positions.items():
        axes.annotate(
            label, position, (7, 7), textcoords="offset points", color="white", parse_math=False
        )


def image_panels(maps: Mapping[str, Floats], summary: Mapping[str, Any]) -> Figure:
    """Data, best-fitting model, residuals and source."""
    figure = Figure(figsize=(14, 3.3), layout="constrained")
    data, model, residuals, source = figure.subplots(1, 4)
    scale, turned = summary["image"]["pixel_scale"], summary["image"]["orientation"]
    norm, used = (
        stretch(maps["data"], maps["sigma"]),
        np.where(np.isfinite(maps["sigma"]), 1, np.nan),
    )
    show(data, maps["data"] * used, scale, "Data", norm, orientation=turned)
    show(model, maps["model"], scale, "Model", norm, orientation=turned)
    misfit = (maps["data"] - maps["model"]) / maps["sigma"] * used
    show(residuals, misfit, scale, "Residuals / noise", Normalize(-5, 5), "RdBu_r", turned)
    if "arc_mask" in maps:
        x, y = Grid(misfit.shape, scale, turned).coordinates()
        model.contour(x, y, maps["arc_mask"], [0.5], colors="white", linewidths=0.5)
    _show_source(source, maps["source"], maps, summary, "Host")
    label_images(data, summary["provenance"]["configuration"]["images"])
    data.set_ylabel('y (")')
    return figure


def _show_source(
    axes: Axes, source: Floats, maps: Mapping[str, Floats], summary: Mapping[str, Any], title: str
) -> None:
    host = source * summary["image"]["pixel_scale"] ** 2
    show(
        axes,
        host,
        2 * summary["source_reach"] / (len(host) - 1),
        title,
        stretch(host, maps["sigma"]),
    )


def stage_panels(maps: Mapping[str, Floats], summary: Mapping[str, Any]) -> Figure:
    """The residuals and the source after each stage."""
    names, image = [stage["name"] for stage in summary["stages"]], summary["image"]
    rows = -(-len(names) // 3)
    figure = Figure(figsize=(15, 2.3 * rows), layout="constrained")
    for i, name in enumerate(names):
        left, right = (figure.add_subplot(rows, 6, 2 * i + j) for j in (1, 2))
        show(
            left,
            maps[f"residuals {name}"],
            image["pixel_scale"],
            name,
            Normalize(-5, 5),
            "RdBu_r",
            image["orientation"],
        )
        _show_source(right, maps[f"source {name}"], maps, summary, "its source")
    return figure


def psf_panels(given: Floats, fitted: Floats, scale: float, error: Floats | None = None) -> Figure:
    figure = Figure(figsize=(14, 3.3), layout="constrained")
    panels, norm = (
        figure.subplots(1, 3 + (error is not None)),
        LogNorm(1e-6 * fitted.max(), fitted.max(), clip=True),
    )
    show(panels[0], given, scale, "Given PSF", norm)
    show(panels[1], fitted, scale, "Fitted PSF", norm)
    with np.errstate(divide="ignore", invalid="ignore"):
        show(
            panels[2],
            np.log(fitted / given),
            scale,
            "ln (fitted / given)",
            Normalize(-1, 1),
            "RdBu_r",
        )
    if error is not None:
        show(panels[3], error, scale, "Relative error", Normalize(0, 0.5))
    return figure
