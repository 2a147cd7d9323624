"""Corner plots."""

from collections.abc import Mapping, Sequence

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
    """68 % and 95 % contours of the quantities in `labels`, one colour for each posterior."""
    names: Sequence[str] = list(labels)
    truths = [(truth or {}).get(name) for name in names]
    ranges = []
    for name, true in zip(names, truths, strict=True):
        ends = [*np.ravel([p.quantile(name, [0.002, 0.998]) for p in posteriors.values()]), true]
        low, high = (extreme(end for end in ends if end is not None) for extreme in (min, max))
        ranges.append((low - (high - low) / 20, high + (high - low) / 20))
    figure = Figure(figsize=(1.5 * len(names) + 1,) * 2)
    for posterior, colour in zip(posteriors.values(), COLOURS, strict=False):
        corner.corner(
            np.column_stack([posterior.draws[name].ravel() for name in names]),
            weights=posterior.weights,
            fig=figure,
            range=ranges,
            labels=list(labels.values()),
            truths=truths,
            truth_color="black",
            color=colour,
            levels=(0.68, 0.95),
            smooth=1.0,
            max_n_ticks=3,
            plot_datapoints=False,
            plot_density=False,
            no_fill_contours=True,
            quiet=True,
        )
    keys = [Line2D([], [], color=c, label=n) for n, c in zip(posteriors, COLOURS, strict=False)]
    figure.legend(handles=keys + [Line2D([], [], color="black", label="truth")] * bool(truth))
    return figure
