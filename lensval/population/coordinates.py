"""Coordinates in which a posterior that follows one curved ridge is close to a unit Gaussian.

H0, the haloes' slope and mass, and alpha_sps are degenerate along such a ridge. In the Gaussian
approximation's coordinates NUTS diverges at its ends, and needs several times more steps.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import approx_fprime, minimize

from lensval.numerics.quadrature import Floats

# Minus the log density, and its gradient.
Potential = Callable[[Floats], tuple[Floats, Floats]]

_STATIONS = np.array([-2.0, 0.0, 2.0])  # standard deviations along the ridge


class Coordinates(NamedTuple):
    """y[0] runs along the ridge. The rest span Gaussian cross-sections that change along it."""

    peak: Floats
    axes: Floats  # of the Gaussian at the peak, the longest first
    pace: Floats  # the distance along the ridge is pace @ (y[0], _bend(y[0])), which removes skew
    centres: Floats  # of the cross-sections; this and the next are polynomials in that distance
    shapes: Floats  # Cholesky factors, with the logarithm on the diagonal

    @classmethod
    def along_ridge(cls, potential: Potential, start: Floats) -> Self:
        """The potential should include a prior that is about a unit Gaussian, or narrower."""
        peak, peak_covariance = _laplace(potential, start, least_curvature=1)
        widths = np.sqrt(np.diag(peak_covariance))
        directions, variances, _ = np.linalg.svd(peak_covariance / np.outer(widths, widths))
        axes = widths[:, None] * directions * np.sqrt(variances)

        def cross_section(station: float) -> tuple[Any, ...]:
            def across(offset: Floats) -> tuple[Floats, Floats]:
                value, gradient = potential(peak + axes @ np.append(station, offset))
                return value, gradient @ axes[:, 1:]

            centre, covariance = _laplace(across, np.zeros(peak.size - 1), least_curvature=0.25)
            shape = np.linalg.cholesky(covariance)
            np.fill_diagonal(shape, np.log(np.diag(shape)))
            return centre, shape, across(centre)[0] - np.trace(shape)

        centres, shapes, depths = map(np.array, zip(*map(cross_section, _STATIONS), strict=True))
        sigmas = np.sqrt(np.clip(2 * (depths[::2] - depths[1]), 1, 12)) * np.sign(_STATIONS[::2])
        speed, skew = np.linalg.solve(np.transpose([sigmas, _bend(sigmas)]), _STATIONS[::2])
        return cls(
            peak,
            axes,
            np.array([speed, np.clip(skew, -0.8 * speed, 0.8 * speed)]),
            np.linalg.solve(np.vander(_STATIONS), centres),
            np.tensordot(np.linalg.inv(np.vander(_level_off(_STATIONS))), shapes, 1),
        )

    def position(self, y: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The point with these coordinates, and ln of the Jacobian, but for a constant."""
        along, speed = jax.value_and_grad(lambda y: self.pace[0] * y + self.pace[1] * _bend(y))(
            y[0]
        )
        shape = jnp.polyval(self.shapes, _level_off(along))
        log_widths = jnp.diag(shape)
        across = jnp.tril(shape, -1) @ y[1:] + jnp.exp(log_widths) * y[1:]
        offset = jnp.append(along, jnp.polyval(self.centres, along) + across)
        return jnp.dot(self.axes, offset) + self.peak, log_widths.sum() + jnp.log(speed)


def _laplace(potential: Potential, start: Floats, least_curvature: float) -> tuple[Floats, Floats]:
    """The peak, and the covariance there. Differencing the gradient spares a compilation."""

    def hessian(at: Floats) -> Floats:
        matrix = approx_fprime(at, lambda at: potential(at)[1], 1e-5)
        return (matrix + matrix.T) / 2

    peak = minimize(potential, start, jac=True, hess=hessian, method="trust-exact", tol=1e-2).x
    curvatures, axes = np.linalg.eigh(hessian(peak))
    return peak, axes / np.maximum(abs(curvatures), least_curvature) @ axes.T


def _bend(y: Any) -> Any:
    return (4 + y**2) ** 0.5 - 2


def _level_off(along: Any) -> Any:
    """So that the shapes are not extrapolated far."""
    return along / (1 + along**2 / 25) ** 0.5
