"""The best fit near a starting point."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lensval.inference.least_squares import Optimum, least_squares
from lensval.inference.priors import Prior
from lensval.models.anchors import SNAPSHOTS, choose_anchors
from lensval.models.compression import Linearisation
from lensval.models.model import Evaluation, LensModel, evaluate
from lensval.models.surrogate import Surrogate
from lensval.numerics.quadrature import Floats

_MAX_STEPS = 40


class BestFit(NamedTuple):
    """The optimum, and the likelihood compressed about it."""

    optimum: Optimum
    surrogate: Surrogate


def chi_square(model: LensModel, prior: Prior, at: Evaluation, image_only: bool = False) -> float:
    """-2 ln L, or the image's chi^2, plus that of the prior's envelope."""
    data = model.chi_square(at.prediction.image) if image_only else -2 * at.log_likelihood
    return float(data) + float(np.sum((prior.whiten @ (np.asarray(at.theta) - prior.mean)) ** 2))


def rough_widths(prior: Prior, theta: Floats) -> Floats:
    """How far each parameter may plausibly move, before any fit has said."""
    return np.minimum(0.03 * prior.width, 0.1 * np.abs(theta) + 0.01)


def draw_near(prior: Prior, theta: Floats, widths: Floats, rng: np.random.Generator) -> Floats:
    return np.clip(rng.normal(theta, widths, (SNAPSHOTS, len(theta))), prior.low, prior.high)


def descend(
    model: LensModel,
    prior: Prior,
    theta: Floats,
    widths: Floats,
    rng: np.random.Generator,
    *,
    tolerance: float,
    moving: NDArray[np.bool_] | bool = True,
    image_only: bool = False,
) -> BestFit:
    """Levenberg-Marquardt in the features, until chi^2 changes by less than `tolerance`.

    Each step solves the compressed problem in full, so it follows a curved valley in one go.
    `widths` says how far each parameter may plausibly move.
    """

    def solve(surrogate: Surrogate) -> Optimum:
        pieces = ("image",) if image_only else ()
        return least_squares(
            lambda theta: surrogate.linearised(theta, *pieces),
            np.asarray(at.theta),
            prior,
            moving,
            15,
        )

    anchors = choose_anchors(model, theta, draw_near(prior, theta, widths, rng))
    at, damping = evaluate(model, theta), 1e-4
    linear = Linearisation(model, anchors, at)
    for _ in range(_MAX_STEPS):
        trial = evaluate(model, solve(linear.surrogate(damping)).theta)
        gain = chi_square(model, prior, at, image_only) - chi_square(
            model, prior, trial, image_only
        )
        if gain > 0:
            at, linear = trial, Linearisation(model, anchors, trial)
        if abs(gain) < tolerance:
            break
        damping = damping / 100 if gain > 0 else max(10 * damping, 1e-6)
    surrogate = linear.surrogate()
    # The optimum is the last point that the exact likelihood accepted.
    return BestFit(solve(surrogate)._replace(theta=np.asarray(at.theta)), surrogate)


def polish(model: LensModel, prior: Prior, near: BestFit, rng: np.random.Generator) -> BestFit:
    """The best fit under `prior`, from a fit of the same data under this prior or another."""
    linearised = near.surrogate.for_model(model).linearised
    theta, _, covariance = least_squares(linearised, near.optimum.theta, prior, steps=100)
    return descend(model, prior, theta, np.sqrt(np.diag(covariance)), rng, tolerance=0.3)
