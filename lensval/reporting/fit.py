"""The page of one fit."""

from pathlib import Path
from typing import Any

from lensval.io.images import read_images
from lensval.io.posterior import POSTERIOR, read_posterior
from lensval.models.fit import MAPS
from lensval.reporting.corner import corner_plot
from lensval.reporting.lens_figures import convergence_panels, image_panels
from lensval.reporting.page import embed

# The parameters that a reader looks at first.
LABELS = {
    "H0": "$H_0$",
    "ml_gradient": r"$\nabla M/L$",
    "gamma_in": r"$\gamma_\mathrm{in}$",
    "upsilon": r"$\Upsilon$",
    "kappa_s": r"$\kappa_s$",
    "r_s": "$r_s$",
    "theta_E": r"$\theta_E$",
    "gamma": r"$\gamma$",
    "kappa_ext": r"$\kappa_\mathrm{ext}$",
}


def context(folder: Path, summary: dict[str, Any]) -> dict[str, Any]:
    posterior = read_posterior(folder / POSTERIOR)
    labels = {name: label for name, label in LABELS.items() if name in posterior.draws}
    return {
        "headline": list(labels),
        "images": embed(image_panels(read_images(folder / MAPS), summary)),
        "convergence": embed(convergence_panels({"": summary["convergence"]})),
        "corner": embed(corner_plot({"posterior": posterior}, labels)) if labels else None,
    }
