"""Masses, radii and profiles that follow from a model's parameters."""

from dataclasses import replace
from functools import partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.interpolate import CubicSpline

from lensval import mass
from lensval.cosmology import FlatLCDM
from lensval.inference.priors import Prior
from lensval.io.posterior import Posterior
from lensval.mass.overdensity import concentration, virial_overdensity
from lensval.models import parameters
from lensval.models.parameters import Values
from lensval.models.scene import Scene
from lensval.models.settings import ModelSettings
from lensval.numerics.geometry import axis_ratio
from lensval.numerics.quadrature import Floats
from lensval.numerics.threads import map_batches

RADII = np.geomspace(0.03, 10, 26)
_TURNS = np.exp(2j * np.pi * (np.arange(12) + 0.5) / 12)
_UNITS = {
    **dict.fromkeys(("stellar_mass", "M200", "Mvir"), "solMass"),
    **dict.fromkeys(
        ("einstein_radius", "theta_E", "r_s", "center", "source_x", "source_y"), "arcsec"
    ),
    **dict.fromkeys(("upsilon", "fermat"), "arcsec2"),
    "vrms": "km / s",
    "H0": "km / (s Mpc)",
    "mass_to_light": "solMass per unit of flux",
}


def with_derived(posterior: Posterior, scene: Scene, prior: Prior, first: int) -> Posterior:
    """The posterior with every draw's derived quantities, profiles and units."""
    shape = posterior.draws["log_likelihood"].shape
    given = prior.fixed | scene.known_light | posterior.draws
    names = *prior.names, *scene.known_light
    values = {name: np.broadcast_to(given[name], shape).ravel() for name in names}
    scalars, profiles = (
        {name: array.reshape(shape + array.shape[1:]) for name, array in part.items()}
        for part in derive(scene, values, first)
    )
    draws = posterior.draws | scalars
    units = {n: unit for n in draws | profiles for key, unit in _UNITS.items() if n.startswith(key)}
    return replace(posterior, draws=draws, profiles=profiles, radii=RADII, units=units)


def derive(
    scene: Scene, values: dict[str, Floats], first: int = 0
) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """Scalars, and profiles on `RADII`, for arrays of values. Each has its own cosmology.

    Fermat potentials are measured from that of image number `first`.
    """
    rows, labels = np.column_stack(list(values.values())), scene.labels
    scalars, profiles, enclosed, fermat = map_batches(
        partial(_derive, scene, tuple(values)), rows, 32
    )
    scalars["einstein_radius"] = _where_unity(np.sum(list(enclosed.values()), axis=0))
    for i in set(range(len(labels))) - {first}:
        scalars[f"fermat_{labels[first]}_{labels[i]}"] = fermat[:, i] - fermat[:, first]
    if "halo" in enclosed:
        share = enclosed["halo"] / (enclosed["halo"] + enclosed["stars"])
        basis = CubicSpline(np.log(RADII), np.eye(len(RADII)))(np.log(scalars["einstein_radius"]))
        scalars["dark_matter_fraction"] = np.sum(basis * share, axis=1)
        scalars |= halo_masses(scene.settings, values)
    return scalars, profiles


def halo_masses(settings: ModelSettings, values: Values) -> dict[str, Floats]:
    """M200, its concentration, and Mvir, of the sphere with rho_s = kappa_s Sigma_crit / r_s."""
    cosmology, z = FlatLCDM(values["H0"], values["Omega_m"]), settings.z_lens
    kpc, critical, surface = jax.device_get(_scales(cosmology, z, settings.z_source))
    r_s = values["r_s"] * kpc
    rho_s = values["kappa_s"] * surface / kpc**2 / r_s

    def within(overdensity: Any) -> tuple[Floats, Floats]:
        size = concentration(overdensity * critical / rho_s, values["gamma_in"])
        return 4 / 3 * np.pi * (size * r_s) ** 3 * overdensity * critical, size

    (m200, c200), virial = within(200), virial_overdensity(z, values["Omega_m"])
    return {"M200": m200, "concentration": c200, "Mvir": within(virial)[0]}


def mean_convergences(
    settings: ModelSettings, values: Values, accuracy: mass.Accuracy, radii: Any
) -> dict[str, Array]:
    """Within circles about the light's centre, for its parts and the sheet: <alpha_r> / R."""
    x, y = _circles(settings, values, radii)

    def mean(part: mass.Profile) -> Array:
        alpha_x, alpha_y = part.deflection(x, y)
        return jnp.mean(alpha_x * _TURNS.real + alpha_y * _TURNS.imag, axis=1) / radii

    parts = parameters.build_galaxy(settings, values, accuracy)
    return {name: mean(part) for name, part in parts.items()} | {
        "sheet": jnp.full(len(radii), values["kappa_ext"])
    }


def light_profile(settings: ModelSettings, values: Values) -> Array:
    """The lens light's flux per arcsec^2, averaged on circles of `RADII`."""
    light = parameters.build_lens_light(settings, values)
    return light.brightness(*_circles(settings, values, RADII)).mean(axis=1)


def _circles(settings: ModelSettings, values: Values, radii: Floats) -> tuple[Array, Array]:
    x, y = parameters.light_center(settings, values)
    return x + radii[:, None] * _TURNS.real, y + radii[:, None] * _TURNS.imag


@eqx.filter_jit
def _scales(cosmology: FlatLCDM, z_lens: float, z_source: float) -> tuple[Array, Array, Array]:
    surface = cosmology.critical_surface_density(z_lens, z_source)
    return cosmology.kpc_per_arcsec(z_lens), cosmology.critical_density(z_lens), surface


@eqx.filter_jit
def _derive(scene: Scene, names: tuple[str, ...], rows: Floats) -> Any:
    settings = scene.settings

    def one(row: Any) -> Any:
        values = dict(zip(names, jnp.unstack(row), strict=True))
        parts = parameters.build_galaxy(settings, values, scene.accuracy)
        circles = _circles(settings, values, RADII)
        profiles = {
            f"kappa_{n.replace(' ', '_')}": p.convergence(*circles).mean(axis=1)
            for n, p in parts.items()
        }
        trace = scene.trace_points(values)
        scalars = {
            "axis_ratio": axis_ratio(values["e1"], values["e2"]),
            "shear": jnp.hypot(values["gamma1"], values["gamma2"]),
        } | ({"vrms": trace.vrms[0]} if len(trace.vrms) == 1 else {})
        if "stars" in parts:
            cosmology = FlatLCDM(values["H0"], values["Omega_m"])
            critical = cosmology.critical_surface_density(settings.z_lens, settings.z_source)
            scalars["stellar_mass"] = critical * parts["stars"].masses.sum()
            light = light_profile(settings, values)
            profiles["mass_to_light"] = critical * profiles["kappa_stars"] / light
        enclosed = mean_convergences(settings, values, scene.accuracy, RADII)
        return scalars, profiles, enclosed, trace.fermat

    return jax.vmap(one)(rows)


def _where_unity(mean_convergence: Floats) -> Floats:
    """The outermost radius at which each row falls through 1, or NaN."""
    fine = np.linspace(np.log(RADII[0]), np.log(RADII[-1]), 600)
    excess = CubicSpline(np.log(RADII), np.nan_to_num(mean_convergence) - 1, axis=1)(fine)
    last = np.clip(len(fine) - 1 - np.argmax(excess[:, ::-1] > 0, axis=1), 0, len(fine) - 2)
    before, after = np.take_along_axis(excess, np.c_[last, last + 1], axis=1).T
    crossing = fine[last] + (fine[1] - fine[0]) * before / (before - after)
    return np.where((before > 0) & (after <= 0), np.exp(crossing), np.nan)
