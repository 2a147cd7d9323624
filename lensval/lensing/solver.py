"""Every root of the lens equation. Positions are complex numbers, x + i y.

Log-polar grids about each centre give the seeds, so that every scale is searched alike. Newton's
method then runs twice: from those seeds, and from points either side of each image along its most
stretched direction, which is where the partners of a fold or cusp lie.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

MAX_IMAGES = 16
_RADII = np.geomspace(1e-9, 1e3, 141)
_ANGLES = np.linspace(0, 2 * np.pi, 33) + 0.1
_PARTNER_OFFSETS = np.outer([1, -1], np.geomspace(2e-4, 2, 9)).ravel()
_BRIGHT_SEEDS, _BANDS, _FAINT_SEEDS = 40, 14, 4
_MAX_STEPS = 40

RayShoot = Callable[[Array, Array], tuple[Array, Array]]
Miss = Callable[[Array], Array]


def solve(ray_shoot: RayShoot, centers: Array, beta_x: Array, beta_y: Array) -> tuple[Array, ...]:
    """x and y, each with MAX_IMAGES entries, and which of those are images."""

    def miss(z: Array) -> Array:
        x, y = ray_shoot(z.real, z.imag)
        return lax.complex(x - beta_x, y - beta_y)

    centers = centers if centers.size else lax.complex(beta_x + 1, beta_y)[None]
    roots, found = lax.custom_root(
        miss,
        jnp.zeros(MAX_IMAGES, complex),
        # The function that JAX passes in is fixed to the guess's shape, so it goes unused.
        lambda *_: _search(miss, centers),
        lambda change, offset: _undo(*_columns(change, offset), offset),
        has_aux=True,
    )
    return roots.real, roots.imag, found > 0


def _search(miss: Miss, centers: Array) -> tuple[Array, Array]:
    seeds = _seeds(miss, centers)
    spare = max(0, MAX_IMAGES * (_PARTNER_OFFSETS.size + 2) - seeds.size)
    seeds = jnp.pad(seeds, (0, spare), mode="wrap")

    def refine(seeds: Array, _: None) -> tuple[Array, tuple[Array, Array]]:
        roots, stretch, converged = _newton(miss, centers, seeds)
        chosen, found = _distinct(roots, _from_nearest(centers, roots), converged)
        roots, stretch = roots[chosen], stretch[chosen]
        reach = (stretch * jnp.abs(_from_nearest(centers, roots)))[:, None]
        partners = roots[:, None] + reach * np.append(0, _PARTNER_OFFSETS)
        # The middle image of a cusp draws in only the seeds that start close to it.
        gaps = jnp.abs(roots[:, None] - roots)
        neighbour = roots[jnp.argmin(jnp.where(found & (gaps > 0), gaps, jnp.inf), axis=1)]
        partners = jnp.column_stack([partners, (roots + neighbour) / 2])
        return jnp.resize(partners, seeds.shape), (roots, found)

    _, (roots, found) = lax.scan(refine, seeds, length=2)
    # Unused places hold an ordinary point, so that they put no NaN into a gradient.
    return jnp.where(found[-1], roots[-1], centers[0] + 0.7 + 0.3j), found[-1].astype(float)


def _seeds(miss: Miss, centers: Array) -> Array:
    """The grid cells that trace nearest to the source.

    Nearness in units of the radius finds bright images, and in units of the traced cell, faint
    ones. An isothermal cusp maps all its rings to one curve, so each band of radii has its own.
    """
    grid = centers[:, None, None] + _RADII[:, None] * np.exp(1j * _ANGLES)
    traced = miss(grid)
    corners = traced[:, :-1, :-1], traced[:, 1:, :-1], traced[:, :-1, 1:], traced[:, 1:, 1:]
    middle = jnp.mean(jnp.stack(corners), axis=0)
    size = sum(jnp.abs(corner - middle) for corner in corners)
    cells = (grid[:, :-1, :-1] + grid[:, 1:, 1:]) / 2

    def nearest(distance: Array, bands: int, count: int) -> Array:
        score = -jnp.nan_to_num(jnp.abs(distance), nan=jnp.inf).reshape(centers.size * bands, -1)
        return jnp.take_along_axis(cells.reshape(score.shape), lax.top_k(score, count)[1], axis=1)

    bright = nearest(middle / _RADII[1:, None], 1, _BRIGHT_SEEDS)
    # Local minima go first, so that the cells round one image do not take all of a band's seeds.
    distance = jnp.abs(middle) / size
    beside = [jnp.roll(distance, shift, axis) for axis in (1, 2) for shift in (1, -1)]
    crowded = jnp.any(jnp.stack(beside) < distance, axis=0)
    return jnp.append(bright, nearest(distance + crowded, _BANDS, _FAINT_SEEDS))


def _newton(miss: Miss, centers: Array, seeds: Array) -> tuple[Array, Array, Array]:
    """The points reached, the most stretched direction at each, and which have converged."""

    def step(state: tuple[Array, ...]) -> tuple[Array, ...]:
        z, _, _, count = state
        offset, change = jax.linearize(miss, z)
        along_x, along_y = _columns(change, z)
        arm = _from_nearest(centers, z)
        turn = -_undo(along_x, along_y, offset) / arm
        # Moving in log-polar coordinates follows an Einstein ring and cannot jump over a cusp.
        moved = z + arm * jnp.expm1(turn / jnp.maximum(1, jnp.abs(turn) / 0.3))
        trace, shear = along_x.real + along_y.imag, along_x + 1j * along_y
        stretch = jnp.exp(0.5j * jnp.angle(-trace * shear))
        return moved, stretch, jnp.abs(turn) > 1e-9 + 1e-14 * jnp.abs(z / arm), count + 1

    def unfinished(state: tuple[Array, ...]) -> Array:
        return state[2].any() & (state[3] < _MAX_STEPS)

    start: tuple[Array, ...] = seeds, seeds, jnp.ones(seeds.shape, bool), jnp.array(0)
    z, stretch, moving, _ = lax.while_loop(unfinished, step, start)
    return z, stretch, ~moving & (jnp.abs(_from_nearest(centers, z)) >= _RADII[0])


def _distinct(roots: Array, arms: Array, converged: Array) -> tuple[Array, Array]:
    """The indices of MAX_IMAGES roots, distinct ones first, and which of them are distinct."""
    tolerance = 1e-7 * jnp.abs(arms) + 1e-13 * jnp.abs(roots)
    same = (jnp.abs(roots[:, None] - roots) < tolerance) & converged
    new = converged & ~jnp.tril(same, -1).any(axis=1)
    chosen = jnp.argsort(~new)[:MAX_IMAGES]
    return chosen, new[chosen]


def _from_nearest(centers: Array, z: Array) -> Array:
    return z - centers[jnp.argmin(jnp.abs(z[:, None] - centers), axis=1)]


def _columns(change: Miss, like: Array) -> tuple[Array, Array]:
    """The Jacobian at each point, as the change for a unit step in x and for one in y."""
    return change(jnp.ones_like(like)), change(jnp.full_like(like, 1j))


def _undo(along_x: Array, along_y: Array, offset: Array) -> Array:
    """The step whose change is `offset`, by Cramer's rule."""

    def cross(a: Array, b: Array) -> Array:
        return a.real * b.imag - a.imag * b.real

    area = cross(along_x, along_y)
    return lax.complex(cross(offset, along_y) / area, cross(along_x, offset) / area)
