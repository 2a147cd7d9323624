"""What lenstronomy and its descendants share: a model of named profiles, called with keywords."""

from typing import Any

import numpy as np
from scipy.special import gammaincinv

Terms = list[tuple[str, dict[str, Any]]]


class KeywordModel:
    """A `Profile` from a model with the methods of lenstronomy's LensModel."""

    def __init__(self, model: Any, kwargs: list[dict[str, Any]]) -> None:
        self.model, self.kwargs = model, kwargs

    def potential(self, x: Any, y: Any) -> Any:
        return self.model.potential(x, y, self.kwargs)

    def deflection(self, x: Any, y: Any) -> Any:
        return self.model.alpha(x, y, self.kwargs)

    def convergence(self, x: Any, y: Any) -> Any:
        return self.model.kappa(x, y, self.kwargs)

    def hessian(self, x: Any, y: Any) -> Any:
        xx, xy, _, yy = self.model.hessian(x, y, self.kwargs)
        return xx, xy, yy

    def magnification(self, x: Any, y: Any) -> Any:
        return self.model.magnification(x, y, self.kwargs)


def is_round(parameters: dict[str, Any]) -> bool:
    return not (np.any(parameters.get("e1", 0)) or np.any(parameters.get("e2", 0)))


def without(parameters: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in parameters.items() if name not in names}


def nfw_keywords(kappa_s: Any, r_s: Any, **shape: Any) -> dict[str, Any]:
    """These codes normalise a halo by the deflection of the round one at r_s."""
    return {"Rs": r_s, "alpha_Rs": 4 * kappa_s * r_s * (1 - np.log(2)), **shape}


def same_sersic(k_eff: float, radius: float, n: float, their_b: float) -> tuple[float, float]:
    """k_eff and R_sersic of the same density, for a code whose b_n is not the exact root."""
    exact = gammaincinv(2 * n, 0.5)
    return k_eff * np.exp(exact - their_b), radius * (their_b / exact) ** n


def stellar_gaussians(
    upsilon: float, ml_gradient: float, flux: Any, sigma: Any, **shape: Any
) -> list[dict[str, Any]]:
    """The parameters of the Gaussians of a stellar MGE."""
    columns = {"mass": upsilon * flux / sum(flux) * sigma**ml_gradient, "sigma": sigma, **shape}
    return [{name: float(column[i]) for name, column in columns.items()} for i in range(len(flux))]


def grid_keywords(scene: dict[str, Any]) -> dict[str, Any]:
    scale = scene["pixel_scale"]
    dec, ra = -scale * (np.array(scene["shape"]) - 1) / 2
    return {"ra_at_xy_0": ra, "dec_at_xy_0": dec, "transform_pix2angle": scale * np.eye(2)}


def source_keywords(scene: dict[str, Any]) -> list[dict[str, Any]]:
    return [{"amp": source["flux"], **without(source, "flux")} for source in scene["sources"]]
