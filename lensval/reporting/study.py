"""The page of a study: each variant's bias, and its shift from the first."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from lensval.reporting.corner import COLOURS
from lensval.reporting.page import embed

NOTES = {
    "excess_chi_square": "Image χ² less its pixels",
    "points_chi_square": "χ² of positions, delays, kinematics",
    "rays_chi_square": "χ² of the rays",
    "H0_r_s_correlation": "Correlation of H0 with ln r_s",
}


def context(folder: Path, summary: dict[str, Any]) -> dict[str, Any]:
    variants = summary["variants"]
    targets = list(dict.fromkeys(name for v in variants.values() for name in v["targets"]))
    figure = Figure(
        figsize=(3.2 * len(targets) + 1.5, 0.45 * len(variants) + 1.1), layout="constrained"
    )
    for axes, target in zip(
        figure.subplots(1, len(targets), sharey=True, squeeze=False)[0], targets, strict=True
    ):
        for row, variant in enumerate(variants.values()):
            if scores := variant["scores"].get(target):
                bias = scores["bias"]
                axes.errorbar(
                    bias["value"], row, xerr=scores["sigma"]["value"], color="0.85", linewidth=8
                )
                axes.errorbar(
                    bias["value"], row, xerr=bias["error"], fmt="o", color=COLOURS[0], ms=4
                )
        axes.axvline(0, color="black", linewidth=1)
        axes.set(xlabel=f"bias in {target}", ylim=(len(variants) - 0.5, -0.5))
        axes.set_yticks(range(len(variants)), list(variants))
    notes = {
        key: label
        for key, label in NOTES.items()
        if any(key in v["notes"] for v in variants.values())
    }
    return {"targets": targets, "notes": notes, "figure": embed(figure)}
