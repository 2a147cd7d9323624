"""The lens likelihoods as workloads, on WFI2033-4723 at any number of pixels.

The field, the arcs' annulus, the PSF's extent and the source's grid keep the paper's proportions:
150 pixels a side have 43,000 rays, a 101-pixel PSF and a 74-pixel source.
"""

from functools import cache, partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from lensval.bench.workload import Workload
from lensval.inference.whitening import potential
from lensval.models import parameters
from lensval.models.mock import Mock, simulate
from lensval.models.model import LensModel, series_accuracy
from lensval.models.pixels.arcs import lay_out
from lensval.models.pixels.model import PixelModel, State
from lensval.models.pixels.problem import Problem
from lensval.models.pixels.start import first_source, host_on_grid
from lensval.models.priors import build_prior
from lensval.models.scenario import read_scenario
from lensval.numerics.arrays import in_float32

SOURCES = ("sersic", "pixels", "pixels+psf")
ANNULUS = (0.5, 1.9)  # arcsec
_PAPER_PIXELS, _PAPER_SOURCE = 150, 74
# Of the log-likelihood for each pixel, and of its slope along one direction, relatively.
_TOLERANCES = {"float64": 2e-3, "float32": 0.3}


@cache
def mock(mass_model: str, pixels: int) -> Mock:
    """With the lens light known, as in the paper's composite fit."""
    paper = read_scenario("wfi2033")
    truth = read_scenario("wfi2033-epl").truth if mass_model == "epl" else paper.truth
    instrument = {
        "pixels": pixels,
        "pixel_scale": paper.instrument.pixel_scale * _PAPER_PIXELS / pixels,
        "psf_pixels": pixels // 3 * 2 + 1,
        "supersampling": 2,
    }
    changes = {
        "instrument": paper.instrument.model_copy(update=instrument),
        "model": paper.model.revised(mass=mass_model, supersampling=2),
        "truth": truth,
        "known": ["light_*"],
    }
    return simulate(paper.model_copy(update=changes), 0)


def target(mass_model: str, source: str, pixels: int, exact: bool = False) -> tuple[Any, Any]:
    """A function that gives minus a log density, and a point near the truth.

    The series is as long as the true shapes need for 1e-6, or with `exact` for 1e-11.
    """
    config, observation, _, truth, _ = mock(mass_model, pixels)
    accuracy = series_accuracy(config.model, truth, 1e-11 if exact else 1e-6)
    if source == "sersic":
        prior = build_prior(config, observation)
        smooth = LensModel(config, observation, prior, accuracy)
        return eqx.Partial(_minus_log_likelihood, smooth), jnp.array(
            [truth[n] for n in prior.names]
        )
    settings = config.model.revised(
        source="pixels",
        source_link="softplus",
        source_pixels=_PAPER_SOURCE * pixels // _PAPER_PIXELS,
    )
    radius = np.hypot(*observation.grid.coordinates())
    mask = (radius > ANNULUS[0]) & (radius < ANNULUS[1])
    lens = parameters.build_lens(settings, truth, accuracy)
    traced = np.array(lens.ray_shoot(*np.reshape(observation.grid.coordinates(2), (2, -1))))
    arcs = lay_out(settings, mask, np.ones(mask.shape), traced, lens.centers())
    if exact:  # With a centre near every ray, none is interpolated.
        spread = np.linspace(-ANNULUS[1], ANNULUS[1], 8)
        arcs = arcs._replace(centers=np.ravel(spread + 1j * spread[:, None]))
    host = host_on_grid(truth, arcs, traced)
    in_noise = host * observation.pixel_scale**2 / observation.sky_noise
    matern, white = first_source(in_noise, settings.source_link)
    state = State(truth | matern, white, np.zeros_like(observation.psf))
    problem = Problem(config.model_copy(update={"model": settings}), observation, arcs, accuracy)
    model = problem.model(state.values, corrects_psf=source == "pixels+psf")
    if exact:
        model = eqx.tree_at(lambda m: m.lens, model, problem.lens)
    return eqx.Partial(potential, model), jax.tree.map(jnp.asarray, model.latents(state))


def deflection_error(mass_model: str) -> float:
    """The worst error of the timed pixel model's rays, over the spread of the source's markers."""
    models = (target(mass_model, "pixels", _PAPER_PIXELS, exact) for exact in (False, True))
    found, exact = (
        np.array(eqx.filter_jit(PixelModel.picture)(f.args[0], point).rays) for f, point in models
    )
    return float(np.abs(found - exact).max())


def likelihood(
    mass: str = "composite",
    source: str = "pixels",
    pixels: int = _PAPER_PIXELS,
    gradient: bool = True,
    batch: int = 1,
    precision: str = "float64",
) -> Workload:
    """Checked against the same model with a far longer series, and its finite difference."""
    function, point = target(mass, source, pixels)
    points = jax.tree.map(lambda leaf: jnp.stack([leaf] * batch), point)
    bound = (in_float32 if precision == "float32" else partial)(
        _evaluate, function, points, gradient
    )

    def error(result: Any) -> float:
        reference, (flat, unravel) = (
            target(mass, source, pixels, exact=True)[0],
            ravel_pytree(point),
        )

        def exact(step: Any) -> float:
            moved = jax.tree.map(lambda leaf: leaf[None], unravel(flat + step))
            return float(_evaluate(reference, moved, False)[0][0])

        errors = [np.abs(result[0] - exact(0)).max() / max(pixels**2, abs(exact(0)))]
        if gradient:
            slopes = np.asarray(
                ravel_pytree(jax.tree.map(lambda leaf: leaf[-1], result[1]))[0], float
            )
            # Uphill in every coordinate, so that no part of the gradient can hide behind another.
            sizes = np.abs(slopes) + np.median(np.abs(slopes))
            step = np.sign(slopes) * np.random.default_rng(0).random(len(flat)) / sizes / len(flat)
            step = np.clip(step, -1e-5 * (1 + abs(flat)), 1e-5 * (1 + abs(flat)))
            errors.append(abs(2 * slopes @ step / (exact(step) - exact(-step)) - 1))
        return float(np.max(errors))

    return Workload(bound, error, _TOLERANCES[precision], batch)


def _minus_log_likelihood(model: LensModel, theta: Array) -> Array:
    return -model.log_likelihood(theta)


@eqx.filter_jit
def _evaluate(function: Any, points: Any, gradient: bool) -> tuple[Array, Any]:
    one = jax.value_and_grad(function) if gradient else lambda point: (function(point), None)
    # A CPU is fastest on one at a time, whose arrays stay in its cache.
    return jax.lax.map(one, points) if jax.default_backend() == "cpu" else jax.vmap(one)(points)
