"""The four figures of Sonnenfeld (2021), for any sample and any number of its fits."""

from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.interpolate import CubicSpline

from lensval.io.posterior import Posterior
from lensval.io.tables import read_table
from lensval.population.catalogue import MAX_LENSES
from lensval.reporting.corner import COLOURS, corner_plot
from lensval.reporting.page import embed

_KEY_PARAMETERS = {
    "H0": "$H_0$",
    "log_alpha_sps_paper": r"$\log(\alpha_{\rm sps}/h_{70})$",
    "mu_DM0": r"$\mu_{\rm DM,0}$",
    "mu_gamma0": r"$\mu_{\gamma,0}$",
}


def fit_figures(
    folder: Path,
    summary: Mapping[str, Any],
    posteriors: Mapping[str, Posterior],
    truth: Mapping[str, float] | None = None,
) -> dict[str, Any]:
    """The context of population_figures.html, for the fit in `folder` and others of its sample."""
    fitted = summary["parameters"]
    labels = {name: label for name, label in _KEY_PARAMETERS.items() if name in fitted}
    separate = summary["separate"]
    return {
        "sample_figure": embed(sample_figure(folder / "lenses.csv")),
        "corner_figure": embed(corner_plot(posteriors, labels, truth)),
        "h0_figure": separate and embed(_h0_figure(separate, posteriors, truth)),
        "sheet_figure": embed(_sheet_figure(summary["mass_sheet"])),
        "separate": separate,
        "sheet": summary["mass_sheet"],
    }


def sample_figure(path: Path) -> Figure:
    positions, delay = ["theta1_arcsec", "theta2_arcsec"], ["dt_obs_days"]
    table = read_table(path, positions, delay, max_rows=MAX_LENSES)
    outer, inner, delays = table.numbers(positions + delay).values()
    size = ("half the image separation, arcsec", (outer - inner) / 2)
    asymmetry = ("asymmetry", (outer + inner) / (outer - inner))
    days = ("observed delay, days", delays)
    pairs = [(size, asymmetry)] + [(size, days), (asymmetry, days)] * bool(np.any(delays > 0))
    figure = Figure(figsize=(3.5 * len(pairs), 3.1), layout="constrained")
    for index, ((x_label, x), (y_label, y)) in enumerate(pairs, 1):
        axes = figure.add_subplot(1, len(pairs), index, xlabel=x_label, ylabel=y_label)
        axes.plot(x, y, ".", color=COLOURS[0], markersize=5 if x.size < 500 else 2)
        axes.set_yscale("log" if y is delays else "linear")
    return figure


def _h0_figure(
    separate: Mapping[str, Any],
    posteriors: Mapping[str, Posterior],
    truth: Mapping[str, float] | None,
) -> Figure:
    figure = Figure(figsize=(7.5, 3.8), layout="constrained")
    axes = figure.add_subplot(xlabel="$H_0$, km/s/Mpc", ylabel="posterior, relative to its peak")
    alone = np.transpose(separate["first_lenses"])
    lines = axes.plot(separate["H0"], alone / alone.max(axis=0), color="0.75", linewidth=0.8)
    lines[0].set_label("single lenses")
    h0 = np.linspace(separate["H0"][0], separate["H0"][-1], 2001)
    log_product = CubicSpline(separate["H0"], separate["log_product"])(h0)
    axes.plot(h0, np.exp(log_product - log_product.max()), color="#b3261e", label="their product")
    for (label, posterior), colour in zip(posteriors.items(), COLOURS, strict=False):
        counts, edges = np.histogram(posterior.draws["H0"], bins=25)
        axes.stairs(counts / counts.max(), edges, color=colour, linewidth=1.5, label=label)
    if truth:
        axes.axvline(truth["H0"], color="black", linestyle="--", linewidth=1, label="truth")
    axes.set(xlim=(separate["median"] - 25, separate["median"] + 25), ylim=(0, None))
    figure.legend(loc="outside right upper")
    return figure


def _sheet_figure(sheet: Mapping[str, Any]) -> Figure:
    figure = Figure(figsize=(7.5, 3.8), layout="constrained")
    axes = figure.add_subplot(xlabel=r"$1 - \psi''$", ylabel=r"$\psi' \psi'''$")
    for pair in pairwise(sheet["haloes"]):  # mixtures lie on the lines from the stars to each halo
        (mixtures,) = axes.fill(*np.transpose([sheet["stars"], *pair]), color="#f3cfdc")
    mixtures.set_label("stars and gNFW")
    axes.plot(*np.transpose(sheet["power_laws"]), color=COLOURS[2], label="power laws")
    transformed = np.outer(sheet["shape"], [0.9, 1.1])
    axes.plot(*transformed, color=COLOURS[0], linewidth=2, label=r"$\lambda$ = 0.9 to 1.1")
    axes.plot(*sheet["shape"], "k*", markersize=11, label="the example")
    figure.legend(loc="outside right upper")
    return figure
