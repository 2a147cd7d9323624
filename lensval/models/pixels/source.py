"""The pixel source: a Matern field on a square grid, made positive, and read off along rays."""

from functools import cache
from typing import Any, Literal

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lensval.models.parameters import Values
from lensval.numerics.arrays import constant, stored, take
from lensval.numerics.quadrature import Floats

KNEE = 0.44  # of the softplus, in units of the sky's noise: the paper's 1 / h = 0.01 at its 0.0226
PIVOT = 0.5  # radians per source pixel
_FAINTEST = 0.13


@cache
def hartley(size: int) -> Floats:
    """The matrix H = H^T = H^-1 for which H a H are the real Fourier modes of a."""
    angle = 2 * np.pi * np.outer(np.arange(size), np.arange(size)) / size
    return (np.cos(angle) + np.sin(angle)) / np.sqrt(size)


def transform(field: Any) -> Any:
    """From pixels to modes, and also back."""
    matrix = constant(hartley(field.shape[-1]))
    return matrix @ field @ matrix


def wavenumbers(size: int) -> Floats:
    axis = 2 * np.pi * np.fft.fftfreq(size)
    return np.hypot(axis, axis[:, None])


def longest_waves(size: int, count: int) -> Floats:
    """Up to `count` orthonormal rows over the pixels."""
    rows, columns = np.divmod(wavenumbers(size).argsort(axis=None, stable=True)[:count], size)
    return (hartley(size)[rows, :, None] * hartley(size)[columns, None]).reshape(len(rows), -1)


def log_power(values: Values, size: int) -> Array:
    """ln P(k) for P ~ (2 n / rho^2 + k^2)^-(n + 1), normalised by its value at `PIVOT`.

    That value is what the data measure, and it is log-uniform if the paper's sigma is.
    """
    n = jnp.exp(values["source_log_n"])
    turnover = 2 * n * jnp.exp(-2 * values["source_log_rho"])
    ratio = (turnover + wavenumbers(size) ** 2) / (turnover + PIVOT**2)
    return values["source_log_power"] - (n + 1) * jnp.log(ratio)


def log_smoothness_prior(values: Values) -> Array:
    """The paper's p(n) ~ n + 1, as a factor on the uniform prior of ln n."""
    return values["source_log_n"] + jax.nn.softplus(values["source_log_n"])


def positive_field(values: Values, white: Array, link: str, wall: Any = 0.0) -> Array:
    """The source in units of the sky's noise, from its standard normal modes.

    `wall` is the slope that derivatives see where a softplus is barely dark. It fades with depth,
    on the scale of the field's change from pixel to pixel, and leaves the value alone.
    """
    widths = jnp.exp(log_power(values, len(white)) / 2)
    field = transform(white * widths)
    if link == "exp":
        return jnp.exp(field)
    roughness = KNEE + jnp.sqrt(jnp.mean((widths * wavenumbers(len(white))) ** 2))
    near = jax.nn.sigmoid(-field / KNEE) * jnp.exp(jnp.minimum(field, 0) / roughness)
    slope, held = jax.lax.stop_gradient((wall * near, field))
    return KNEE * jax.nn.softplus(field / KNEE) + slope * (field - held)


def field_of(pixels: Floats, link: str) -> Floats:
    """The field that gives this source, wherever that is not too faint to see."""
    visible = np.maximum(pixels, _FAINTEST)
    return np.log(visible) if link == "exp" else KNEE * inverse_softplus(visible / KNEE)


def inverse_softplus(value: Any) -> Any:
    return value + np.log(-np.expm1(-value))


class SourceGrid(eqx.Module):
    """`size` pixels a side, in the frame of the rays' markers, which follows the mass smoothly."""

    size: int = eqx.field(static=True)
    interpolation: Literal["quadratic", "bilinear"] = eqx.field(static=True)
    center: Array  # (2,)
    cell: Array

    def read(self, pixels: Array, u: Array, v: Array) -> Array:
        """A B-spline of the pixels, which falls to zero just outside them.

        The quadratic one has a continuous slope, so that the posterior has no kinks.
        """
        taps = 3 if self.interpolation == "quadratic" else 2
        side, padded = self.size + 2 * taps, jnp.pad(pixels, taps).ravel()

        def locate(position: Array, center: Array) -> tuple[Array, Array]:
            place = (position - center) * (1 / self.cell) + (side + 1 - taps) / 2
            place = jnp.clip(place, 0, side - taps)
            first = jnp.nan_to_num(place).astype(jnp.int32)
            return first, place - first

        (column, across), (row, up) = locate(u, self.center[0]), locate(v, self.center[1])
        index, *fractions = stored((row * side + column, across, up))
        of_columns, of_rows = (
            [1 - f, f] if taps == 2 else [(1 - f) ** 2 / 2, 0.5 + f - f**2, f**2 / 2]
            for f in fractions
        )
        # Shifting the pixels is cheaper than shifting every ray's index.
        rows = [
            sum(w * take(padded[i * side + j :], index) for j, w in enumerate(of_columns))
            for i in range(taps)
        ]
        return jnp.asarray(sum(w * line for w, line in zip(of_rows, rows, strict=True)))
