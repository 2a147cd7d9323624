"""lenstronomy, with the profile that a user would pick for each kind."""

from functools import cache
from importlib.metadata import version
from typing import Any

from astropy.cosmology import FlatLambdaCDM
from lenstronomy.Cosmo.lens_cosmo import LensCosmo
from lenstronomy.LensModel.lens_model import LensModel
from lenstronomy.LensModel.Profiles.sersic_utils import SersicUtil

from .imaging_model import ImagingModel
from .keyword_model import (
    Terms,
    is_round,
    nfw_keywords,
    same_sersic,
    stellar_gaussians,
    without,
)


@cache
def lens_model(*names: str) -> LensModel:
    # With the default, approximate Faddeeva function, one potential takes 0.1 s to integrate.
    settings = [{"use_scipy_wofz": True} if "GAUSS_DEC" in name else {} for name in names]
    return LensModel(list(names), profile_kwargs_list=settings)


def terms(kind: str, values: dict[str, Any]) -> Terms:
    """lenstronomy's names and keywords for a profile. Where it has a round form, that is used."""

    def by_shape(round_name: str, elliptical_name: str, kwargs: dict[str, Any]) -> Terms:
        if is_round(values):
            return [(round_name, without(kwargs, "e1", "e2"))]
        return [(elliptical_name, kwargs)]

    if kind in ("epl", "sis", "shear"):
        return [(kind.upper(), values)]
    if kind == "sheet":
        return [("CONVERGENCE", values)]
    if kind == "gaussian":
        return [("GAUSSIAN_ELLIPSE_KAPPA", {"amp": values["mass"], **without(values, "mass")})]
    if kind == "stellarmge":
        return [terms("gaussian", gaussian)[0] for gaussian in stellar_gaussians(**values)]
    if kind == "sersic":
        return by_shape("SERSIC", "SERSIC_ELLIPSE_GAUSS_DEC", sersic_keywords(**values))
    if kind == "nfw":
        return by_shape("NFW", "NFW_ELLIPSE_CSE", nfw_keywords(**values))
    if kind == "gnfw":
        return by_shape("GNFW", "GNFW_ELLIPSE_GAUSS_DEC", gnfw_keywords(**values))
    if kind == "gnfwmge":
        return [("GNFW_ELLIPSE_GAUSS_DEC", gnfw_keywords(**values))]
    return []


def sersic_keywords(k_eff: float, R_sersic: float, n_sersic: float, **shape: float) -> dict:
    k_eff, radius = same_sersic(k_eff, R_sersic, n_sersic, SersicUtil.b_n(n_sersic))
    return {"k_eff": k_eff, "R_sersic": radius, "n_sersic": n_sersic, **shape}


def gnfw_keywords(kappa_s: float, r_s: float, gamma_in: float, **shape: float) -> dict:
    alpha = lens_model("GNFW").lens_model.func_list[0].kappa_s_to_alpha_Rs(kappa_s, r_s, gamma_in)
    return {"Rs": r_s, "alpha_Rs": alpha, "gamma_in": gamma_in, **shape}


def lens_cosmo(z_lens: float, z_source: float, H0: float, Omega_m: float) -> LensCosmo:
    return LensCosmo(z_lens, z_source, FlatLambdaCDM(H0, Omega_m))


class Lenstronomy:
    name = "lenstronomy"
    version = version("lenstronomy")

    def profile(self, kind: str, **parameters: Any) -> Any:
        return self.lens([(kind, parameters)])

    def lens(self, components: list[tuple[str, dict[str, Any]]]) -> Any:
        parts = [terms(kind, values) for kind, values in components]
        if not all(parts):
            return None
        names, kwargs = zip(*(term for part in parts for term in part), strict=True)
        return Lens(lens_model(*names), list(kwargs))

    def distances(self, **cosmology: float) -> Any:
        distances = lens_cosmo(**cosmology)
        return distances.dd, distances.ds, distances.dds, distances.ddt


class Lens(ImagingModel):
    package = "lenstronomy"

    def arrival_times(
        self, x: Any, y: Any, beta_x: float, beta_y: float, **cosmology: float
    ) -> Any:
        fermat = self.model.fermat_potential(x, y, self.kwargs, beta_x, beta_y)
        return lens_cosmo(**cosmology).time_delay_units(fermat)
