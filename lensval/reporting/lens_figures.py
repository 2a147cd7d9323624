"""Figures of one lens."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import AsinhNorm, Normalize
from matplotlib.figure import Figure

from lensval.numerics.quadrature import Floats
from lensval.reporting.corner import COLOURS


def show(
    axes: Axes, image: Floats, scale: float, title: str, norm: Normalize, colours: str = "magma"
) -> None:
    """An image whose pixels are `scale` arcsec wide, centred on the origin."""
    y, x = np.array(image.shape) * scale / 2
    drawn = axes.imshow(image, origin="lower", extent=(-x, x, -y, y), norm=norm, cmap=colours)
    axes.set(title=title, xlabel='x (")')
    bar = axes.figure.colorbar(drawn, shrink=0.75)
    if isinstance(norm, AsinhNorm):
        # Decades within the linear part would print on top of each other.
        decades = np.arange(np.ceil(np.log10(norm.linear_width)), np.log10(image.max()))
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
    scale, norm = summary["image"]["pixel_scale"], stretch(maps["data"], maps["sigma"])
    used = np.where(np.isfinite(maps["sigma"]), 1, np.nan)
    show(data, maps["data"] * used, scale, "Data", norm)
    show(model, maps["model"], scale, "Model", norm)
    misfit = (maps["data"] - maps["model"]) / maps["sigma"] * used
    show(residuals, misfit, scale, "Residuals / noise", Normalize(-5, 5), "RdBu_r")
    host = maps["source"] * scale**2
    source_scale = 2 * summary["image"]["source_reach"] / (len(host) - 1)
    show(source, host, source_scale, "Host, about the quasar", stretch(host, maps["sigma"]))
    label_images(data, summary["provenance"]["configuration"]["images"])
    data.set_ylabel('y (")')
    return figure


def convergence_panels(
    profiles: Mapping[str, Mapping[str, Any]], truth: Mapping[str, Any] | None = None
) -> Figure:
    """One panel for each fit: the median and 68 % band of each part, and the truth dashed."""
    figure = Figure(figsize=(4.4 * len(profiles), 3.4), layout="constrained")
    panels = figure.subplots(1, len(profiles), sharey=True, squeeze=False)[0]
    for axes, (title, profile) in zip(panels, profiles.items(), strict=True):
        radius, parts = profile["radius"], [part for part in profile if part != "radius"]
        for part, colour in zip(parts, COLOURS, strict=False):
            lower, median, upper = profile[part]
            axes.fill_between(radius, lower, upper, color=colour, alpha=0.3, linewidth=0)
            axes.loglog(radius, median, color=colour, label=part)
            if truth:
                axes.plot(
                    radius,
                    truth[part],
                    "k--",
                    linewidth=1,
                    label="truth" if part == parts[-1] else None,
                )
        axes.set(title=title, xlabel='radius (")', ylim=(0.01, 40))
    panels[0].set_ylabel(r"convergence $\kappa$")
    panels[0].legend()
    return figure
