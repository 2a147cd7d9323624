"""Coordinates for a posterior of a few leading parameters and large fields.

A problem maps a position to a tuple of residual arrays, the data's first, and a further log
density. The leading parameters come first in a position. Each whitened leading coordinate moves
them together with the fields' best response, so that it has the marginal posterior's scale and, to
first order, no coupling to the fields. Those need only a rough preconditioner.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg
import scipy.optimize
from jax import Array
from jax.flatten_util import ravel_pytree
from jax.scipy.linalg import solve_triangular
from jax.scipy.sparse.linalg import cg

from lensval.inference.blocks import Blocks
from lensval.inference.truncation import draw_within
from lensval.numerics.quadrature import Floats
from lensval.numerics.threads import stack_map

Problem = Callable[[Any], tuple[tuple[Array, ...], Array]]
_STIFFEST, _BOUNDED = 4.0, 6
_REFINEMENTS, _CG_STEPS = 2, 50


class Whitening(NamedTuple):
    """The `bounded` parameters, which are nearest their bounds, are set first and within them.

    The rest then follow them along straight lines, however near a bound they come.
    """

    center: Array
    directions: Array  # (leading, dimension); a bounded parameter moves with the first few alone
    fields: Blocks
    bounded: Array
    low: Array
    high: Array

    def __call__(self, whitened: Array) -> tuple[Array, Array]:
        """The position, and the log of the map's Jacobian, up to a constant."""
        count, few = len(self.directions), len(self.bounded)
        spread, middle = self.directions[:few, self.bounded].T, self.center[self.bounded]
        root, drawn = solve_triangular(spread, jnp.eye(few)), jnp.ones(few, bool)
        offsets, log_slope = draw_within(
            root, jnp.zeros(few), drawn, whitened[:few], self.low - middle, self.high - middle
        )
        leading = whitened[:count].at[:few].set(root @ offsets)
        fields = jnp.pad(self.fields(whitened[count:]), (count, 0))
        return self.center + leading @ self.directions + fields, log_slope

    def rough_inverse(self, position: Floats) -> Floats:
        """It is exact for the fields, and ignores the bounds."""
        count, offset = len(self.directions), np.asarray(position - self.center)
        leading = np.linalg.solve(self.directions[:, :count].T, offset[:count])
        return np.append(leading, self.fields.inverse((offset - leading @ self.directions)[count:]))


class Pinned(NamedTuple):
    """A whitening with the leading parameters `picks` at `values`, and the rest in their response.

    What the whitening would have made of them stays as an idle normal variable.
    """

    free: Whitening
    picks: Array
    response: Array  # (picks, dimension)
    root: Array  # of the idle variable's precision
    values: Array

    @classmethod
    def of(cls, free: Whitening, picks: np.ndarray) -> Self:
        own = np.asarray(free.directions)[:, picks]
        response = np.linalg.pinv(own) @ np.asarray(free.directions)
        # Moved after they were drawn within their bounds, these would be cut twice.
        response[:, np.setdiff1d(free.bounded, picks)] = 0
        arrays = picks, response, np.linalg.inv(np.linalg.cholesky(own.T @ own)), free.center[picks]
        return cls(free, *map(jnp.asarray, arrays))

    def __call__(self, whitened: Array) -> tuple[Array, Array]:
        position, log_slope = self.free(whitened)
        own = position[self.picks]
        idle = self.root @ (own - self.free.center[self.picks])
        return position + (self.values - own) @ self.response, log_slope - idle @ idle / 2


def potential(problem: Problem, position: Any) -> Array:
    """Minus the log density."""
    return _potential(*problem(position))


def _potential(residuals: tuple[Array, ...], log_density: Array) -> Array:
    return sum(jnp.vdot(part, part) for part in residuals) / 2 - log_density


class Gradients:
    """Real and random gradients of one problem, from one compiled function."""

    def __init__(self, problem: Problem, position: Floats) -> None:
        shapes = _residuals(problem, position)
        self.problem, self._silence = problem, tuple(np.zeros(part.shape) for part in shapes)

    def __call__(self, position: Any) -> tuple[Array, Array]:
        """The potential and its gradient."""
        return _pull(self.problem, np.asarray(position), self._silence, np.ones(()))

    def random(
        self, positions: Floats, count: int, rng: np.random.Generator, data_only: bool = False
    ) -> Floats:
        """Rows with the covariance J^T J, averaged over `positions`."""

        def one(job: tuple[Floats, np.random.Generator]) -> Array:
            position, stream = job
            noisy = self._silence[: 1 if data_only else None]
            noise = (
                *(stream.normal(size=part.shape) for part in noisy),
                *self._silence[len(noisy) :],
            )
            return _pull(self.problem, position, noise, np.zeros(()))[1]

        jobs = (
            (positions[i % len(positions)], stream) for i, stream in enumerate(rng.spawn(count))
        )
        return stack_map(one, jobs)


def _residuals(problem: Problem, position: Floats) -> tuple[Any, ...]:
    return eqx.filter_eval_shape(_evaluate, problem, position)[0]


@eqx.filter_jit
def _evaluate(problem: Problem, position: Any) -> tuple[tuple[Array, ...], Array]:
    return problem(position)


@eqx.filter_jit
def _pull(
    problem: Problem, position: Any, noise: tuple[Any, ...], real: Any
) -> tuple[Array, Array]:
    (residuals, log_density), back = jax.vjp(problem, position)
    weights = tuple(real * part + extra for part, extra in zip(residuals, noise, strict=True))
    return _potential(residuals, log_density), back((weights, -real))[0]


def descend(
    gradients: Gradients, start: Floats, blocks: Blocks, steps: int
) -> tuple[Floats, float]:
    """L-BFGS under a preconditioner: the position reached, and the fall of the potential."""
    first = float(gradients(start)[0])
    best: list[Any] = [start, 0.0]

    def objective(whitened: Floats) -> tuple[float, Floats]:
        position = start + np.asarray(_forward(blocks, whitened))
        value, gradient = gradients(position)
        fall, slope = first - float(value), np.asarray(_backward(blocks, gradient))
        if not np.isfinite(fall + slope.sum()):  # Beyond a profile's range: a high bowl leads back.
            return 1e3 * float(1 + whitened @ whitened), 2e3 * whitened
        if fall > best[1]:
            best[:] = position, fall
        return -fall, slope

    options = {"maxfun": steps, "maxcor": 20, "ftol": 0, "gtol": 1e-2}
    scipy.optimize.minimize(objective, 0 * start, jac=True, method="L-BFGS-B", options=options)
    return np.asarray(best[0]), float(best[1])


_forward, _backward = jax.jit(Blocks.__call__), jax.jit(Blocks.transposed)


def respond(problem: Problem, center: Floats, gradients: Floats, fields: Blocks) -> Floats:
    """Directions of unit marginal width for the leading parameters. `gradients` are random ones."""
    count = len(center) - len(fields.scale)
    directions = np.eye(count, len(center))
    rows = gradients[:, :count].T / np.sqrt(len(gradients))
    # Conjugate gradients leave errors that a degenerate combination of directions would magnify.
    for _ in range(_REFINEMENTS):
        directions = _orthonormal(directions, rows)
        directions, rows = stack_map(
            lambda row: _respond(problem, center, fields, row, count), directions
        )
    return _orthonormal(directions, rows)


def whiten(
    problem: Problem,
    center: Floats,
    bounds: tuple[Floats, Floats],
    gradients: Floats,
    fields: Blocks,
) -> Whitening:
    """About `center`, for leading parameters with these `bounds`."""
    (low, high), count = bounds, len(bounds[0])
    directions = respond(problem, center, gradients, fields)
    # Away from the centre the fields' scatter stiffens some directions, which would set the step.
    pulls = gradients @ directions.T
    stiffness, axes = np.linalg.eigh(pulls.T @ pulls / len(pulls))
    directions = (axes / np.sqrt(np.maximum(stiffness / _STIFFEST, 1))) @ axes.T @ directions
    room = np.minimum(center[:count] - low, high - center[:count])
    bounded = np.argsort(room / np.linalg.norm(directions[:, :count], axis=0))[:_BOUNDED]
    rotation, triangle = np.linalg.qr(directions[:, bounded], mode="complete")
    # `draw_within` works from the last row up.
    order = np.r_[np.arange(len(bounded))[::-1], len(bounded) : count]
    rotation[:, : len(bounded)] *= np.sign(np.diag(triangle))
    arrays: tuple[Any, ...] = (
        center,
        rotation[:, order].T @ directions,
        fields,
        *(a[bounded[::-1]] for a in (np.arange(count), low, high)),
    )
    return jax.device_put(Whitening(*arrays))


def _orthonormal(directions: Floats, changes: Floats) -> Floats:
    """Combinations of `directions` whose `changes` of the residuals are orthonormal."""
    return scipy.linalg.solve_triangular(np.linalg.qr(changes.T, mode="r"), directions, trans="T")


@eqx.filter_jit
def _respond(
    problem: Problem, center: Any, fields: Blocks, direction: Any, count: int
) -> tuple[Array, Array]:
    """`direction` with the fields' least-squares response added, and the residuals' change."""

    def of_fields(rest: Array) -> tuple[Array, ...]:
        return problem(jnp.append(center[:count], rest))[0]

    change = jax.jvp(lambda position: problem(position)[0], (center,), (direction,))[1]
    _, forward = jax.linearize(of_fields, center[count:])
    backward = jax.linear_transpose(forward, center[count:])

    def normal(whitened: Array) -> Array:
        return fields.transposed(*backward(forward(fields(whitened))))

    pull = fields.transposed(*backward(change))
    response = -fields(cg(normal, pull, tol=0.03, atol=0.03, maxiter=_CG_STEPS)[0])
    total = jax.tree.map(jnp.add, change, forward(response))
    return direction.at[count:].add(response), ravel_pytree(total)[0]
