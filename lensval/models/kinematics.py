"""The stellar kinematics that a lens model predicts.

The stars and the halo or power law are made concentric and coaxial with the light. The shear, the
perturbers and kappa_ext lie far from the stars and exert no force on them. Since kappa_ext is a
sheet of the lens model, the galaxy's own convergence is already its true one and is not rescaled.
"""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lensval import mass
from lensval.cosmology import FlatLCDM
from lensval.dynamics import Gaussians, Response, check_inclination
from lensval.io import InputError
from lensval.models import parameters
from lensval.models.observation import Spectra
from lensval.models.parameters import Values
from lensval.models.settings import ModelSettings
from lensval.numerics.geometry import axis_ratio
from lensval.numerics.quadrature import Floats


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
