"""The page of the main job."""

from pathlib import Path
from typing import Any

from lensval.io.images import read_images
from lensval.io.posterior import POSTERIOR, read_posterior
from lensval.io.results import read_summary
from lensval.models.parameters import HEADLINE
from lensval.models.results import MAPS
from lensval.reporting.corner import corner_plot
from lensval.reporting.lens_figures import image_panels
from lensval.reporting.mass_figures import convergence_panels
from lensval.reporting.page import embed


def context(folder: Path, summary: dict[str, Any]) -> dict[str, Any]:
    fits = {case: read_summary(folder / case) for case in summary["cases"]}
    if not fits:
        return {}
    first, truth = next(iter(fits)), read_summary(folder / "mock")["truth"]
    posteriors = {case: read_posterior(folder / case / POSTERIOR) for case in fits}
    labels = {name: label for name, label in HEADLINE.items() if name in posteriors[first].draws}
    profiles = {case: fit["profiles"] for case, fit in fits.items()}
    return {
        "first": first,
        "images": embed(image_panels(read_images(folder / first / MAPS), fits[first])),
        "convergence": embed(
            convergence_panels(profiles, summary["cases"][first]["true_profiles"])
        ),
        "corner": embed(corner_plot(posteriors, labels, truth)),
    }
