"""The default method: preconditioned L-BFGS for the stages, and NUTS in whitened coordinates."""

import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import equinox as eqx
import jax
import numpy as np
from jax import Array
from scipy.optimize import minimize

from lensval.inference import whitening
from lensval.inference.blocks import Blocks
from lensval.inference.gibbs import Block, Gibbs, Sites, States
from lensval.inference.whitening import Gradients, Whitening
from lensval.io.checkpoints import Arrays
from lensval.models.parameters import MATERN
from lensval.models.pixels.chains import BATCH, Sampled, Task, run_chains
from lensval.models.pixels.chart import Chart, Leverage, fit_chart, latents_at, log_spectrum
from lensval.models.pixels.model import Latents, PixelModel
from lensval.numerics.quadrature import Floats
from lensval.numerics.threads import stack_map

_ROUNDS, _STEPS, _TRUST = 6, 300, 0.5
_NEAR, _SETTLED = 5000.0, 40.0  # falls of the potential in one round
_FEW_GRADIENTS, _MANY_GRADIENTS, _GRADIENTS_PER_WAVE = 256, 1600, 5
_CHAINS, _WARMUP, _ACCEPTANCE = 4, 2 * BATCH, 0.85
_EXPLORING, _FIRST_STEP = 4 * BATCH, 0.05
_CHART = ("share", "white", "log_power", "scale", "gain")
_WHITENING = ("center", "directions", "bounded", "low", "high")

# From the mean and covariance of a model's `names`: the next tilt of its modes, the amplitudes that
# this aims the chains at, and whether they were there already.
type Steer = Callable[
    [PixelModel, Floats, Floats, np.random.Generator], tuple[Floats, Floats, bool]
]


def optimise(
    model: PixelModel, latents: Latents, rng: np.random.Generator, adapt_spectrum: bool = False
) -> Latents:
    """The posterior's peak for given Matern parameters, which may be adapted between rounds.

    They cannot join in: the joint peak lies at a power of zero or infinity.
    """
    leading, fall = np.arange(len(model.names)), np.inf
    matern = np.isin(model.names, MATERN)
    for _ in range(_ROUNDS):
        chart, leverage = fit_chart(model, [latents], rng)
        gain = np.inf if adapt_spectrum else 0.0
        if adapt_spectrum and fall < _NEAR:
            latents, gain = _likelier_spectrum(model, latents, leverage)
            chart, _ = fit_chart(model, [latents], rng)
        start = chart.position(latents)
        layers = [leading[~matern][None], chart.layers()[0] + len(leading)]
        samples = Gradients(chart.with_wall(), start).random(start[None], _FEW_GRADIENTS, rng)
        blocks = Blocks.learn(samples, layers)
        blocks = blocks._replace(scale=blocks.scale.at[leading[matern]].set(0))
        position, fall = whitening.descend(Gradients(chart, start), start, blocks, _STEPS)
        latents = jax.device_get(latents_at(chart, position)[0])
        if fall + gain < _SETTLED:
            break
    return latents


def _likelier_spectrum(
    model: PixelModel, latents: Latents, leverage: Leverage
) -> tuple[Latents, float]:
    """The same source under Matern parameters of a higher Laplace evidence, and its log's rise."""
    matern, before = np.isin(model.names, MATERN), np.asarray(log_spectrum(model, latents.normals))

    def moved(own: Floats) -> tuple[Latents, Floats]:
        normals = np.array(latents.normals)
        normals[matern] = own
        change = np.asarray(log_spectrum(model, normals)) - before
        return latents._replace(normals=normals, white=latents.white * np.exp(-change / 2)), change

    def cost(own: Floats) -> float:
        (_, white, _), change = moved(own)
        return (
            own @ own + np.sum(white**2) + np.log1p(leverage.each(change)).mean(axis=-1).sum()
        ) / 2

    start = latents.normals[matern]
    if not matern.any():
        return latents, 0.0
    best = minimize(cost, start, method="L-BFGS-B", bounds=start[:, None] + [-_TRUST, _TRUST])
    return moved(best.x)[0], cost(start) - best.fun


def laplace_draws(
    model: PixelModel, peak: Latents, count: int, rng: np.random.Generator
) -> dict[str, Floats]:
    """The model's `names`, drawn from the Gaussian about the peak with the fields marginalised."""
    chart, center, gradients, fields = _linearise(model, [peak], _FEW_GRADIENTS, rng)
    leading = len(model.names)
    directions = whitening.respond(chart.with_wall(), center, gradients, fields)
    draws = center[:leading] + rng.normal(size=(count, leading)) @ directions[:, :leading]
    return dict(zip(model.names, np.clip(draws, *chart.bounds()).T, strict=True))


def sample(model: PixelModel, peak: Latents, task: Task, rng: np.random.Generator) -> Sampled:
    return run(model, tune(model, peak, task, rng), task, rng)


def tune(
    model: PixelModel,
    peak: Latents,
    task: Task,
    rng: np.random.Generator,
    steer: Steer | None = None,
) -> Arrays:
    (own,) = rng.spawn(1)  # Whether or not this is stored, `rng` goes on alike.
    return task.store.cached(f"{task.name}-tuning", lambda: _tune(model, peak, own, steer))


def run(model: PixelModel, tuned: Arrays, task: Task, rng: np.random.Generator) -> Sampled:
    chart = Chart(model, **{name: tuned[name] for name in _CHART}, natural=True)
    tiles, matrices = jax.device_put(chart.layers()), list(tuned["matrices"])
    fields = Blocks(tuned["diagonal"], tiles, matrices, tuned["soft"], tuned["stretch"])
    whitened = Whitening(**{name: tuned[name] for name in _WHITENING}, fields=fields)
    target = Target(chart, jax.device_put(whitened))
    states = _start(target, tuned["starts"], float(tuned["step"]), *rng.spawn(1))
    warm = [(state._replace(i=state.i + _WARMUP),) for (state,) in states]
    return run_chains(model, _gibbs(target), warm, target.latents, task, mends_step=True)


class Target(eqx.Module):
    """The potential of a chain."""

    chart: Chart
    whitening: Any  # a `Whitening`, which may be `Pinned`

    def __call__(self, sites: Sites) -> Array:
        position, log_slope = self.whitening(sites["z"])
        return whitening.potential(self.chart, position) - log_slope

    def latents(self, sites: Sites) -> Latents:
        return latents_at(self.chart, np.asarray(_unwhiten(self.whitening, sites["z"])[0]))[0]


_unwhiten = jax.jit(operator.call)


@jax.jit
def _pull_back(whitened: Whitening, z: Any, gradient: Array) -> Array:
    return jax.vjp(lambda z: whitened(z), z)[1]((gradient, -1.0))[0]


def _linearise(
    model: PixelModel, points: list[Latents], samples: int, rng: np.random.Generator
) -> tuple[Chart, Floats, Floats, Blocks]:
    """A natural chart, the mean of `points` in it, random gradients at them, and their blocks."""
    chart = replace(fit_chart(model, points, rng)[0], natural=True)
    positions = np.stack([chart.position(point) for point in points])
    gradients = Gradients(chart.with_wall(), positions[0]).random(positions, samples, rng)
    center, of_fields = positions.mean(axis=0), gradients[:, len(model.names) :]
    patterns = chart.broad_patterns(center, samples // _GRADIENTS_PER_WAVE)
    fields = Blocks.learn(of_fields, chart.layers()).stretched(of_fields, patterns)
    return chart, center, gradients, fields


def _whitened(
    model: PixelModel, points: list[Latents], samples: int, rng: np.random.Generator
) -> Target:
    chart, center, gradients, fields = _linearise(model, points, samples, rng)
    return Target(
        chart, whitening.whiten(chart.with_wall(), center, chart.bounds(), gradients, fields)
    )


def _gibbs(target: Target) -> Gibbs:
    # The step falls as dimension^(-1/4), and half a period of a whitened coordinate is enough.
    depth = round(np.log2(np.pi * len(target.whitening.center) ** 0.25))
    return Gibbs(target, (Block(("z",), _ACCEPTANCE),), _WARMUP, depth, adapt_metric=False)


def _start(target: Target, starts: Floats, step: float, rng: np.random.Generator) -> list[States]:
    gradients, states = Gradients(target.chart, np.asarray(target.whitening.center)), []
    for z in starts:
        position, log_slope = _unwhiten(target.whitening, z)
        value, gradient = gradients(position)
        known = value - log_slope, {"z": _pull_back(target.whitening, z, gradient)}
        key = jax.random.PRNGKey(rng.integers(2**31))
        states.append(_gibbs(target).start({"z": z}, *known, np.asarray(step), key))
    return jax.device_get(states)


def _warm_up(
    target: Target, starts: Floats, sweeps: int, rng: np.random.Generator
) -> tuple[Floats, float]:
    """Each chain's last batch, and their common step: alone, each would be a factor 2 off."""

    def advance(state: States) -> tuple[Floats, Floats]:
        for _ in range(sweeps // BATCH):
            state, batch = jax.device_get(_gibbs(target).advance(state, BATCH))
        return batch.positions["z"], state[0].adapt_state.step_size

    draws, steps = stack_map(advance, _start(target, starts, _FIRST_STEP, rng))
    return draws, float(np.exp(np.log(steps).mean()))


def _tune(
    model: PixelModel, peak: Latents, rng: np.random.Generator, steer: Steer | None
) -> Arrays:
    """Whiten about the peak, and then about the chains, until the source's power stays there.

    It starts far too low, and much of the source goes dark as it rises.
    """
    tuned, steering = _whitened(model, [peak], 2 * _FEW_GRADIENTS, rng), {}
    starts = rng.normal(size=(_CHAINS, len(tuned.whitening.center)))
    draws, step = _warm_up(tuned, starts, _EXPLORING, rng)
    for again in range(_ROUNDS):
        points = [jax.device_get(tuned.latents({"z": z})) for z in np.concatenate(draws[:, 1::2])]
        power = np.array([log_spectrum(model, point.normals).mean() for point in points])
        settled = again and abs(power.mean() - tuned.chart.log_power.mean()) <= power.std() + 1e-9
        if steer:
            count = len(model.names)
            rows = [_unwhiten(tuned.whitening, z)[0][:count] for z in np.concatenate(draws)]
            spread = np.asarray(tuned.whitening.directions)[:, :count]
            tilt, aim, arrived = steer(model, np.mean(rows, axis=0), spread.T @ spread, rng)
            model, settled = model.tilted(tilt), settled and arrived
            steering = {"tilt": tilt, "aim": aim}
        if settled:
            break
        tuned = _whitened(model, points, _MANY_GRADIENTS, rng)
        ends = map(tuned.chart.position, points[BATCH // 2 - 1 :: BATCH // 2])
        starts = np.array([tuned.whitening.rough_inverse(end) for end in ends])
        draws, step = _warm_up(tuned, starts, _WARMUP, rng)
    fields = tuned.whitening.fields
    return (
        {name: getattr(tuned.chart, name) for name in _CHART}
        | {name: getattr(tuned.whitening, name) for name in _WHITENING}
        | {"diagonal": fields.scale, "matrices": np.stack(fields.matrices)}
        | {"soft": fields.soft, "stretch": fields.stretch}
        | {"starts": draws[:, -1], "step": step}
        | steering
    )
