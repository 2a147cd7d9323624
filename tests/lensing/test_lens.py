import json

import jax
import numpy as np
import pytest

from lensval import Lens, mass
from lensval.cosmology import FlatLCDM
from lensval.lensing import critical_curves, time_delays


def test_the_challenges_18_lenses(outside_data):
    lenses = json.loads((outside_data / "tdlmc" / "truths.json").read_text())
    assert len(lenses) == 18
    accuracy, position_errors, delay_errors = mass.Accuracy(min_axis_ratio=0.5), [], []
    for truth in lenses.values():
        lens = Lens([mass.EPL(**truth["epl"], accuracy=accuracy), mass.Shear(**truth["shear"])])
        images = jax.device_get(lens.images(*truth["source"]))
        bright = np.abs(images.magnification) > 0.01
        assert bright.sum() == len(truth["x"])
        found, expected = (
            (images.x + 1j * images.y)[bright],
            np.add(truth["x"], 1j * np.array(truth["y"])),
        )
        distances = np.abs(expected[:, None] - found)
        distance = FlatLCDM(truth["h0"], truth["omega_m"]).time_delay_distance(*truth["redshifts"])
        delays = time_delays(images.fermat_potential[bright][distances.argmin(axis=1)], distance)
        position_errors.append(distances.min(axis=1).max())
        delay_errors.append(
            np.abs(delays[1:] - np.array(truth["delays_days"])).max() / np.ptp(delays)
        )
    print(f'worst position {max(position_errors):.4f}", worst delay {max(delay_errors):.2%}')
    assert max(position_errors) < 0.015
    assert max(delay_errors) < 0.01


def sis_images(theta_E, beta):
    return Lens([mass.SIS(theta_E)]).images(beta, 0.0)


def test_images_and_their_derivatives_for_an_sis():
    """x = beta +- theta_E and mu = 1 +- theta_E / beta."""
    images = sis_images(1.2, 0.3)
    np.testing.assert_allclose(images.x, [1.5, -0.9])
    np.testing.assert_allclose(images.magnification, [5, -3])
    for differentiate in (jax.jacfwd, jax.jacrev):
        slopes = differentiate(lambda *given: sis_images(*given).x[:2], (0, 1))(1.2, 0.3)
        np.testing.assert_allclose(slopes, [[1, -1], [1, 1]])


def test_many_sources_at_once_are_padded_with_nan():
    x = jax.vmap(lambda beta: sis_images(1.2, beta).x)(np.array([0.3, 2.0]))
    np.testing.assert_allclose(x[:, :3], [[1.5, -0.9, np.nan], [3.2, np.nan, np.nan]])


def test_an_einstein_ring_is_refused():
    with pytest.raises(ValueError, match="Einstein ring"):
        sis_images(1.2, 0.0)


def test_a_satellite_splits_an_image():
    """On the axis, each SIS deflects by a constant, so the roots are beta +- 1 +- 0.05."""
    x = Lens([mass.SIS(1.0), mass.SIS(0.05, center_x=1.3)]).images(0.3, 0.0).x
    for expected in (1.35, 1.25, -0.75):
        assert np.abs(x - expected).min() < 1e-12


def test_critical_curve_and_caustic_of_an_sis_in_shear():
    shear = 0.1
    (curve,) = critical_curves(Lens([mass.SIS(1.0), mass.Shear(shear, 0.0)]), radius=2.0)
    radius = (1 - shear * np.cos(2 * np.arctan2(curve.y, curve.x))) / (1 - shear**2)
    np.testing.assert_allclose(np.hypot(curve.x, curve.y), radius, rtol=1e-9)
    cusps = 2 * shear / (1 + shear), 2 * shear / (1 - shear)
    astroid = np.cbrt(curve.caustic_x / cusps[0]) ** 2 + np.cbrt(curve.caustic_y / cusps[1]) ** 2
    np.testing.assert_allclose(astroid, 1, rtol=1e-8)


def test_the_middle_image_of_a_tight_cusp_is_found():
    power_law = mass.EPL(0.7101911075845807, 2.0, e1=0.25079541696558466, e2=-0.017537323958446722)
    lens = Lens([power_law, mass.Shear(-0.006369224123012593, -0.06028592923749658)])
    images = lens.images(0.29852589246742867, 0.046335890971021074)
    assert np.sign(images.magnification).tolist() == [1, 1, -1, -1]


def test_a_source_on_the_cut_keeps_its_bright_image():
    lens, position = Lens([mass.EPL(1.0, 2.0, e1=3 / 7)]), (1.58113883, 0.2)
    images = lens.images(*lens.ray_shoot(*position))
    np.testing.assert_allclose((images.x[0], images.y[0]), position, atol=1e-9)


@pytest.mark.parametrize(
    ("gamma", "e", "shear", "source"),
    [
        (1.778, (0.415, 0.0), (0.0, 0.0), (0.3443, -0.1053)),
        (1.779, (-0.42, -0.191), (-0.029, -0.001), (-0.168, 0.27)),
        (1.74, (-0.343, 0.196), (0.082, -0.039), (0.062, -0.283)),
    ],
)
def test_a_faint_saddle_beside_the_central_image_is_found(gamma, e, shear, source):
    """Without a singular centre, the images' parities add up to 1."""
    lens = Lens([mass.EPL(1.0, gamma, e1=e[0], e2=e[1]), mass.Shear(*shear)])
    assert np.sign(lens.images(*source).magnification).sum() == 1
