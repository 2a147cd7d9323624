"""The page of several fits side by side."""

from pathlib import Path
from typing import Any

from lensval.io.posterior import POSTERIOR, read_posterior
from lensval.models.parameters import HEADLINE
from lensval.reporting.corner import COLOURS, corner_plot
from lensval.reporting.fit import DERIVED, against_published
from lensval.reporting.page import embed


def context(folder: Path, summary: dict[str, Any]) -> dict[str, Any]:
    fits, settings = summary["fits"], summary["provenance"]["configuration"]
    posteriors = {name: read_posterior(folder / f"{i}-{POSTERIOR}") for i, name in enumerate(fits)}
    present = dict.fromkeys(name for fit in fits.values() for name in fit["parameters"])
    drawn = dict(list(posteriors.items())[: len(COLOURS)])
    labels = {
        n: label for n, label in HEADLINE.items() if any(n in p.draws for p in drawn.values())
    }

    def basis(name: str) -> tuple[Any, ...]:
        """What two fits must share for their likelihoods to be of the same data, on one scale."""
        own = settings[name]
        data = (own.get(key) for key in ("data_sha256", "delays", "kinematics"))
        return *data, fits[name]["imaging_key"], (fits[name]["comparison"] or {}).get("data")

    keys = (*HEADLINE, "theta_E_", *DERIVED)
    return {
        "names": list(
            dict.fromkeys(
                n for k in keys for n in present if n == k or (k[-1] == "_" and n.startswith(k))
            )
        ),
        "comparable": [name for name in fits if basis(name) == basis(next(iter(fits)))],
        "published": {name: against_published(settings[name], fit) for name, fit in fits.items()},
        "corner": labels and embed(corner_plot(drawn, labels)),
    }
