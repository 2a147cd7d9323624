"""Figures of a lens's mass: its profiles, its IMF and its halo."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lensval.io.posterior import Posterior
from lensval.models.halo_relations import behroozi_2013, moster_2013
from lensval.reporting.corner import COLOURS

_OUTERMOST = 4  # arcsec


def band(axes: Axes, radius: Any, quantiles: Any, colour: str, label: str | None = None) -> None:
    lower, median, upper = np.array(quantiles, float)
    axes.fill_between(radius, lower, upper, color=colour, alpha=0.3, linewidth=0)
    axes.plot(radius, median, color=colour, label=label)
    axes.set(xscale="log", xlabel='radius (")')


def convergence_panels(
    profiles: Mapping[str, Mapping[str, Any]], truth: Mapping[str, Any] | None = None
) -> Figure:
    """One panel for each fit: the median and 68 % band of each part, and the truth dashed."""
    figure = Figure(figsize=(4.4 * len(profiles), 3.4), layout="constrained")
    panels = figure.subplots(1, len(profiles), sharey=True, squeeze=False)[0]
    for axes, (title, profile) in zip(panels, profiles.items(), strict=True):
        radius, parts = profile["radius"], [part for part in profile if part.startswith("kappa_")]
        for part, colour in zip(parts, COLOURS, strict=False):
            band(axes, radius, profile[part], colour, part.removeprefix("kappa_").replace("_", " "))
            if truth:
                axes.plot(
                    radius,
                    truth[part],
                    "k--",
                    linewidth=1,
                    label="truth" if part == parts[-1] else None,
                )
        axes.set(title=title, yscale="log", xlim=(radius[0], _OUTERMOST), ylim=(0.01, 40))
    panels[0].set_ylabel(r"convergence $\kappa$")
    panels[0].legend()
    return figure


def stellar_panels(posterior: Posterior, summary: Mapping[str, Any]) -> Figure:
    """M/L against radius, the stellar mass among the IMFs, and stellar against halo mass."""
    figure = Figure(figsize=(13, 3.6), layout="constrained")
    ratio, imf, relation = figure.subplots(1, 3)
    radius = np.array(summary["profiles"]["radius"])
    inner = radius < _OUTERMOST
    band(
        ratio,
        radius[inner],
        np.array(summary["profiles"]["mass_to_light"], float)[:, inner],
        COLOURS[0],
    )
    ratio.set(ylabel="solar masses per unit of flux", title="Stellar mass-to-light ratio")

    draws = posterior.resampled(600)
    imf.hist(draws["stellar_mass"], 25, color=COLOURS[0], density=True)
    bands = summary["imf"]["bands"] if summary["imf"] else {}
    for (name, (least, median, most)), colour in zip(bands.items(), COLOURS[1:], strict=False):
        imf.axvspan(least, most, color=colour, alpha=0.2, label=name.replace("$", r"\$"))
        imf.axvline(median, color=colour)
    imf.set(xlabel="stellar mass (solar masses)", yticks=[], title="Stellar mass")
    if bands:
        imf.legend()

    z, halo = (
        summary["provenance"]["configuration"]["model"]["z_lens"],
        np.geomspace(3e11, 3e14, 60),
    )
    for name, mass, curve, colour in (
        ("Moster et al. 2013, on $M_{200}$", "M200", moster_2013, COLOURS[1]),
        (r"Behroozi et al. 2013, on $M_\mathrm{vir}$", "Mvir", behroozi_2013, COLOURS[2]),
    ):
        relation.loglog(halo, curve(halo, z), color=colour, label=name)
        relation.plot(draws[mass], draws["stellar_mass"], ".", color=colour, ms=2, alpha=0.4)
    relation.set(
        xlabel="halo mass (solar masses)", ylabel="stellar mass", title="Stars against halo"
    )
    relation.legend(fontsize="small")
    return figure


def trace_panels(posterior: Posterior, names: list[str]) -> Figure:
    figure = Figure(figsize=(13, 1.5 * -(-len(names) // 3) + 0.4), layout="constrained")
    for i, name in enumerate(names, 1):
        axes = figure.add_subplot(-(-len(names) // 3), 3, i)
        axes.plot(posterior.draws[name].T, linewidth=0.5)
        axes.set_ylabel(name, parse_math=False)
    return figure
