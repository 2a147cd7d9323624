"""A fit in the COOLEST standard (Galan et al. 2023), with the profiles that it has.

COOLEST has no Gaussians and no gNFW. A Gaussian of the light is a Sersic of index 1/2, but the
stars and halo of a composite lens cannot be written; `meta` says what is missing.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lensval.io import InputError
from lensval.models import parameters
from lensval.models.exchange import sersic_conversion
from lensval.models.stored import StoredFit
from lensval.numerics.geometry import axis_ratio

Profile = tuple[str, dict[str, Any]]


def to_coolest(fit: StoredFit) -> dict[str, Any]:
    """Point estimates are the best fit. Its shear is about the origin, so the source is moved."""
    if fit.config.data.axes == "array":
        raise InputError('COOLEST has its angles on the sky; fit again without data.axes = "array"')
    settings, values = fit.config.model, fit.values
    shear = complex(values["gamma1"], values["gamma2"])
    moved = shear * complex(values["center_x"], -values["center_y"])
    galaxy: list[Profile] = []
    if settings.mass == "epl":
        own = {name: name for name in ("theta_E", "gamma", "center_x", "center_y")}
        galaxy = [("PEMD", own | _shape(values["e1"], values["e2"]))]
    field: list[Profile] = [
        ("ExternalShear", {"gamma_ext": abs(shear), "phi_ext": _east_of_north(shear)}),
        ("ConvergenceSheet", {"kappa_s": "kappa_ext"}),
    ]
    x, y, flux = np.reshape(
        [values[n] for n in parameters.quasar_names(fit.config.images)], (-1, 3)
    ).T
    source: list[Profile] = [
        ("LensedPS", {"ra_list": list(x), "dec_list": list(y), "amps": list(flux)})
    ]
    if settings.source == "sersic":
        shifted = {
            "source_x": values["source_x"] - moved.real,
            "source_y": values["source_y"] - moved.imag,
        }
        source += _sersics(parameters.build_host(values | shifted))
    light = _sersics(parameters.build_lens_light(settings, values))
    entities: list[tuple[str, float, list[Profile], list[Profile] | None]] = [
        ("lens", settings.z_lens, galaxy, light),
        ("environment", settings.z_lens, field, None),
    ]
    for name, p in settings.perturbers.items():
        radius = p.ratio * values[f"theta_E_{p.follows}"] if p.follows else f"theta_E_{name}"
        sis = {"theta_E": radius, "q": 1.0, "phi": 0.0, "center_x": p.x, "center_y": p.y}
        entities.append((name, settings.z_lens, [("SIE", sis)], []))
    entities.append(("source", settings.z_source, [], source))
    missing = ["the stars' mass and the gNFW halo"] * (settings.mass == "composite")
    missing += ["the pixel source"] * (settings.source == "pixels")
    grid = {"fits_file": {"path": None}, "num_pix_x": 0, "num_pix_y": 0}
    grid |= {"field_of_view_x": [0, 0], "field_of_view_y": [0, 0]}
    return {
        "standard": "COOLEST",
        "mode": "MAP",
        "coordinates_origin": {"ra": "00h00m00s", "dec": "+00d00m00s"},
        "cosmology": {
            "astropy_name": "FlatLambdaCDM",
            "H0": values["H0"],
            "Om0": values["Omega_m"],
        },
        "instrument": {
            "name": "",
            "band": "",
            "pixel_size": fit.summary["image"]["pixel_scale"],
            "readout_noise": 0.0,
            "psf": {"type": "PixelatedPSF", "description": "not written", "pixels": grid},
        },
        "observation": {
            "pixels": grid,
            "noise": {"type": None},
            "mag_zero_point": fit.summary["image"]["zero_point"],
            "mag_sky_brightness": None,
            "exposure_time": None,
        },
        "lensing_entities": [_entity(fit, i, *entity) for i, entity in enumerate(entities)],
        "likelihoods": None,
        "meta": {
            "lensval": fit.summary["provenance"]["versions"]["lensval"],
            "not_written": missing,
        },
    }


def _east_of_north(spin_two: complex) -> float:
    """The angle of e1 + i e2 or of a shear, in degrees within (-90, 90]."""
    return 90 - (-np.degrees(np.angle(spin_two)) / 2) % 180


def _shape(e1: float, e2: float) -> dict[str, Any]:
    return {"q": float(axis_ratio(e1, e2)), "phi": _east_of_north(complex(e1, e2))}


def _sersics(light: Any) -> list[Profile]:
    radius, n = (
        (light.R_sersic, float(light.n_sersic))
        if hasattr(light, "R_sersic")
        else (light.sigma * np.sqrt(2 * np.log(2)), 0.5)
    )
    stretch, amplitude = sersic_conversion(n)
    rows = np.atleast_2d(
        np.transpose([light.flux, radius, light.e1, light.e2, light.center_x, light.center_y])
    )
    return [
        (
            "Sersic",
            {"I_eff": flux * amplitude / size**2, "theta_eff": stretch * size, "n": n}
            | _shape(e1, e2)
            | {"center_x": x, "center_y": y},
        )
        for flux, size, e1, e2, x, y in rows.tolist()
    ]


def _entity(
    fit: StoredFit,
    index: int,
    name: str,
    z: float,
    mass: list[Profile],
    light: list[Profile] | None,
) -> dict[str, Any]:
    kind = "MassField" if light is None else "Galaxy"
    models = {"mass": mass} | ({} if light is None else {"light": light})
    return {"type": kind, "name": name, "redshift": z} | {
        f"{part}_model": [
            _profile(fit, f"{index}-{kind.lower()}-{part}-{i}-{profile}", profile, entries)
            for i, (profile, entries) in enumerate(profiles)
        ]
        for part, profiles in models.items()
    }


def _profile(
    fit: StoredFit, identity: str, kind: str, entries: Mapping[str, Any]
) -> dict[str, Any]:
    """An entry is a value, or the name of one of our parameters, which adds its posterior."""

    def parameter(key: str, entry: Any) -> dict[str, Any]:
        named = isinstance(entry, str)
        row = fit.summary["parameters"].get(entry, {}) if named else {}
        statistics = {"median": "median", "percentile_16th": "lower", "percentile_84th": "upper"}
        return {
            "id": f"{identity}-{key}",
            "fixed": named and not row,
            "point_estimate": {"value": fit.values[entry] if named else entry},
            "posterior_stats": {"mean": None}
            | {k: row.get(ours) for k, ours in statistics.items()},
            "prior": {"type": None},
        }

    return {
        "type": kind,
        "id": identity,
        "parameters": {k: parameter(k, v) for k, v in entries.items()},
    }
