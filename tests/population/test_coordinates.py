import jax
import numpy as np
from scipy.optimize import approx_fprime

from lensval.population.coordinates import Coordinates


def banana(z):
    return (
        z[0] ** 2 + (z[1] - z[0] - 0.05 * z[0] ** 2) ** 2 / 0.01 + z[2] ** 2 * np.exp(z[0] / 3)
    ) * 2


def test_the_jacobian_is_right_and_a_curved_ridge_becomes_round():
    coordinates = Coordinates.along_ridge(
        lambda z: (banana(z), approx_fprime(z, banana, 1e-8)), np.ones(3)
    )
    y = np.random.default_rng(0).normal(size=(200, 3))
    z, log_jacobian = jax.jit(jax.vmap(coordinates.position))(y)
    jacobians = jax.jit(jax.vmap(jax.jacfwd(lambda y: coordinates.position(y)[0])))(y)
    assert np.ptp(np.linalg.slogdet(jacobians)[1] - log_jacobian) < 1e-10

    gaussian = (y**2).sum(axis=1) / 2
    curved = banana(np.asarray(z).T) - log_jacobian - gaussian
    straight = banana((coordinates.peak + y @ coordinates.axes.T).T) - gaussian
    assert np.std(curved) < np.std(straight) / 3
