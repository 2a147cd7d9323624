"""From the data alone to the best fit."""

from typing import Any

import numpy as np

from lensval.inference.least_squares import least_squares
from lensval.inference.priors import Prior
from lensval.models import parameters
from lensval.models.compression import Surrogate
from lensval.models.descent import BestFit, descend, polish
from lensval.models.model import LensModel
from lensval.models.observation import Observation
from lensval.models.priors import LABEL_REACH
from lensval.numerics.quadrature import Floats

_MASS_STARTS = 6


def find_best_fit(
    model: LensModel, prior: Prior, observation: Observation, rng: np.random.Generator
) -> BestFit:
    """Fit the quasars, then the mass to their positions, then the host, then everything."""
    direct = prior.mask(*model.scene.direct_light_names)
    shapes = prior.mask(*(n for n in prior.names if n.startswith("light_") and "flux" not in n))

    def stage(theta: Floats, **options: Any) -> BestFit:
        widths = np.minimum(0.03 * prior.width, 0.1 * np.abs(theta) + 0.01)
        return descend(model, prior, theta, widths, rng, **options)

    fit = stage(
        _first_guess(model, prior, observation),
        tolerance=1e4,
        moving=direct & ~shapes,
        image_only=True,
    )
    fit = stage(
        _fit_positions(fit.surrogate, prior, fit.optimum.theta, rng), tolerance=1e3, moving=~shapes
    )
    return polish(model, prior, stage(fit.optimum.theta, tolerance=10), rng)


def _first_guess(model: LensModel, prior: Prior, observation: Observation) -> Floats:
    """Quasars and lens on their brightest pixels, and sizes in proportion to the ring."""
    values, (x, y) = model.values(prior.mean), observation.grid.coordinates()
    used = np.isfinite(observation.sigma)
    background = np.quantile(observation.image[used], 0.1)
    image = np.where(used, observation.image - background, 0)

    def peak(near_x: float, near_y: float, reach: float) -> tuple[float, float, float]:
        distance = np.hypot(x - near_x, y - near_y)
        pixel = np.argmax(np.where(distance <= max(reach, distance.min()), image, -np.inf))
        return (
            x.flat[pixel],
            y.flat[pixel],
            image.flat[pixel] * observation.psf.sum() / observation.psf.max(),
        )

    reach = 0.75 * LABEL_REACH * observation.pixel_scale
    quasars = np.array(
        [peak(values[f"x_{n}"], values[f"y_{n}"], reach) for n in model.scene.labels]
    )
    radii = np.hypot(quasars[:, 0], quasars[:, 1])
    lens_x, lens_y, _ = peak(0, 0, radii.min() / 3)
    ring, extended = radii.mean(), max(image.sum() - quasars[:, 2].sum(), np.abs(image).sum() / 20)
    fluxes = [name for name in values if name.startswith("light_flux")]
    guesses = {
        "background": background,
        "theta_E": ring,
        "upsilon": ring**2,
        "kappa_s": 0.05,
        "light_R_sersic": ring,
        "light_n_sersic": 3,
        "host_R_sersic": ring / 5,
        "host_n_sersic": 1.5,
        "host_brightness": extended / (5 * ring**2),
        **dict(zip(parameters.quasar_names(model.scene.labels), quasars.flat, strict=True)),
        **{name: extended * 2.0 ** (i - len(fluxes) - 1) for i, name in enumerate(fluxes)},
        **{name: lens_x for name in values if "center_x" in name},
        **{name: lens_y for name in values if "center_y" in name},
    }
    return np.clip(
        [guesses.get(name, value) for name, value in values.items()], prior.low, prior.high
    )


def _fit_positions(
    surrogate: Surrogate, prior: Prior, theta: Floats, rng: np.random.Generator
) -> Floats:
    """The mass model that best explains the quasar images and their delays, of several starts."""
    settings = surrogate.model.scene.settings
    simple = prior.mask("theta_E", "kappa_s", "e1", "e2", "gamma1", "gamma2", *parameters.SOURCE)
    mass = prior.mask(*parameters.mass_names(settings), *parameters.SOURCE, *parameters.COSMOLOGY)
    # Misses are in host radii. The source plane has no singularities, so it comes first.
    weight = surrogate.model.values(theta)["host_R_sersic"] / 0.01

    def source_plane(theta: Floats) -> tuple[Floats, Floats]:
        misses, jacobian = surrogate.linearised_misses(theta)
        return weight * misses, weight * jacobian

    def image_plane(theta: Floats) -> tuple[Floats, Floats]:
        misfit, jacobian = surrogate.linearised(theta)
        return misfit[len(surrogate.target) :], jacobian[len(surrogate.target) :]

    fits = []
    for _ in range(_MASS_STARTS):
        start = theta + prior.mask("e1", "e2") * rng.normal(0, 0.1, len(theta))
        start = least_squares(source_plane, start, prior, simple).theta
        fits.append(least_squares(image_plane, start, prior, mass))
    return min(fits, key=lambda fit: fit.chi_square).theta
