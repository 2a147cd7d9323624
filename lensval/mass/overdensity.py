"""The mass of a spherical gNFW halo within an overdensity."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize.elementwise import find_root
from scipy.special import hyp2f1

from lensval.numerics.quadrature import Floats


def mean_density(x: Floats, gamma_in: Floats) -> Floats:
    """Within x r_s, over rho_s: 3 / x^3 integral_0^x t^(2 - gamma) (1 + t)^(gamma - 3) dt."""
    power = 3 - gamma_in
    return 3 * x**-gamma_in / power * hyp2f1(power, power, power + 1, -x)


def concentration(contrast: ArrayLike, gamma_in: ArrayLike) -> Floats:
    """The radius, over r_s, within which the mean density is `contrast` times rho_s."""

    def excess(log_x: Floats, contrast: Floats, gamma_in: Floats) -> Floats:
        return np.log(mean_density(np.exp(log_x), gamma_in) / contrast)

    return np.exp(find_root(excess, (-40.0, 12.0), args=(contrast, gamma_in)).x)


def virial_overdensity(z: float, omega_m: Floats) -> Floats:
    """Over the critical density, in flat LCDM: 18 pi^2 + 82 d - 39 d^2, with d = Omega_m(z) - 1.

    The fit is that of Bryan & Norman 1998.
    """
    matter = omega_m * (1 + z) ** 3
    deficit = matter / (matter + 1 - omega_m) - 1
    return 18 * np.pi**2 + 82 * deficit - 39 * deficit**2
