import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid
from scipy.special import gamma

from lensval.population.contraction import contracted_halo_mass
from lensval.population.profiles import RADII


@pytest.mark.parametrize(("m200", "stars", "size"), [(1e12, 8e10, 2.0), (2e14, 2e12, 40.0)])
def test_against_the_densities_integrated_shell_by_shell(m200, stars, size):
    """The density form of the prescription, where the code uses enclosed masses alone."""
    r, b, k = np.geomspace(1e-6, 1e6, 8001), 7.66924944, 0.843 / 0.157
    t = np.arange(0.025, 25, 0.05)
    radius = r[:, None] * np.cosh(t)
    s = b * (radius / size) ** 0.25
    central = stars * b**8 / (8 * np.pi * size**2 * gamma(8))
    stellar_density = 0.05 / np.pi * np.sum(central * np.exp(-s) * s / (4 * radius), axis=1)
    r_s = (m200 / (800 / 3 * np.pi * 207.0)) ** (1 / 3) / 5
    nfw_density = m200 / (4 * np.pi * (np.log(6) - 5 / 6) * r * (r + r_s) ** 2)

    def inside(density):
        return cumulative_trapezoid(4 * np.pi * r**3 * density, np.log(r), initial=0) + 1e-30

    eta = k * inside(stellar_density) / inside(nfw_density)
    growth = 0.45 + 0.38 * (eta + 1.16) ** 0.53
    growth += 0.38 * 0.53 * (eta + 1.16) ** -0.47 * (k * stellar_density / nfw_density - eta)
    ours = contracted_halo_mass(*np.array([[m200], [stars], [size], [207.0]]))[:, 0]
    for index in (100, 140, 170, 210):
        in_cylinder = 1 - np.sqrt(np.maximum(1 - (RADII[index] / r) ** 2, 0))
        expected = inside(nfw_density * np.maximum(growth, 1) * in_cylinder)[-1]
        assert ours[index] == pytest.approx(expected, rel=1e-4)
