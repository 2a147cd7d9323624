"""Identities between a profile's four methods. The derivatives are ours, never the code's."""

from collections.abc import Iterator
from math import factorial
from typing import Any

import numpy as np
from numpy.polynomial.legendre import leggauss

from lensval.checks.check import Tolerance, check
from lensval.checks.comparison import Comparison
from lensval.checks.kinds import ALL, POINTS
from lensval.checks.trial import Trial, evaluate
from lensval.protocol import Array

FIRST = Tolerance(
    1e-5,
    1e-2,
    "An eight-point stencil of step r / 50 errs by less than 1e-7, but magnifies the code's own "
    "noise a hundredfold.",
)
SECOND = Tolerance(
    3e-5, 1e-1, "As for first derivatives, but noise in the potential grows 1e4-fold."
)
STEP = 0.02
NODES = np.arange(8) - 3.5
SITES = POINTS // (2 * len(NODES))


class Stencil:
    """Finite differences along x and y, about a few sites."""

    def __init__(self, trial: Trial) -> None:
        self.trial, self.profile = trial, trial.profile()
        self.sites = trial.points(SITES)
        self.radius = trial.radius(self.sites)
        self.strength = trial.strength(self.sites)
        self.step = STEP * self.radius
        offsets = np.eye(2)[:, :, None, None] * self.step[:, None] * NODES
        self.points = (self.sites[:, None, :, None] + offsets).reshape(2, POINTS)

    def derivative(self, quantity: str, order: int) -> tuple[Array, Array]:
        """The derivatives, as [..., direction, site], and what rounding may cost them."""
        values = evaluate(self.profile, quantity, self.points)
        values = values.reshape(*values.shape[:-1], 2, SITES, len(NODES))
        weights = factorial(order) * np.linalg.inv(np.vander(NODES, increasing=True))[order]
        rounding = self.trial.rounding(values) @ np.abs(weights) / self.step**order
        rise = values - values[..., :1]
        return rise @ weights / self.step**order, rounding.reshape(-1, SITES).sum(axis=0)

    def direct(self, quantity: str) -> Array:
        """The code's own value at the sites, asked for with the usual number of points."""
        return evaluate(self.profile, quantity, np.tile(self.sites, POINTS // SITES))[..., :SITES]

    def compare(
        self, what: str, got: Any, expected: Any, rounding: Array, power: int
    ) -> Comparison:
        scale = self.strength * self.radius**power
        return Comparison(what, got, expected, scale, self.sites, rounding)


@check("identity.gradient", ALL, FIRST, draws=12, sweep=16)
def gradient(trial: Trial) -> Iterator[Comparison]:
    """alpha = grad psi."""
    stencil = Stencil(trial)
    slope, rounding = stencil.derivative("potential", 1)
    yield stencil.compare(
        "alpha against grad psi", stencil.direct("deflection"), slope, rounding, 1
    )


@check("identity.laplacian", ALL, SECOND, draws=12, sweep=16)
def laplacian(trial: Trial) -> Iterator[Comparison]:
    """kappa = laplacian(psi) / 2."""
    stencil = Stencil(trial)
    (xx, yy), rounding = stencil.derivative("potential", 2)
    kappa = stencil.direct("convergence")
    yield stencil.compare("kappa against laplacian(psi) / 2", kappa, (xx + yy) / 2, rounding, 0)


@check("identity.hessian", ALL, FIRST)
def hessian(trial: Trial) -> Iterator[Comparison]:
    """The Hessian is the Jacobian of the deflection."""
    stencil = Stencil(trial)
    ((xx, xy), (yx, yy)), rounding = stencil.derivative("deflection", 1)
    jacobian = [xx, (xy + yx) / 2, yy]
    yield stencil.compare(
        "Hessian against d alpha", stencil.direct("hessian"), jacobian, rounding, 0
    )


@check("identity.curl", ALL, FIRST)
def curl(trial: Trial) -> Iterator[Comparison]:
    """The deflection has no curl."""
    stencil = Stencil(trial)
    ((_, xy), (yx, _)), rounding = stencil.derivative("deflection", 1)
    yield stencil.compare("d alpha_x / dy against d alpha_y / dx", xy, yx, rounding, 0)


@check(
    "identity.flux",
    ALL,
    Tolerance(3e-6, 1e-3, "Two fluxes and a mass, each as accurate as the profile."),
)
def flux(trial: Trial) -> Iterator[Comparison]:
    """The flux of alpha out of a ring is twice the mass in it."""
    profile, q = trial.profile(), trial.case.get("q", 1.0)
    turn = np.exp(1j * np.radians(trial.case.get("phi", 0.0)))
    angle = 2 * np.pi * (np.arange(POINTS) + 0.5) / POINTS
    contour = turn * (np.cos(angle) / np.sqrt(q) + 1j * np.sin(angle) * np.sqrt(q))
    normal = turn * (np.cos(angle) * np.sqrt(q) + 1j * np.sin(angle) / np.sqrt(q))

    def ring(radius: float) -> Array:
        return trial.centre + radius * np.array([contour.real, contour.imag])

    def outflow(radius: float) -> float:
        alpha_x, alpha_y = evaluate(profile, "deflection", ring(radius))
        return 2 * np.pi * radius * float(np.mean(alpha_x * normal.real + alpha_y * normal.imag))

    inner = trial.radius(trial.points(1, (0.05, 4.0))).item()
    outer = 1.25 * inner
    nodes, weights = leggauss(5)
    radii = inner + (outer - inner) * (nodes + 1) / 2
    kappa = np.array([evaluate(profile, "convergence", ring(radius)).mean() for radius in radii])
    mass = np.pi * (outer - inner) * weights @ (radii * kappa)
    yield Comparison(
        f"flux of alpha against twice the mass, for R from {inner:.6g} to {outer:.6g}",
        outflow(outer) - outflow(inner),
        2 * mass,
        2 * np.pi * outer**2 * trial.strength(ring(outer)).mean(),
    )
