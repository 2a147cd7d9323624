"""A model's parameters as lenstronomy's lists of keywords, and back. It imports no lenstronomy."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import gammaincinv, gammaln

from lensval import light, mass
from lensval.adapters.keyword_model import nfw_keywords, same_sersic
from lensval.io import InputError
from lensval.lensing import Lens
from lensval.models import parameters
from lensval.models.parameters import SHAPE
from lensval.models.settings import ModelSettings
from lensval.numerics.arrays import floats

Keywords = dict[str, Any]
Terms = list[tuple[str, Keywords]]
_NARROWEST = 0.002  # arcsec; a narrower Gaussian is as good as a point, and is widened to this
_HALO_WIDTHS = np.geomspace(1e-6, 300, 50)  # in units of r_s


def to_lenstronomy(
    settings: ModelSettings, values: Mapping[str, float], labels: Iterable[str]
) -> dict[str, Any]:
    """`kwargs_model`, and the lists kwargs_lens, kwargs_source, kwargs_lens_light and kwargs_ps.

    The halo becomes 50 Gaussians, since lenstronomy's own elliptical gNFW lacks the cusp's mass.
    A pixel source is left out. Fluxes are in the image's units, and brightnesses per arcsec^2.
    """
    shape = {name: values[name] for name in SHAPE}
    origin = {"ra_0": values["center_x"], "dec_0": values["center_y"]}
    lens: Terms = [
        *_galaxy(settings, values, shape),
        ("SHEAR", {"gamma1": values["gamma1"], "gamma2": values["gamma2"]} | origin),
        ("CONVERGENCE", {"kappa": values["kappa_ext"]}),
        *(
            (
                "SIS",
                {
                    "theta_E": p.ratio * values[f"theta_E_{p.follows or name}"],
                    "center_x": p.x,
                    "center_y": p.y,
                },
            )
            for name, p in settings.perturbers.items()
        ),
    ]
    stars = parameters.build_lens_light(settings, values)
    lens_light = (
        [_sersic(stars)]
        if settings.lens_light == "sersic"
        else [("GAUSSIAN_ELLIPSE", each) for each in _gaussians(stars, stars.flux)]
    )
    host = [_sersic(parameters.build_host(values))] if settings.source == "sersic" else []
    x, y, flux = np.reshape(
        [values[n] for n in parameters.quasar_names(labels)], (-1, 3)
    ).T.tolist()
    quasars: Terms = [("LENSED_POSITION", {"ra_image": x, "dec_image": y, "point_amp": flux})]
    parts = {"lens": lens, "source": host, "lens_light": lens_light, "ps": quasars}
    lists = (
        "lens_model_list",
        "source_light_model_list",
        "lens_light_model_list",
        "point_source_model_list",
    )
    names = {
        key: [name for name, _ in terms] for key, terms in zip(lists, parts.values(), strict=True)
    }
    return {"kwargs_model": names | {"z_lens": settings.z_lens, "z_source": settings.z_source}} | {
        f"kwargs_{part}": [keywords for _, keywords in terms] for part, terms in parts.items()
    }


def lens_from_lenstronomy(names: Sequence[str], kwargs_lens: Sequence[Keywords]) -> Lens:
    """The lens of a lens_model_list and its keywords."""
    return Lens(
        [_profile(name, keywords) for name, keywords in zip(names, kwargs_lens, strict=True)]
    )


def light_from_lenstronomy(names: Sequence[str], kwargs_light: Sequence[Keywords]) -> list[Any]:
    """The `light` profiles of a light_model_list and its keywords."""
    return [_light(name, **keywords) for name, keywords in zip(names, kwargs_light, strict=True)]


def _galaxy(settings: ModelSettings, values: Mapping[str, float], shape: Keywords) -> Terms:
    if settings.mass == "epl":
        return [("EPL", {"theta_E": values["theta_E"], "gamma": values["gamma"]} | shape)]
    stars, halo = parameters.build_galaxy(settings, values, mass.Accuracy()).values()
    widths = values["r_s"] * (
        _HALO_WIDTHS if settings.halo == "exact" else mass.PAPER_EXPANSION.widths
    )
    dark = {
        "amp": np.asarray(halo.gaussian_masses(widths)).tolist(),
        "sigma": np.maximum(widths, _NARROWEST).tolist(),
    }
    lit = [("GAUSSIAN_ELLIPSE_KAPPA", each) for each in _gaussians(stars, stars.masses)]
    return [*lit, ("MULTI_GAUSSIAN_ELLIPSE_KAPPA", dark | shape)]


def _gaussians(profile: Any, totals: Any) -> list[Keywords]:
    columns = {"amp": totals} | {name: getattr(profile, name) for name in ("sigma", *SHAPE)}
    return [{name: float(c[i]) for name, c in columns.items()} for i in range(len(totals))]


def sersic_conversion(n: float) -> tuple[float, float]:
    """For a b_n of 1.9992 n - 0.3271: its radius over ours, and its amplitude over flux / R^2."""
    b = gammaincinv(2 * n, 0.5)
    at_radius = np.exp(2 * n * np.log(b) - gammaln(2 * n + 1) - b) / np.pi
    amplitude, stretch = same_sersic(at_radius, 1.0, n, 1.9992 * n - 0.3271)
    return float(stretch), float(amplitude)


def _sersic(profile: Any) -> tuple[str, Keywords]:
    n, radius = float(profile.n_sersic), float(profile.R_sersic)
    stretch, amplitude = sersic_conversion(n)
    own = {
        "amp": float(profile.flux) * amplitude / radius**2,
        "R_sersic": stretch * radius,
        "n_sersic": n,
    }
    return "SERSIC_ELLIPSE", own | {name: float(getattr(profile, name)) for name in SHAPE}


def _light(name: str, amp: Any, **rest: Any) -> Any:
    if name in ("GAUSSIAN", "GAUSSIAN_ELLIPSE", "MULTI_GAUSSIAN", "MULTI_GAUSSIAN_ELLIPSE"):
        return light.MGE(amp, **rest)
    if name not in ("SERSIC", "SERSIC_ELLIPSE"):
        raise InputError(
            f"lenstronomy's light profile {name} has no counterpart; use Sersics or Gaussians"
        )
    stretch, amplitude = sersic_conversion(rest["n_sersic"])
    radius = rest.pop("R_sersic") / stretch
    return light.Sersic(amp / amplitude * radius**2, radius, **rest)


def _profile(name: str, keywords: Keywords) -> mass.Profile:
    renamed = {"ra_0": "center_x", "dec_0": "center_y", "amp": "mass", "Rs": "r_s"}
    own = {renamed.get(key, key): value for key, value in keywords.items()}
    match name:
        case "EPL" | "EPL_NUMBA" | "PEMD" | "SIE":
            return mass.EPL(gamma=own.pop("gamma", 2.0), **own)
        case "SIS" | "SHEAR" | "CONVERGENCE":
            return {"SIS": mass.SIS, "SHEAR": mass.Shear, "CONVERGENCE": mass.Sheet}[name](**own)
        case "GAUSSIAN_ELLIPSE_KAPPA":
            return mass.Gaussian(**own)
        case "MULTI_GAUSSIAN_ELLIPSE_KAPPA":
            masses = floats(own.pop("mass"))
            return mass.StellarMGE(masses.sum(), floats(0), masses, **own)
        case "NFW" | "NFW_ELLIPSE_CSE":
            kappa_s = own.pop("alpha_Rs") / nfw_keywords(1, own["r_s"])["alpha_Rs"]
            return mass.GNFW(kappa_s, gamma_in=floats(1), **own)
    raise InputError(f"lenstronomy's mass profile {name} has no counterpart; see docs/fitting.md")
