"""Coordinates that straighten a thin, curved posterior.

Each parameter is set from its own coordinate, in this order:

1. the `loose` ones, which may range over their whole prior, through the normal CDF;
2. the rest, in `stages`. At each, a Gauss-Newton step moves all that remain towards their best
   values, and the stage's own are drawn from the local Gaussian, cut to their bounds. Their
   coordinates are then close to standard normal.

The map is triangular, so its Jacobian is known exactly. It serves as an importance proposal and as
the coordinates of NUTS, and a poor map costs only efficiency.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import scipy.stats
from jax import Array, lax
from jax.custom_batching import sequential_vmap
from jax.scipy.linalg import solve_triangular
from jax.scipy.special import ndtr
from jax.scipy.stats import norm

from lensval.inference.priors import Prior
from lensval.inference.truncation import draw_within
from lensval.numerics.quadrature import Floats
from lensval.numerics.threads import map_batches

Groups = tuple[tuple[int, ...], ...]
_BATCH = 32


class Point(NamedTuple):
    """Parameters, log |d theta / d coordinates|, and the approximate log-likelihood there."""

    theta: Array
    log_jacobian: Array
    log_likelihood: Array


class Ridge(eqx.Module):
    """The map for a log-likelihood near -|residuals(theta)|^2 / 2, which peaks about `center`.

    `loose` and `stages` hold indices of parameters. Groups of loose ones are nearly independent of
    each other, and an empty stage is a step with no draw. Fixed parameters keep an idle coordinate,
    so one compiled map serves every prior. `guess(theta, center)` may move the rest to a better
    start once the loose ones are set.
    """

    residuals: Callable[[Sequence[Array]], Array]
    guess: Callable[[Array, Array], Array] | None
    loose: Groups = eqx.field(static=True)
    stages: Groups = eqx.field(static=True)
    center: Array
    free: Array
    low: Array
    high: Array
    prior_mean: Array
    prior_precision: Array

    def __init__(
        self,
        residuals: Callable[[Sequence[Array]], Array],
        loose: Groups,
        stages: Groups,
        prior: Prior,
        center: Floats,
        guess: Callable[[Array, Array], Array] | None = None,
    ) -> None:
        self.guess = guess
        self.residuals, self.loose, self.stages = residuals, loose, stages
        self.center, self.free = jnp.asarray(center), jnp.asarray(prior.free)
        self.low, self.high = jnp.asarray(prior.low), jnp.asarray(prior.high)
        self.prior_mean = jnp.asarray(prior.mean)
        self.prior_precision = jnp.asarray(prior.whiten.T @ prior.whiten)

    @property
    def free_loose(self) -> list[tuple[int, ...]]:
        free = np.asarray(self.free)
        return [kept for group in self.loose if (kept := tuple(i for i in group if free[i]))]

    def __call__(self, coordinates: Array, batched: bool = False) -> Point:
        loose = np.array(sum(self.loose, ()), int)
        span, free = (self.high - self.low)[loose], self.free[loose]
        theta = self.center.at[loose].set(self.low[loose] + span * ndtr(coordinates[loose]))
        log_slopes = jnp.log(jnp.where(free, span, 1)) + norm.logpdf(coordinates[loose])
        if self.guess:
            theta = jnp.clip(self.guess(theta, self.center), self.low, self.high)
        point = self._solve(theta, coordinates, batched)
        return point._replace(log_jacobian=point.log_jacobian + log_slopes @ free)

    def transform(self, coordinates: Floats) -> Point:
        """The map of each row, as NumPy arrays."""
        return map_batches(partial(_transform, self), coordinates, _BATCH)

    @property
    def origin(self) -> Floats:
        """The coordinates of `center`, kept off the bounds."""
        center, low, high = map(np.asarray, (self.center, self.low, self.high))
        loose, origin = list(sum(self.free_loose, ())), np.zeros(len(center))
        origin[loose] = scipy.stats.norm.ppf(
            np.clip((center - low)[loose] / (high - low)[loose], 0.02, 0.98)
        )
        return origin

    def spread(self, group: tuple[int, ...], covariance: Floats) -> Floats:
        """The covariance of a group of loose coordinates, to first order in that of theta."""
        slope = (np.asarray(self.high - self.low) * scipy.stats.norm.pdf(self.origin))[list(group)]
        precision = np.linalg.inv(covariance[np.ix_(group, group)]) * np.outer(slope, slope)
        # The identity is a uniform prior, seen through the normal CDF.
        return np.linalg.inv(precision + np.eye(len(group)))

    def _solve(self, theta: Array, coordinates: Array, batched: bool) -> Point:
        # Last drawn first, so that each Cholesky row involves only parameters already drawn.
        solved = np.array(sum(self.stages, ()))[::-1]
        stage_of = np.repeat(np.arange(len(self.stages)), list(map(len, self.stages)))[::-1]
        normals, low, high = coordinates[solved], self.low[solved], self.high[solved]

        def residuals(values: Array) -> tuple[Array, Array]:
            # Entry by entry, so that JAX sees which parameters have no tangent.
            entries = dict(enumerate(jnp.unstack(theta)))
            entries |= dict(zip(solved, jnp.unstack(values), strict=True))
            misfit = self.residuals(list(entries.values()))
            return misfit, misfit

        def step(values: Array, stage: Array) -> tuple[Array, Array]:
            remaining = self.free[solved] & (stage_of >= stage)
            jacobian, misfit = jax.jacfwd(residuals, has_aux=True)(values)
            pull = self.prior_precision[solved] @ (theta.at[solved].set(values) - self.prior_mean)
            curvature = jacobian.T @ jacobian + self.prior_precision[np.ix_(solved, solved)]
            # Batched LAPACK calls wait on XLA's own threads, and two at once can deadlock.
            root, descent = (sequential_vmap(_factor) if batched else _factor)(
                jnp.where(jnp.outer(remaining, remaining), curvature, jnp.eye(len(solved))),
                -(misfit @ jacobian + pull) * remaining,
            )
            drawn = remaining & (stage_of == stage)
            change, log_slope = draw_within(
                root.T, descent, drawn, normals, low - values, high - values
            )
            fit = -jnp.sum((misfit + jacobian @ change) ** 2) / 2
            return jnp.clip(values + change, low, high), jnp.stack([log_slope, fit])

        values, history = lax.scan(step, theta[solved], jnp.arange(len(self.stages)))
        return Point(theta.at[solved].set(values), history[:, 0].sum(), history[-1, 1])


@eqx.filter_jit
def _transform(ridge: Ridge, batch: Floats) -> Point:
    return jax.vmap(lambda coordinates: ridge(coordinates, batched=True))(batch)


def _factor(curvature: Array, slope: Array) -> tuple[Array, Array]:
    root = jnp.linalg.cholesky(curvature)
    return root, solve_triangular(root, slope, lower=True)
