"""The default priors of a lens model. Those of the mass follow Table 1 of Li et al. 2026."""

from fnmatch import fnmatchcase
from itertools import pairwise

import jax
import numpy as np

from lensval.cosmology import CONSTRAINTS
from lensval.inference.priors import Marginal, Prior
from lensval.io import InputError
from lensval.io.config import refuse_unknown
from lensval.mass import Accuracy
from lensval.models.observation import Observation
from lensval.models.parameters import (
    COSMOLOGY,
    SOURCE,
    build_lens,
    configurable_names,
    lens_light_names,
    perturber_names,
    quasar_names,
    scene_names,
)
from lensval.models.quasars import LABEL_REACH
from lensval.models.settings import Analysis, FitConfig, ModelSettings
from lensval.numerics.special import SERSIC_INDICES

Entries = dict[str, Marginal | float]

LIGHT_WIDTHS = (0.015, 1.0)
_MOST_UPSILON, _PAPERS_RING = 5, 1.25  # A larger ring than this holds more stars.
LOG_SMOOTHNESS = Marginal(uniform=(np.log(1e-4), np.log(100)))
_RANGES = {
    "*_n_sersic": SERSIC_INDICES,
    "*_R_sersic": (1e-6, 1e3),
    "host_e[12]": (-0.7, 0.7),
    "light_e[12]": (-0.7, 0.7),
    "H0": (1, 1e3),
    "Omega_m": (0, 1),
    "anisotropy": (-5, 0.9),
}
_BOTH: Entries = {
    "gamma1": Marginal(uniform=(-0.5, 0.5)),
    "gamma2": Marginal(uniform=(-0.5, 0.5)),
    "kappa_ext": 0.0,
    "H0": Marginal(uniform=(40, 120)),
    "Omega_m": Marginal(uniform=(0.05, 0.5)),
    "host_R_sersic": Marginal(log_uniform=(0.02, 3)),
    "host_n_sersic": Marginal(uniform=(0.5, 6)),
    "host_e1": Marginal(normal=(0, 0.25), bounds=(-0.5, 0.5)),
    "host_e2": Marginal(normal=(0, 0.25), bounds=(-0.5, 0.5)),
    "host_offset_x": 0.0,
    "host_offset_y": 0.0,
    "background_slope_x": 0.0,
    "background_slope_y": 0.0,
    "anisotropy": Marginal(uniform=(-0.3, 0.3)),
    "source_log_n": LOG_SMOOTHNESS,
    "source_log_rho": Marginal(normal=(2.1, 1.1)),
    "source_log_power": Marginal(uniform=(-15, 30)),
}
_MASS: dict[str, Entries] = {
    "epl": {
        "gamma": Marginal(uniform=(1.2, 2.8)),
        **dict.fromkeys(("e1", "e2"), Marginal(normal=(0, 0.25), bounds=(-0.5, 0.5))),
        **dict.fromkeys(("center_x", "center_y"), Marginal(normal=(0, 0.1), bounds=(-0.5, 0.5))),
    },
    "composite": {
        "upsilon": Marginal(uniform=(0, _MOST_UPSILON)),
        "ml_gradient": Marginal(uniform=(-0.6, 0.6)),
        "kappa_s": Marginal(uniform=(0, 1)),
        "r_s": Marginal(uniform=(2, 20)),
        "gamma_in": Marginal(uniform=(0.6, 2)),
        **dict.fromkeys(("e1", "e2"), Marginal(normal=(0, 0.25), bounds=(-0.2, 0.2))),
        **dict.fromkeys(("center_x", "center_y"), Marginal(normal=(0, 1), bounds=(-0.4, 0.4))),
    },
}


def known_light(config: FitConfig) -> dict[str, float]:
    """The parameters of the lens light if the configuration fixes them all, and otherwise none."""
    entries = {name: config.priors.get(name) for name in lens_light_names(config.model)}
    fixed = {name: entry for name, entry in entries.items() if isinstance(entry, float)}
    return fixed if len(fixed) == len(entries) else {}


def stated_priors(analysis: Analysis) -> Entries:
    """The priors that do not depend on the data: defaults, and those of the configuration."""
    entries = _BOTH | _MASS[analysis.model.mass] | _light_shapes(analysis.model) | analysis.priors
    if analysis.cosmology != "free":
        mean, covariance = CONSTRAINTS[analysis.cosmology]
        for name, pair in zip(
            COSMOLOGY, zip(mean, np.sqrt(np.diag(covariance)), strict=True), strict=True
        ):
            entries[name] = Marginal(normal=pair)
    return entries


def joint_prior(analysis: Analysis, entries: Entries) -> Prior:
    """With the correlation of H0 and Omega_m, where both are free under a named cosmology."""
    if analysis.cosmology == "free" or not all(
        isinstance(entries.get(n), Marginal) for n in COSMOLOGY
    ):
        return Prior(entries)
    (first, shared), (_, second) = CONSTRAINTS[analysis.cosmology].covariance
    return Prior(entries, ("Omega_m", "H0", shared / np.sqrt(first * second)))


def build_prior(config: FitConfig, observation: Observation) -> Prior:
    """The defaults, overridden by the configuration. Known lens light is left out."""
    settings, kinematics = config.model, config.kinematics is not None
    try:
        names = configurable_names(settings, config.images, kinematics)
        refuse_unknown(config.priors, names, "parameter")
    except ValueError as error:
        raise InputError(f"priors: {error}") from error
    entries = _from_data(config, observation) | stated_priors(config)
    if settings.mass == "composite" and "upsilon" not in config.priors:
        most = _MOST_UPSILON * max(1, config.ring / _PAPERS_RING) ** 2
        entries["upsilon"] = Marginal(uniform=(0, most))
    if not settings.common_source and settings.source == "pixels":
        entries |= dict.fromkeys(SOURCE, 0.0)  # Nothing then depends on them.
    names = [*scene_names(settings, kinematics), *quasar_names(config.images)]
    _refuse_out_of_range(config, Prior({name: entries[name] for name in names}))
    known = known_light(config)
    return joint_prior(config, {name: entries[name] for name in names if name not in known})


def _refuse_out_of_range(config: FitConfig, prior: Prior) -> None:
    """A prior may not reach where a profile is undefined, since a fit would drop that part."""
    inset = 1e-9 * (prior.high - prior.low)
    low, high = prior.low + inset, prior.high - inset
    for corner in (low, high, np.where(-low > high, low, high)):
        values = dict(zip(prior.names, corner, strict=True))
        lens = build_lens(config.model, values, Accuracy(min_axis_ratio=0.1))
        ranges = {
            name: _RANGES[pattern]
            for name in values
            for pattern in _RANGES
            if fnmatchcase(name, pattern)
        }
        conditions = jax.tree.map(np.asarray, lens).requirements() | {
            f"{name} must lie between {least:g} and {most:g}": least <= values[name] <= most
            for name, (least, most) in ranges.items()
        }
        for requirement, met in conditions.items():
            if not np.all(met):
                raise InputError(f"priors: {requirement}; narrow the prior, or give it bounds")


def _from_data(config: FitConfig, observation: Observation) -> Entries:
    """Wide priors whose only use of the data is to learn its units and where the images lie."""
    total, peak = np.abs(observation.image).sum(), np.abs(observation.image).max()
    ring, brightest = config.ring, peak / observation.pixel_scale**2
    flux = Marginal(uniform=(0, 30 * total))
    entries: Entries = {
        "theta_E": Marginal(uniform=(ring / 3, 2 * ring)),
        "source_x": Marginal(uniform=(-3 * ring, 3 * ring)),
        "source_y": Marginal(uniform=(-3 * ring, 3 * ring)),
        "host_brightness": Marginal(uniform=(0, 30 * brightest)),
        "background": Marginal(uniform=(-peak, peak)),
    }
    entries |= dict.fromkeys(perturber_names(config.model), Marginal(uniform=(0, ring)))
    entries |= {name: flux for name in lens_light_names(config.model) if "flux" in name}
    reach = LABEL_REACH * observation.pixel_scale
    for label, (x, y) in config.images.items():
        entries[f"x_{label}"] = Marginal(uniform=(x - reach, x + reach))
        entries[f"y_{label}"] = Marginal(uniform=(y - reach, y + reach))
        entries[f"flux_{label}"] = flux
    return entries


def _light_shapes(settings: ModelSettings) -> Entries:
    shared = dict.fromkeys(("center_x", "center_y"), Marginal(normal=(0, 0.1), bounds=(-0.5, 0.5)))
    if settings.lens_light == "sersic":
        own = {"R_sersic": Marginal(log_uniform=(0.05, 10)), "n_sersic": Marginal(uniform=(0.5, 8))}
        own |= dict.fromkeys(("e1", "e2"), Marginal(normal=(0, 0.25), bounds=(-0.5, 0.5)))
        return {f"light_{name}": entry for name, entry in (shared | own).items()}
    shared |= dict.fromkeys(("e1", "e2"), Marginal(normal=(0, 0.1), bounds=(-0.2, 0.2)))
    # One width to a bin, so that the Gaussians cannot swap places.
    bins = pairwise(np.geomspace(*LIGHT_WIDTHS, settings.gaussians + 1))
    return {
        f"light_{name}_{i}": entry
        for i, edges in enumerate(bins, 1)
        for name, entry in (shared | {"sigma": Marginal(log_uniform=edges)}).items()
    }
