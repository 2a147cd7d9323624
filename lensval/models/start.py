"""From the data alone to the best fit."""

from typing import Any

import numpy as np
from scipy.stats import chi2

from lensval.inference.least_squares import Optimum, least_squares
from lensval.inference.priors import Prior
from lensval.models import parameters
from lensval.models.descent import BestFit, chi_square, descend, polish, rough_widths
from lensval.models.model import LensModel, evaluate
from lensval.models.observation import Observation
from lensval.models.quasars import LABEL_REACH
from lensval.models.surrogate import Surrogate
from lensval.numerics.quadrature import Floats

_MASS_STARTS, _PROFILE_STARTS, _ESCAPES = 6, 6, 3
_POOR = 0.01  # how often the right model has a chi^2 that calls for a wider search
_WORTH_MOVING = 5.0  # in chi^2
_PRESSED, _WALK_STEPS = 0.02, 5  # of a prior's width from its bound
# Above this chi^2 per pixel the search starts again, until two ends agree to this fraction.
LOST, _SAME, _RESTARTS = 2.0, 0.01, 5
_WANDER, _ON_IMAGE = 0.25, 0.02  # of the ring: a restart's scatter in the centre; and too near


def find_best_fit(
    model: LensModel, prior: Prior, observation: Observation, rng: np.random.Generator
) -> BestFit:
    """Fit the quasars, then the mass to their positions, then the host, then everything."""
    direct = prior.mask(*model.scene.direct_light_names)
    shapes = prior.mask(*(n for n in prior.names if n.startswith("light_") and "flux" not in n))

    def stage(theta: Floats, **options: Any) -> BestFit:
        return descend(model, prior, theta, rough_widths(prior, theta), rng, **options)

    def cost(fit: BestFit) -> float:
        found = chi_square(model, prior, evaluate(model, fit.optimum.theta))
        return found if np.isfinite(found + fit.optimum.chi_square) else np.inf

    def misfit(fit: BestFit) -> float:
        return model.chi_square(evaluate(model, fit.optimum.theta).prediction.image)

    guess, pixels = first_guess(model, prior, observation), observation.used.sum()
    quasars = stage(guess, tolerance=1e4, moving=direct & ~shapes, image_only=True)

    def search(wander: float) -> BestFit:
        theta = _fit_positions(quasars.surrogate, prior, quasars.optimum.theta, wander, rng)
        return stage(stage(theta, tolerance=1e3, moving=~shapes).optimum.theta, tolerance=10)

    fit = search(0.0)
    for _ in range(_RESTARTS):
        if misfit(fit) < LOST * pixels:
            break
        again = search(_WANDER)
        confirmed = abs(misfit(again) / misfit(fit) - 1) < _SAME
        fit = min(fit, again, key=cost)
        if confirmed:
            break
    for _ in range(_ESCAPES if model.scene.settings.mass == "composite" else 0):
        poor = misfit(fit) > chi2.isf(_POOR, pixels)
        other = _other_profile(fit, prior, rng, release=not poor)
        if not poor and other.chi_square > fit.optimum.chi_square - _WORTH_MOVING:
            break
        # So far from the fit its surrogate misleads, and the stars are held while the rest settle.
        theta = stage(other.theta, tolerance=100, moving=~prior.mask("upsilon")).optimum.theta
        fit = min(fit, stage(theta, tolerance=10), key=cost)
    # A halo's cusp beside the stars' makes the likelihood rugged. Its pits press on these bounds.
    slopes = prior.mask("ml_gradient", "gamma_in") & prior.free
    room = np.minimum(fit.optimum.theta - prior.low, prior.high - fit.optimum.theta) / prior.width
    if np.any(room[slopes] < _PRESSED) or misfit(fit) > chi2.isf(_POOR, pixels):
        for moving in ~np.eye(len(slopes), dtype=bool)[slopes]:
            for end in (0.1, 0.9):
                theta = _walk(fit, prior, moving, prior.low + end * (prior.high - prior.low))
                theta = stage(theta, tolerance=10, moving=moving).optimum.theta
                fit = min(fit, stage(theta, tolerance=3), key=cost)
    return polish(model, prior, fit, rng)


def _walk(fit: BestFit, prior: Prior, moving: Any, end: Floats) -> Floats:
    """Take what is not `moving` to `end` in steps, while the rest follow along the valley."""
    theta = fit.optimum.theta
    for given in np.linspace(theta, end, _WALK_STEPS + 1)[1:]:
        theta = np.where(moving, theta, given)
        theta = least_squares(fit.surrogate.linearised, theta, prior, moving, 25).theta
    return theta


def _other_profile(fit: BestFit, prior: Prior, rng: np.random.Generator, release: bool) -> Optimum:
    """The best of several splits of stars and halo, in which the stars are held or `release`d.

    Where one of the two has vanished, its shape has no pull, and a descent can stop there.
    """
    model = fit.surrogate.model
    ring = np.hypot(*model.scene.quasars(model.values(fit.optimum.theta))[:2]).mean()
    drawn = prior.mask("r_s", "gamma_in", "ml_gradient", "upsilon")
    mass = ~prior.mask(*model.scene.direct_light_names)
    fits = []
    for _ in range(_PROFILE_STARTS):
        theta = np.where(drawn, rng.uniform(prior.low, prior.high), fit.optimum.theta)
        theta[prior.index("upsilon")] = rng.uniform(0.7, 2.5) * ring**2
        for moving, steps in ((prior.mask("kappa_s", *parameters.SOURCE), 4), (mass & ~drawn, 8)):
            theta = least_squares(fit.surrogate.linearised, theta, prior, moving, steps).theta
        fits.append(
            least_squares(
                fit.surrogate.linearised, theta, prior, release | ~prior.mask("upsilon"), 25
            )
        )
    return min(fits, key=lambda fit: fit.chi_square)


def first_guess(model: LensModel, prior: Prior, observation: Observation) -> Floats:
    """Quasars and lens on their brightest pixels, and sizes in proportion to the ring."""
    values = dict(zip(prior.names, prior.mean, strict=True))
    used, (x, y) = observation.used, observation.grid.coordinates()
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
    surrogate: Surrogate, prior: Prior, theta: Floats, wander: float, rng: np.random.Generator
) -> Floats:
    """The mass model that best explains the quasar images and their delays, of several starts."""
    settings = surrogate.model.scene.settings
    simple = prior.mask("theta_E", "kappa_s", "e1", "e2", "gamma1", "gamma2", *parameters.SOURCE)
    mass = prior.mask(*parameters.mass_names(settings), *parameters.SOURCE, *parameters.COSMOLOGY)
    # Misses are in host radii. The source plane has no singularities, so it comes first.
    weight = surrogate.model.values(theta)["host_R_sersic"] / 0.01

    def source_plane(theta: Floats) -> tuple[Floats, Floats]:
        misses, jacobian = surrogate.linearised(theta, "misses")
        return weight * misses, weight * jacobian

    def image_plane(theta: Floats) -> tuple[Floats, Floats]:
        return surrogate.linearised(theta, "points")

    x, y, _ = map(np.asarray, surrogate.model.scene.quasars(surrogate.model.values(theta)))
    ring, center = np.hypot(x, y).mean(), prior.index("center_x", "center_y")

    def rank(fit: Optimum) -> tuple[bool, float]:
        """A cusp on a quasar image has an endless Jacobian, which excuses any miss."""
        at_x, at_y = fit.theta[center]
        return np.hypot(x - at_x, y - at_y).min() < _ON_IMAGE * ring, fit.chi_square

    scatter = 0.1 * prior.mask("e1", "e2") + wander * ring * prior.mask("center_x", "center_y")
    fits = []
    for _ in range(_MASS_STARTS):
        start = least_squares(source_plane, rng.normal(theta, scatter), prior, simple).theta
        fits.append(least_squares(image_plane, start, prior, mass))
    return min(fits, key=rank).theta
