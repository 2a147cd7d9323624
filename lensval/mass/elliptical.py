"""Any elliptical profile, from the Legendre moments of its convergence.

With z the offset from the centre, e = e1 + i e2, w = (z - e conj(z)) / sqrt(1 - |e|^2), R = |w|
and t = e conj(w) / w:

    K_m(R)      = integral_0^1 kappa(R sqrt(u)) P_m(2u - 1) du
    conj(alpha) = sqrt(1 - |e|^2) conj(w) sum_{m>=0} K_m t^m
    psi         = psi_round(R) + R^2 Re sum_{m>=1} (K_{m-1} - K_m) t^m / (2m)

|K_m| <= K_0, so M terms leave an error of about |e|^M. There are no angles, and e = 0 is an
ordinary point.
"""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, Self

import equinox as eqx
import jax.numpy as jnp
from jax import Array, lax

from lensval.mass.accuracy import Accuracy
from lensval.mass.profile import Profile
from lensval.numerics.arrays import is_traced, parameter, pointwise
from lensval.numerics.geometry import circularise
from lensval.numerics.table import Functions


class Shaped(Profile):
    """A profile with an ellipticity and a centre."""

    e1: Array = parameter(default=0.0, kw_only=True)
    e2: Array = parameter(default=0.0, kw_only=True)
    center_x: Array = parameter(default=0.0, kw_only=True)
    center_y: Array = parameter(default=0.0, kw_only=True)
    accuracy: Accuracy = eqx.field(default=Accuracy(), static=True, kw_only=True)

    def requirements(self) -> dict[str, Any]:
        limit = self.accuracy.max_ellipticity
        message = f"the axis ratio must be at least {(1 - limit) / (1 + limit):.3g}"
        return {message: self.e1**2 + self.e2**2 <= limit**2}

    def specialised(self) -> Self:
        if self.accuracy.min_axis_ratio is not None or is_traced(self.e1, self.e2):
            return self
        return replace(self, accuracy=self.accuracy.for_shape(self.e1, self.e2))

    def centers(self) -> Array:
        return jnp.ravel(self.center_x + 1j * self.center_y)


class Elliptical(Shaped):
    """kappa = amplitude k(R / scale; index). A subclass gives k and its moments."""

    @property
    @abstractmethod
    def _radial(self) -> tuple[Array, Array, Array]:
        """(amplitude, scale, index)."""

    @abstractmethod
    def _kappa(self, log_x: Array, index: Array) -> Array:
        """k at x = R / scale."""

    @abstractmethod
    def _central_kappa(self, index: Array) -> Array:
        """k(0), which is infinite for a cusp."""

    @abstractmethod
    def _moments(self, log_x: Array, index: Array) -> Functions:
        """K_0 ... K_{M-1} of k, and then psi_round / R^2."""

    def _deflection_series(self, log_x: Array, t: Array, index: Array) -> Array:
        rows, at = self._moments(log_x, index)
        return _power_series(Functions(rows[:-1], at), t)

    def _potential_series(self, log_x: Array, t: Array, index: Array) -> Array:
        rows, at = self._moments(log_x, index)
        steps = ((rows[:-2] - rows[1:-1]).T / (2 * jnp.arange(1, self.accuracy.terms))).T
        return _power_series(Functions(jnp.concatenate([rows[-1:], steps]), at), t)

    def _coordinates(self, x: Array, y: Array) -> tuple[Array, Array, Array]:
        """conj(w), log(R / scale) and t. At the centre, w = 0 and the others are stand-ins."""
        u, v = circularise(x - self.center_x, y - self.center_y, self.e1, self.e2)
        square = u**2 + v**2
        square = jnp.where(square == 0, 1, square)
        phase = lax.complex((u**2 - v**2) / square, -2 * u * v / square)
        log_x = jnp.log(square) / 2 - jnp.log(self._radial[1])
        return lax.complex(u, -v), log_x, lax.complex(self.e1, self.e2) * phase

    def _potential(self, x: Array, y: Array) -> Array:
        amplitude, _, index = self._radial
        w, log_x, t = self._coordinates(x, y)
        series = pointwise(self._potential_series, log_x, t, index)
        return amplitude * (w.real**2 + w.imag**2) * series.real

    def _deflection(self, x: Array, y: Array) -> tuple[Array, Array]:
        amplitude, _, index = self._radial
        w, log_x, t = self._coordinates(x, y)
        series = pointwise(self._deflection_series, log_x, t, index)
        core = self._central_kappa(index)
        series = jnp.where(w == 0, jnp.where(jnp.isinf(core), 0, core), series)
        alpha, factor = w * series, amplitude * jnp.sqrt(1 - self.e1**2 - self.e2**2)
        return factor * alpha.real, -factor * alpha.imag

    def _convergence(self, x: Array, y: Array) -> Array:
        amplitude, _, index = self._radial
        w, log_x, _ = self._coordinates(x, y)
        return amplitude * jnp.where(w == 0, self._central_kappa(index), self._kappa(log_x, index))

    def _hessian(self, x: Array, y: Array) -> tuple[Array, Array, Array]:
        on_center = (x == self.center_x) & (y == self.center_y)
        on_cusp = on_center & jnp.isinf(self._central_kappa(self._radial[2]))
        xx, xy, yy = (jnp.where(on_cusp, jnp.nan, part) for part in super()._hessian(x, y))
        return xx, xy, yy


def _power_series(coefficients: Functions, t: Array) -> Array:
    """sum_m c_m t^m for real c_m, by Goertzel's recurrence, which needs only real arithmetic."""
    twice_real, modulus = 2 * t.real, t.real**2 + t.imag**2

    def step(last: tuple[Array, Array], row: Array) -> tuple[tuple[Array, Array], None]:
        return (coefficients.at(row) + twice_real * last[0] - modulus * last[1], last[0]), None

    zero = jnp.zeros_like(modulus)
    (first, second), _ = lax.scan(step, (zero, zero), coefficients.rows, reverse=True, unroll=2)
    return lax.complex(first - t.real * second, t.imag * second)
