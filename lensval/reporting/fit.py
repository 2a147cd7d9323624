"""The page of one fit."""

from pathlib import Path
from typing import Any

import numpy as np

from lensval.io.images import read_images
from lensval.io.posterior import POSTERIOR, read_posterior
from lensval.models.parameters import HEADLINE
from lensval.models.results import MAPS
from lensval.reporting.corner import corner_plot
from lensval.reporting.lens_figures import image_panels, psf_panels, stage_panels
from lensval.reporting.mass_figures import convergence_panels, stellar_panels, trace_panels
from lensval.reporting.page import embed

DERIVED = (
    "einstein_radius", "axis_ratio", "shear", "stellar_mass", "M200", "Mvir", "concentration",
    "dark_matter_fraction", "vrms", "fermat_",
)  # fmt: skip


def context(folder: Path, summary: dict[str, Any]) -> dict[str, Any]:
    posterior, maps = read_posterior(folder / POSTERIOR), read_images(folder / MAPS)
    labels = {name: label for name, label in HEADLINE.items() if name in posterior.draws}
    chain = read_posterior(folder / "epl" / POSTERIOR) if "epl" in summary else posterior
    traced = [
        name
        for name in (*HEADLINE, "e1", "e2", "gamma1", "gamma2", "log_likelihood")
        if name in chain.draws
    ]
    pixels, scale = "stages" in summary, summary["image"]["pixel_scale"]
    corrected = pixels and summary["provenance"]["configuration"]["model"]["psf_correction"]
    return {
        "headline": list(labels),
        "derived": [name for key in DERIVED for name in posterior.draws if name.startswith(key)],
        "published": against_published(summary["provenance"]["configuration"], summary),
        "images": embed(image_panels(maps, summary)),
        "stages": pixels and embed(stage_panels(maps, summary), dpi=80),
        "psf": corrected and embed(psf_panels(maps["psf_given"], maps["psf"], scale)),
        "convergence": embed(convergence_panels({"": summary["profiles"]})),
        "stars": "stellar_mass" in posterior.draws and embed(stellar_panels(posterior, summary)),
        "corner": labels and embed(corner_plot({"posterior": posterior}, labels)),
        "traces": chain.log_weights is None and embed(trace_panels(chain, traced)),
    }


def against_published(
    configuration: dict[str, Any], results: dict[str, Any]
) -> list[dict[str, Any]]:
    """Each published value that we have too, and the difference over the facing errors."""
    first = (results.get("epl") or {}).get("parameters", {})
    ours = results["parameters"] | {f"epl.{name}": row for name, row in first.items()}
    rows = []
    for name, (median, below, above) in (
        configuration.get("published", {}).get("values", {}).items()
    ):
        if (row := ours.get(name)) and row["median"] is not None:
            higher = row["median"] > median
            error = np.hypot(
                row["median"] - row["lower" if higher else "upper"], above if higher else below
            )
            theirs = {"median": median, "lower": median - below, "upper": median + above}
            rows.append(
                {
                    "name": name,
                    "ours": row,
                    "theirs": theirs,
                    "sigma": (row["median"] - median) / error,
                }
            )
    return rows
