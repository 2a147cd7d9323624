"""The likelihoods of an image and of delays."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.stats import norm

from lensval.checks import scenes, systems
from lensval.checks.cases import Range
from lensval.checks.check import Tolerance, check
from lensval.checks.comparison import Comparison
from lensval.checks.scenes import Scene
from lensval.checks.trial import Trial, ask, numbers
from lensval.protocol import Array

LOG_LIKELIHOOD = Tolerance(
    1e-3, 1.0, "In ln L, of about 800 pixels. A change of 0.5 moves a parameter by one sigma."
)


def above_perfect_fit(lens: Any, scene: Scene, data: Array, sigma: Array, mask: Array) -> Array:
    """-chi^2 / 2. The constant that a code adds for the noise is a convention, and cancels."""
    perfect = scenes.log_likelihood(lens, scene, scenes.render(lens, scene), sigma, mask)
    return scenes.log_likelihood(lens, scene, data, sigma, mask) - perfect


def of_delays(trial: Trial, model: Array, observed: Array, lower: Array, upper: Array) -> Array:
    result = ask(trial.code, "delay_log_likelihood", model, observed, lower, upper)
    return numbers(result, (), "delay_log_likelihood")


@check("likelihood.image", ("image",), LOG_LIKELIHOOD, extra=scenes.RING, draws=3, sweep=4)
def image(trial: Trial) -> Iterator[Comparison]:
    """ln L of a noisy, masked image, up to its constant."""
    scene, lens = scenes.ring(trial), trial.lens(systems.components(trial.case))
    model = scenes.true_ring(trial, scene)
    data, sigma, mask = scenes.observation(trial, model)
    expected = -np.sum(mask * ((data - model) / sigma) ** 2) / 2
    yield Comparison("-chi^2 / 2", above_perfect_fit(lens, scene, data, sigma, mask), expected)


@check(
    "likelihood.delays",
    ("lens",),
    Tolerance(1e-6, 1e-3, "In ln L. The normalisation counts, since evidences are compared."),
    extra={"miss": Range(-5, 5, 1), "lower": Range(0.5, 4, 1), "upper": Range(0.5, 4, 2)},
)
def delays(trial: Trial) -> Iterator[Comparison]:
    """The split-normal density of delays, against SciPy's normal."""
    case, observed = trial.case, np.array([-36.0, 12.0, 59.0])
    miss = case["miss"] * np.array([1, -0.5, 0.2])
    lower, upper = np.outer([case["lower"], case["upper"]], [1, 1.3, 0.6])
    width = np.where(miss < 0, lower, upper)
    expected = np.sum(norm.logpdf(miss, scale=width) + np.log(2 * width / (lower + upper)))
    yield Comparison("ln L", of_delays(trial, observed + miss, observed, lower, upper), expected)
