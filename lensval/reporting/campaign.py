"""The page of a campaign: recovered against injected, ranks, coverage and the worst mocks."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lensval.io.tables import read_table
from lensval.reporting.corner import COLOURS
from lensval.reporting.page import embed
from lensval.stats.gate import FALSE_ALARM_RATE
from lensval.stats.ranks import ECDF_POINTS, covered, ecdf_band, ecdf_counts
from lensval.stats.scores import Estimates

_WORST, _MOST_DRAWN = 10, 500


def context(folder: Path, summary: dict[str, Any]) -> dict[str, Any]:
    if not summary["completed"]:
        return {}
    names = [f"{name}_{field}" for name in summary["scores"] for field in Estimates._fields]
    rows = summary["completed"] + summary["failed"]
    table = read_table(folder / "mocks.csv", ["index", "seed", *names], max_rows=rows)
    columns = table.numbers(["index", "seed", *names])
    good = ~np.isin(columns["index"], [failure["index"] for failure in summary["failures"]])
    columns = {name: values[good] for name, values in columns.items()}
    quantities = {
        name: Estimates(*(columns[f"{name}_{field}"] for field in Estimates._fields))
        for name in summary["scores"]
    }
    targets = {name: quantities[name] for name in summary["targets"]}
    pulls = np.array([estimates.pull for estimates in targets.values()])
    level = summary["gate"]["threshold"] if summary["gate"] else FALSE_ALARM_RATE
    return {
        "recovery": embed(_recovery(targets)),
        "ranks": embed(_ranks(quantities, level)),
        "coverage": embed(_coverage(targets)),
        "band_level": level,
        "worst": [
            {
                "index": int(columns["index"][i]),
                "seed": int(columns["seed"][i]),
                "pulls": pulls[:, i],
            }
            for i in np.argsort(-abs(pulls).max(axis=0))[:_WORST]
        ],
    }


def _panels(quantities: dict[str, Estimates]) -> tuple[Figure, list[tuple[Axes, Estimates]]]:
    columns = min(len(quantities), 4)
    rows = -(-len(quantities) // columns)
    figure = Figure(figsize=(2.8 * columns, 2.5 * rows + 0.2), layout="constrained")
    axes = [
        figure.add_subplot(rows, columns, i, title=name) for i, name in enumerate(quantities, 1)
    ]
    return figure, list(zip(axes, quantities.values(), strict=True))


def _recovery(targets: dict[str, Estimates]) -> Figure:
    figure, panels = _panels(targets)
    for axes, estimates in panels:
        truth, median, lower, upper = (values[:_MOST_DRAWN] for values in estimates[:4])
        # Truths that hardly vary would draw as one column.
        if truth.std() < estimates.sigma.mean():
            axes.hist(estimates.median - estimates.truth, bins="auto", color=COLOURS[0])
            axes.axvline(0, color="black", linewidth=1)
            axes.set(xlabel="median - injected", ylabel="mocks")
        else:
            errors = (median - lower, upper - median)
            axes.errorbar(truth, median, errors, fmt=".", color=COLOURS[0], elinewidth=0.5, ms=4)
            axes.axline((truth[0], truth[0]), slope=1, color="black", linewidth=1)
            axes.set(xlabel="injected", ylabel="recovered")
    return figure


def _ranks(quantities: dict[str, Estimates], level: float) -> Figure:
    figure, panels = _panels(quantities)
    count = panels[0][1].rank.size
    low, high = (counts / count - ECDF_POINTS for counts in ecdf_band(count, level))
    for axes, estimates in panels:
        excess = ecdf_counts(estimates.rank) / count - ECDF_POINTS
        axes.fill_between(ECDF_POINTS, low, high, color="0.88")
        axes.plot(ECDF_POINTS, excess, ".-", color=COLOURS[0])
        axes.set(xlim=(0, 1))
    figure.supxlabel("rank of the truth")
    figure.supylabel("ECDF - uniform")
    return figure


def _coverage(targets: dict[str, Estimates]) -> Figure:
    figure, panels = _panels(targets)
    levels = np.linspace(0, 1, 51)
    for axes, estimates in panels:
        count = estimates.rank.size
        error = np.sqrt(levels * (1 - levels) / count)
        axes.fill_between(levels, levels - 2 * error, levels + 2 * error, color="0.88")
        axes.plot(levels, [covered(estimates.rank, x) / count for x in levels], color=COLOURS[0])
        axes.set(xlabel="central interval", ylabel="truths covered", xlim=(0, 1), ylim=(0, 1))
    return figure
