"""The named parameters of a lens model, and the lens and light that they describe."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np

from lensval import light, mass
from lensval.lensing import Lens
from lensval.models.settings import ModelSettings, Perturber
from lensval.numerics.arrays import floats

Values = Mapping[str, Any]

SHAPE = ("e1", "e2", "center_x", "center_y")
COSMOLOGY = ("H0", "Omega_m")
SOURCE = ("source_x", "source_y")
HOST = tuple(
    f"host_{name}"
    for name in ("brightness", "R_sersic", "n_sersic", "e1", "e2", "offset_x", "offset_y")
)
MATERN = ("source_log_n", "source_log_rho", "source_log_power")
BACKGROUND = ("background", "background_slope_x", "background_slope_y")
ANISOTROPY = ("anisotropy",)
# The parameters that a reader looks at first, and their symbols.
HEADLINE = {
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
RADIAL = {
    "epl": ("theta_E", "gamma"),
    "composite": ("upsilon", "ml_gradient", "kappa_s", "r_s", "gamma_in"),
}
_GAUSSIAN = ("flux", "sigma", *SHAPE)
_SERSIC = ("flux", "R_sersic", "n_sersic", *SHAPE)


def perturber_names(settings: ModelSettings) -> tuple[str, ...]:
    return tuple(f"theta_E_{name}" for name, p in settings.perturbers.items() if not p.follows)


def mass_names(settings: ModelSettings) -> tuple[str, ...]:
    environment = "gamma1", "gamma2", "kappa_ext", *perturber_names(settings)
    return *RADIAL[settings.mass], *SHAPE, *environment


def lens_light_names(settings: ModelSettings) -> tuple[str, ...]:
    if settings.lens_light == "sersic":
        return tuple(f"light_{name}" for name in _SERSIC)
    return tuple(f"light_{name}_{i + 1}" for i in range(settings.gaussians) for name in _GAUSSIAN)


def lit_parts(settings: ModelSettings, names: Iterable[str]) -> tuple[bool, ...]:
    """For the Sersic profile or each Gaussian of the lens light, whether `names` touch it."""
    touched = np.isin(lens_light_names(settings), list(names))
    parts = 1 if settings.lens_light == "sersic" else settings.gaussians
    return tuple(bool(row.any()) for row in touched.reshape(parts, -1))


def held_names(settings: ModelSettings) -> tuple[str, ...]:
    """What a fit holds at its best value: the widths of all Gaussians but the outer two.

    They blend in the PSF, so that many sets of widths give the same light and the same stars.
    """
    inner = range(1, settings.gaussians - 1) if settings.lens_light == "mge" else ()
    return tuple(f"light_sigma_{i}" for i in inner if settings.hold_inner_widths)


def inner_light_names(settings: ModelSettings) -> list[str]:
    """Every parameter of the Gaussians whose widths are held."""
    numbers = tuple(name.removeprefix("light_sigma") for name in held_names(settings))
    return [name for name in lens_light_names(settings) if name.endswith(numbers)]


def quasar_names(labels: Iterable[str]) -> tuple[str, ...]:
    return tuple(f"{name}_{label}" for label in labels for name in ("x", "y", "flux"))


def position_names(labels: Iterable[str]) -> list[str]:
    return [name for name in quasar_names(labels) if not name.startswith("flux")]


def scene_names(settings: ModelSettings, kinematics: bool = False) -> tuple[str, ...]:
    """Every parameter but those of the quasar images, which a mock works out for itself."""
    host = HOST if settings.source == "sersic" else MATERN
    lights = *host, *lens_light_names(settings), *BACKGROUND
    return *mass_names(settings), *COSMOLOGY, *SOURCE, *lights, *ANISOTROPY * kinematics


def configurable_names(
    settings: ModelSettings, labels: Iterable[str], kinematics: bool
) -> list[str]:
    """What may be given a prior. A fit of a pixel source starts from an EPL and a Sersic host."""
    early = (*RADIAL["epl"], *HOST) if settings.source == "pixels" else ()
    return list(dict.fromkeys([*scene_names(settings, kinematics), *quasar_names(labels), *early]))


def build_lens_light(settings: ModelSettings, values: Values) -> Any:
    if settings.lens_light == "sersic":
        return light.Sersic(**{name: values[f"light_{name}"] for name in _SERSIC})
    return light.MGE(**_gaussians(settings, values))


def build_host(values: Values) -> light.Sersic:
    """The host, offset from the quasar. `host_brightness` is its mean within R_sersic.

    Lensing conserves that brightness, so a mass-sheet transform leaves it alone.
    """
    return light.Sersic(
        flux=2 * jnp.pi * values["host_R_sersic"] ** 2 * values["host_brightness"],
        center_x=values["source_x"] + values["host_offset_x"],
        center_y=values["source_y"] + values["host_offset_y"],
        **{name: values[f"host_{name}"] for name in ("R_sersic", "n_sersic", "e1", "e2")},
    )


def build_galaxy(
    settings: ModelSettings, values: Values, accuracy: mass.Accuracy
) -> dict[str, Any]:
    """The parts of the main deflector, by name."""
    shape = {name: values[name] for name in SHAPE}
    if settings.mass == "epl":
        return {
            "power law": mass.EPL(values["theta_E"], values["gamma"], **shape, accuracy=accuracy)
        }
    halo = {name: values[name] for name in ("kappa_s", "r_s", "gamma_in")}
    stars = {name: values[name] for name in ("upsilon", "ml_gradient")}
    gnfw: Any = mass.GNFW
    if settings.halo == "20-gaussians":
        gnfw = partial(mass.GNFWMGE, expansion=mass.PAPER_EXPANSION)
    return {
        "stars": mass.StellarMGE(**stars, **_gaussians(settings, values), accuracy=accuracy),
        "halo": gnfw(**halo, **shape, accuracy=accuracy),
    }


def build_perturber(perturber: Perturber, leading_radius: Any) -> mass.SIS:
    return mass.SIS(perturber.ratio * leading_radius, floats(perturber.x), floats(perturber.y))


def build_parts(settings: ModelSettings, values: Values, accuracy: mass.Accuracy) -> dict[str, Any]:
    """The galaxy, shear about its centre, kappa_ext as a sheet in the plane, and the perturbers."""
    shear = mass.Shear(values["gamma1"], values["gamma2"], values["center_x"], values["center_y"])
    perturbers = {
        f"perturber {name}": build_perturber(p, values[f"theta_E_{p.follows or name}"])
        for name, p in settings.perturbers.items()
    }
    environment = {"shear": shear, "sheet": mass.Sheet(values["kappa_ext"])} | perturbers
    return build_galaxy(settings, values, accuracy) | environment


def build_lens(settings: ModelSettings, values: Values, accuracy: mass.Accuracy) -> Lens:
    return Lens(list(build_parts(settings, values, accuracy).values()))


def light_center(settings: ModelSettings, values: Values) -> tuple[Any, Any]:
    """The lens light's centroid."""
    stars = build_lens_light(settings, values)
    shares = stars.flux / stars.flux.sum()
    return jnp.sum(shares * stars.center_x), jnp.sum(shares * stars.center_y)


def _gaussians(settings: ModelSettings, values: Values) -> dict[str, Any]:
    numbers = range(1, settings.gaussians + 1)
    return {name: jnp.array([values[f"light_{name}_{i}"] for i in numbers]) for name in _GAUSSIAN}
