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
from jax import Array

from lensval.mass.accuracy import Accuracy
from lensval.mass.profile import Profile
from lensval.numerics.arrays import is_traced, parameter
from lensval.numerics.geometry import circularise
from lensval.numerics.series import Pair, power_series
from lensval.numerics.special import log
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

    def _deflection_terms(self, log_x: Array, index: Array) -> Functions:
        moments = self._moments(log_x, index)
        return moments._replace(rows=moments.rows[:-1])

    def _potential_terms(self, log_x: Array, index: Array) -> Functions:
        moments = self._moments(log_x, index)
        rows = moments.rows
        steps = ((rows[:-2] - rows[1:-1]).T / (2 * jnp.arange(1, self.accuracy.terms))).T
        return moments._replace(rows=jnp.concatenate([rows[-1:], steps]))

    def _coordinates(self, x: Array, y: Array) -> tuple[Pair, Array, Array, Pair]:
        """w, R^2, log(R / scale) and t. At the centre the last two are stand-ins."""
        u, v = circularise(x - self.center_x, y - self.center_y, self.e1, self.e2)
        square = u**2 + v**2
        safe = jnp.where(square == 0, 1, square)
        cosine, sine = (u**2 - v**2) * (1 / safe), 2 * u * v * (1 / safe)
        t = self.e1 * cosine + self.e2 * sine, self.e2 * cosine - self.e1 * sine
        return (u, v), square, log(safe) / 2 - jnp.log(self._radial[1]), t

    def _potential(self, x: Array, y: Array) -> Array:
        amplitude, _, index = self._radial
        _, square, log_x, t = self._coordinates(x, y)
        return amplitude * square * power_series(self._potential_terms, t, log_x, index)[0]

    def _deflection(self, x: Array, y: Array) -> tuple[Array, Array]:
        amplitude, _, index = self._radial
        (u, v), square, log_x, t = self._coordinates(x, y)
        real, imaginary = power_series(self._deflection_terms, t, log_x, index)
        core = self._central_kappa(index)
        real = jnp.where(square == 0, jnp.where(jnp.isinf(core), 0, core), real)
        factor = amplitude * jnp.sqrt(1 - self.e1**2 - self.e2**2)
        return factor * (u * real + v * imaginary), factor * (v * real - u * imaginary)

    def _convergence(self, x: Array, y: Array) -> Array:
        amplitude, _, index = self._radial
        _, square, log_x, _ = self._coordinates(x, y)
        kappa = jnp.where(square == 0, self._central_kappa(index), self._kappa(log_x, index))
        return amplitude * kappa

    def _hessian(self, x: Array, y: Array) -> tuple[Array, Array, Array]:
        on_center = (x == self.center_x) & (y == self.center_y)
        on_cusp = on_center & jnp.isinf(self._central_kappa(self._radial[2]))
        xx, xy, yy = (jnp.where(on_cusp, jnp.nan, part) for part in super()._hessian(x, y))
        return xx, xy, yy
