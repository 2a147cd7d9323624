"""Least squares under a prior."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.optimize
from numpy.typing import NDArray

from lensval.inference.priors import Prior
from lensval.numerics.quadrature import Floats

Linearised = Callable[[Floats], tuple[Floats, Floats]]


class Optimum(NamedTuple):
    """The best parameters, their chi^2 with the prior's, and the covariance of Laplace's method."""

    theta: Floats
    chi_square: float
    covariance: Floats


def least_squares(
    linearised: Linearised,
    start: Floats,
    prior: Prior,
    moving: NDArray[np.bool_] | bool = True,
    steps: int = 40,
) -> Optimum:
    """Minimise |r|^2 plus the chi^2 of the prior's envelope, within the prior's bounds.

    `linearised(theta)` gives r and its Jacobian. Only free parameters that are `moving` change.
    A start at which they are not finite stays, with an infinite chi^2.
    """
    free = prior.free & moving
    theta, last = np.clip(start, prior.low, prior.high), {}
    misfit, slopes = linearised(theta)
    misfit = np.append(misfit, prior.whiten @ (theta - prior.mean))
    if not np.isfinite(misfit.sum() + slopes.sum()):
        return Optimum(theta, np.inf, np.diag(free * prior.width**2))
    if not free.any():
        return Optimum(theta, float(misfit @ misfit), np.zeros((len(theta),) * 2))
    # SciPy keeps an absolute 1e-10 from bounds, so it works in units of the prior's width.
    unit = prior.width[free]

    def residuals(values: Floats) -> Floats:
        theta[free] = values * unit
        misfit, jacobian = linearised(theta)
        last["jacobian"] = np.vstack([jacobian, prior.whiten])[:, free] * unit
        return np.append(misfit, prior.whiten @ (theta - prior.mean))

    # SciPy asks for a Jacobian only at the point whose residuals it has just accepted.
    best = scipy.optimize.least_squares(
        residuals,
        theta[free] / unit,
        lambda _: last["jacobian"],
        bounds=(prior.low[free] / unit, prior.high[free] / unit),
        x_scale="jac",
        ftol=1e-6,
        xtol=None,
        gtol=None,
        max_nfev=steps,
    )
    theta[free] = best.x * unit
    covariance = np.zeros((len(theta),) * 2)
    root = unit[:, None] * np.linalg.inv(np.linalg.qr(best.jac, mode="r"))
    covariance[np.ix_(free, free)] = root @ root.T
    return Optimum(theta, 2 * best.cost, covariance)
