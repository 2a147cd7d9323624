"""PyAutoLens, on its NumPy path. Its points are (y, x), and its ellipticity is (e2, e1)."""

from importlib.metadata import version
from typing import Any

import autolens as al
import numpy as np

from .keyword_model import is_round, same_sersic, stellar_gaussians


def masses(kind: str, values: dict[str, Any]) -> list[Any]:
    """PyAutoLens measures a halo along its major axis, and a Gaussian along its minor one."""
    if kind == "stellarmge":
        return [masses("gaussian", gaussian)[0] for gaussian in stellar_gaussians(**values)]
    if kind == "shear":
        return [al.mp.ExternalShear(values["gamma1"], values["gamma2"])]
    if kind == "sheet":
        return [al.mp.MassSheet(kappa=values["kappa"])]
    centre = values.get("center_y", 0.0), values.get("center_x", 0.0)
    if kind == "sis":
        return [al.mp.IsothermalSph(centre, values["theta_E"])]
    shape = values.get("e2", 0.0), values.get("e1", 0.0)
    major = np.sqrt((1 + np.hypot(*shape)) / (1 - np.hypot(*shape)))
    if kind == "epl":
        return [al.mp.PowerLawIntermediate(centre, shape, values["theta_E"], values["gamma"])]
    if kind == "gaussian":
        peak = values["mass"] / (2 * np.pi * values["sigma"] ** 2)
        return [al.mp.Gaussian(centre, shape, peak, values["sigma"] / major)]
    if kind == "sersic":
        return [sersic(centre, shape, values["k_eff"], values["R_sersic"], values["n_sersic"])]
    if kind == "nfw" and is_round(values):
        return [al.mp.NFWSph(centre, values["kappa_s"], values["r_s"])]
    if kind == "nfw":
        return [al.mp.NFW(centre, shape, values["kappa_s"], values["r_s"] * major)]
    if kind in ("gnfw", "gnfwmge"):
        slope, radius = values["gamma_in"], values["r_s"] * major
        return [al.mp.gNFW(centre, shape, values["kappa_s"], slope, radius)]
    return []


def sersic(centre: Any, shape: Any, k_eff: float, radius: float, n: float) -> Any:
    their_b = al.mp.Sersic(sersic_index=n).sersic_constant
    return al.mp.Sersic(centre, shape, *same_sersic(k_eff, radius, n, their_b), n)


class PyAutoLens:
    name = "pyautolens"
    version = version("autolens")

    def profile(self, kind: str, **parameters: Any) -> Any:
        return self.lens([(kind, parameters)])

    def lens(self, components: list[tuple[str, dict[str, Any]]]) -> Any:
        parts = [masses(kind, values) for kind, values in components]
        if not all(parts):
            return None
        named = {
            f"mass_{i}_{j}": mass for i, part in enumerate(parts) for j, mass in enumerate(part)
        }
        return Galaxy(al.Galaxy(redshift=0.5, **named))


def grid(x: Any, y: Any) -> Any:
    return al.Grid2DIrregular(np.column_stack([y, x]))


class Galaxy:
    def __init__(self, galaxy: Any) -> None:
        self.galaxy, self.calculator = galaxy, al.LensCalc.from_mass_obj(galaxy)

    def potential(self, x: Any, y: Any) -> Any:
        return np.array(self.galaxy.potential_2d_from(grid(x, y)))

    def deflection(self, x: Any, y: Any) -> Any:
        return np.array(self.galaxy.deflections_yx_2d_from(grid(x, y))).T[::-1]

    def convergence(self, x: Any, y: Any) -> Any:
        return np.array(self.galaxy.convergence_2d_from(grid(x, y)))

    def hessian(self, x: Any, y: Any) -> Any:
        yy, xy, _, xx = self.calculator.hessian_from(grid(x, y))
        return xx, xy, yy

    def magnification(self, x: Any, y: Any) -> Any:
        return np.array(self.calculator.magnification_2d_via_hessian_from(grid(x, y)))
