"""The page of the study of the bias in H0."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from lensval.reporting.corner import COLOURS
from lensval.reporting.page import embed


def context(folder: Path, summary: dict[str, Any]) -> dict[str, Any]:
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    samples, ladder = figure.subplots(1, 2)
    for name, colour in zip(("contracted-100", "model-100"), COLOURS, strict=False):
        percent = 100 * np.array(summary["biases"][name], float)
        samples.hist(percent, 15, density=True, histtype="step", color=colour, lw=1.5, label=name)
    samples.axvline(100 * summary["published_bias"], color="black", ls="--", label="the paper")
    samples.set(xlabel="error of the median $H_0$, %", yticks=[])
    samples.legend()

    biases = {
        name: campaign["tdlmc"]["accuracy"] for name, campaign in summary["campaigns"].items()
    }
    values, errors = 100 * np.array([[*bias.values()] for bias in biases.values()], float).T
    ladder.errorbar(values, list(biases), xerr=errors, fmt="o", color=COLOURS[0])
    ladder.axvline(0, color="black", linewidth=1)
    ladder.set(xlabel="bias in $H_0$, %")
    ladder.invert_yaxis()
    causes = sorted(summary["causes"].items(), key=lambda cause: -abs(cause[1]["value"]))
    return {"figure": embed(figure), "causes": causes}
