"""Stellar kinematics of a lens model: the measurements, and what the model predicts for them.

The stars and the halo or power law are made concentric and coaxial with the light. The shear, the
perturbers and kappa_ext lie far from the stars and exert no force on them. Since kappa_ext is a
sheet of the lens model, the galaxy's own convergence is already its true one and is not rescaled.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lensval import mass
from lensval.cosmology import FlatLCDM
from lensval.dynamics import Bins, Gaussians, Response, Viewing, check_inclination
from lensval.io import InputError
from lensval.io.tables import read_table
from lensval.models import parameters
from lensval.models.data_files import Kinematics
from lensval.models.observation import Spectra
from lensval.models.parameters import Values
from lensval.models.settings import ModelSettings
from lensval.numerics.geometry import axis_ratio
from lensval.numerics.quadrature import Floats

COLUMNS = ("x", "y", "bin", "vrms", "error")
MAX_SPAXELS = 10_000


def read_spectra(settings: Kinematics, folder: Path) -> Spectra:
    if not settings.table:
        return spectra_of(settings)
    table = read_table(folder / settings.table, COLUMNS, max_rows=MAX_SPAXELS)
    columns = table.numbers(COLUMNS, x="arcsec", y="arcsec", vrms="km/s", error="km/s")
    _, first, bins = np.unique(columns["bin"], return_index=True, return_inverse=True)
    measured = np.array([columns["vrms"], columns["error"]])
    for problem, rows in {
        "every cell must hold a number": ~np.isfinite(list(columns.values())).all(axis=0),
        "vrms and error must be positive": (measured <= 0).any(axis=0),
        "a bin's rows must share vrms and error": (measured != measured[:, first[bins]]).any(
            axis=0
        ),
    }.items():
        if rows.any():
            raise InputError(f"{table.path}, {table.places[rows.argmax()]}: {problem}")
    return spectra_of(settings, columns)


def spectra_of(settings: Kinematics, spaxels: Mapping[str, Any] | None = None) -> Spectra:
    """The measurements in one aperture, or in the bins of a table with the `COLUMNS`."""
    if spaxels and settings.spaxel:
        bins = Bins.spaxels(spaxels["x"], spaxels["y"], spaxels["bin"], settings.spaxel)
        first = np.unique(spaxels["bin"], return_index=True)[1]
        vrms, error = spaxels["vrms"][first], spaxels["error"][first]
    else:
        bins = Bins.aperture(settings.aperture or 0)
        vrms, error = (np.array([v] if v else []) for v in (settings.vrms, settings.error))
    return Spectra(
        bins, Viewing(settings.inclination, settings.seeing), vrms, error, settings.shared_error
    )


def whitening(
    settings: ModelSettings, values: Values, spectra: Spectra, response: Response
) -> Floats:
    """The inverse root of the measurements' covariance.

    The shared error scales the model of `values`. Scaling the noisy data would bias a fit low.
    """
    shared = (
        spectra.shared_error
        * np.asarray(_predict_vrms(settings, jax.tree.map(np.asarray, values), response))[
            : len(spectra.vrms)
        ]
    )
    return np.linalg.inv(np.linalg.cholesky(np.diag(spectra.error**2) + np.outer(shared, shared)))


def tabulate(
    settings: ModelSettings, values: Values, spectra: Spectra, least_axis_ratio: float
) -> Response:
    """The Jeans model for the lens light of `values`."""
    light = parameters.build_lens_light(settings, values)
    shapes = axis_ratio(light.e1, light.e2)
    try:
        check_inclination(
            spectra.viewing.inclination, np.append(shapes, axis_ratio(values["e1"], values["e2"]))
        )
    except ValueError as error:
        raise InputError(f"kinematics.inclination: {error}") from error
    major_axis = float(np.angle(light.flux @ (light.e1 + 1j * light.e2))) / 2
    tracer = Gaussians(light.flux, light.sigma, shapes)
    return Response(tracer, spectra.bins.rotated(major_axis), spectra.viewing, least_axis_ratio)


def predict_vrms(settings: ModelSettings, values: Values, response: Response) -> Array:
    """V_rms in each bin, in km/s. It depends on Omega_m, and not on H0."""
    cosmology = FlatLCDM(values["H0"], values["Omega_m"])
    solar_masses = cosmology.critical_surface_density(settings.z_lens, settings.z_source)
    *stars, smooth = parameters.build_galaxy(settings, values, mass.Accuracy()).values()
    return response.vrms(
        solar_masses * (stars[0].masses if stars else jnp.zeros(settings.gaussians)),
        solar_masses * smooth.gaussian_masses(Response.WIDTHS),
        axis_ratio(smooth.e1, smooth.e2),
        cosmology.kpc_per_arcsec(settings.z_lens),
        values["anisotropy"],
    )


_predict_vrms = eqx.filter_jit(predict_vrms)
