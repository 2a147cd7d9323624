"""The posterior density of a population, in coordinates that are easy to sample."""

from dataclasses import replace
from typing import NamedTuple, Self

import equinox as eqx
import jax
import numpy as np

from lensval.numerics.quadrature import Floats
from lensval.population.coordinates import Coordinates
from lensval.population.likelihood import Likelihood
from lensval.population.model import Population
from lensval.population.priors import Prior
from lensval.population.quadrature import Rule

_CHECKED_DRAWS = 24


@jax.jit
def log_likelihood(likelihood: Likelihood, parameters: jax.Array | Floats) -> jax.Array:
    """Compiled, for parameters in the order of `Population`."""
    return likelihood(Population(*parameters))


@jax.jit
@jax.value_and_grad
def _potential(z: jax.Array, likelihood: Likelihood, prior: Prior) -> jax.Array:
    return -log_likelihood(likelihood, prior.parameters(z)) - prior.log_density(z)


class Points(NamedTuple):
    parameters: Floats  # along the last axis
    log_prior: Floats  # as a density in the coordinates


class Target(eqx.Module):
    likelihood: Likelihood
    prior: Prior
    coordinates: Coordinates

    @classmethod
    def of(cls, likelihood: Likelihood, prior: Prior, start: Floats) -> Self:
        """Find the posterior, from a start in the prior's coordinates."""
        coordinates = Coordinates.along_ridge(
            lambda z: jax.device_get(_potential(z, likelihood, prior)), start
        )
        return cls(likelihood, prior, coordinates)

    def __call__(self, y: jax.Array) -> jax.Array:
        parameters, log_prior = _locate(y, self.prior, self.coordinates)
        return log_likelihood(self.likelihood, parameters) + log_prior

    def points(self, y: Floats) -> Points:
        """For coordinates along the last axis."""
        return Points(*jax.device_get(_locate_all(y, self.prior, self.coordinates)))

    def log_likelihoods(self, parameters: Floats) -> Floats:
        return np.array([log_likelihood(self.likelihood, point) for point in parameters])

    def quadrature_error(self, finer: Rule, draws: Floats) -> float:
        """How much ln L's change under a finer rule scatters over these parameters.

        To first order, no posterior mean would move by more than this many standard deviations.
        """
        some = draws[:: len(draws) // _CHECKED_DRAWS]
        careful = replace(self, likelihood=replace(self.likelihood, rule=finer))
        return float(np.std(careful.log_likelihoods(some) - self.log_likelihoods(some)))


def _locate(y: jax.Array, prior: Prior, coordinates: Coordinates) -> tuple[jax.Array, jax.Array]:
    z, log_jacobian = coordinates.position(y)
    return prior.parameters(z), prior.log_density(z) + log_jacobian


@jax.jit
def _locate_all(y: jax.Array, prior: Prior, coordinates: Coordinates) -> tuple[jax.Array, ...]:
    return jax.numpy.vectorize(lambda y: _locate(y, prior, coordinates), signature="(n)->(n),()")(y)
