import numpy as np
import pytest

from lensval.population.sheet import check_example, local_shape, power_law, sheets_followed


def test_the_local_shape_of_a_power_law():
    """psi'' = 2 - gamma and psi' psi''' = (2 - gamma) (1 - gamma) at the Einstein radius."""
    np.testing.assert_allclose(local_shape(power_law, [1.3, 1.7], 1.3), [0, 0.7, -0.21], atol=1e-6)


def test_a_sheet_is_followed_as_far_as_its_bounds_allow():
    def with_sheet(parameters, radii):
        return parameters[2] * power_law(parameters[:2], radii) + (1 - parameters[2]) * radii

    assert sheets_followed(with_sheet, [1, 1.8, 1], [(0.5, 2), (1, 3), (0.95, 1.2)]) == (0.95, 1.1)


def test_the_papers_example():
    """Its Einstein radius is 1.15 arcsec, and it follows lambda from 0.9 to 1.03."""
    result = check_example()
    assert result["theta_E"] == pytest.approx(1.15, abs=0.005)
    assert result["followed"] == pytest.approx((0.9, 1.03), abs=0.011)
    assert result["followed_by_power_law"] == (1, 1)
    assert result["passed"]
