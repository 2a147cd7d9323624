import jax
import numpy as np

from lensval.numerics.special import log


def test_the_logarithm_and_its_derivatives_are_right_to_round_off():
    x = np.r_[np.geomspace(1e-300, 1e300, 2001), np.linspace(0.4, 2.2, 2001)]
    np.testing.assert_allclose(jax.jit(log)(x), np.log(x), rtol=4e-16, atol=5e-16)
    np.testing.assert_allclose(jax.grad(jax.grad(log))(0.3), -1 / 0.09, rtol=1e-15)
