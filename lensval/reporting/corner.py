"""Corner plots."""

from collections.abc import Mapping
from itertools import combinations

import corner
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from lensval.io.posterior import Posterior

COLOURS = ("#1f6fb2", "#d9822b", "#2e8b57", "#8452a1")


def corner_plot(
    posteriors: Mapping[str, Posterior],
    labels: Mapping[str, str],
    truth: Mapping[str, float] | None = None,
) -> Figure:
    """68 % and 95 % contours of the quantities in `labels`, one colour for each posterior.

    A posterior is drawn only in the panels of the quantities that it has.
    """
    names, truth = list(labels), truth or {}
    figure = Figure(figsize=(1.5 * len(names) + 1,) * 2, layout="constrained")
    panels = figure.subplots(len(names), len(names), sharex="col", squeeze=False)
    for posterior, colour in zip(posteriors.values(), COLOURS, strict=False):
        draws = {i: posterior.draws[n].ravel() for i, n in enumerate(names) if n in posterior.draws}
        # Each is binned over its own range, so that a narrow one is still resolved.
        spans = {i: posterior.quantile(names[i], [0.001, 0.999]) for i in draws}
        for i in draws:
            heights, edges = np.histogram(
                draws[i], np.linspace(spans[i][0], spans[i][1], 21), weights=posterior.weights
            )
            panels[i, i].stairs(heights / heights.max(), edges, color=colour)
        for i, j in combinations(draws, 2):
            corner.hist2d(
                draws[i],
                draws[j],
                weights=posterior.weights,
                range=[spans[i], spans[j]],
                ax=panels[j, i],
                color=colour,
                levels=(0.68, 0.95),
                smooth=1.0,
                plot_datapoints=False,
                plot_density=False,
                no_fill_contours=True,
                quiet=True,
            )
    limits = [_limits(name, posteriors, truth) for name in names]
    for (row, column), axes in np.ndenumerate(panels):
        axes.set(visible=column <= row, xlim=limits[column], xlabel=labels[names[column]])
        axes.locator_params(nbins=3)
        if column < row:
            axes.set(ylim=limits[row], ylabel=labels[names[row]])
            axes.axhline(truth.get(names[row], np.nan), color="black", linewidth=0.7)
        else:
            axes.set_yticks([])
        axes.axvline(truth.get(names[column], np.nan), color="black", linewidth=0.7)
        axes.label_outer()
    keys = [
        Line2D([], [], color=c, label=n.replace("$", r"\$"))
        for n, c in zip(posteriors, COLOURS, strict=False)
    ]
    figure.legend(handles=keys + [Line2D([], [], color="black", label="truth")] * bool(truth))
    return figure


def _limits(
    name: str, posteriors: Mapping[str, Posterior], truth: Mapping[str, float]
) -> tuple[float, float]:
    spans = [p.quantile(name, [0.002, 0.998]) for p in posteriors.values() if name in p.draws]
    ends = np.append(spans, [truth[name]] if name in truth else [])
    return ends.min() - np.ptp(ends) / 20, ends.max() + np.ptp(ends) / 20
