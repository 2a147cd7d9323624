"""Published mean stellar masses of central galaxies, for a Chabrier IMF. All in solar masses."""

import numpy as np

from lensval.numerics.quadrature import Floats


def moster_2013(m200: Floats, z: float) -> Floats:
    """2 N M / ((M / M1)^-beta + (M / M1)^gamma) (Moster, Naab & White 2013, arXiv:1205.5807)."""
    now, change = (11.590, 0.0351, 1.376, 0.608), (1.195, -0.0247, -0.826, 0.329)
    log_pivot, height, beta, gamma = np.add(now, np.multiply(change, z / (1 + z)))
    ratio = m200 / 10**log_pivot
    return 2 * height * m200 / (ratio**-beta + ratio**gamma)


def behroozi_2013(mvir: Floats, z: float) -> Floats:
    """Behroozi, Wechsler & Conroy 2013, their Eq 3."""
    past, damping = 1 / (1 + z) - 1, np.exp(-4 / (1 + z) ** 2)
    log_efficiency = -1.777 - 0.006 * past * damping - 0.119 * past
    log_pivot = 11.514 - (1.793 * past + 0.251 * z) * damping
    alpha = -1.412 + 0.731 * past * damping
    delta = 3.508 + (2.608 * past - 0.043 * z) * damping
    gamma = 0.316 + (1.319 * past + 0.279 * z) * damping

    def shape(x: Floats) -> Floats:
        rise = delta * np.log10(1 + np.exp(x)) ** gamma / (1 + np.exp(10**-x))
        return rise - np.log10(10 ** (alpha * x) + 1)

    return 10 ** (
        log_efficiency + log_pivot + shape(np.log10(mvir) - log_pivot) - shape(np.zeros(1))
    )
