import numpy as np
import pytest

from lensval.imaging import Camera
from lensval.io import InputError
from lensval.models import parameters
from lensval.models.mock import simulate
from lensval.models.model import LensModel
from lensval.models.priors import build_prior
from lensval.models.scenario import read_scenario
from lensval.models.supersampling import fit_supersampling


def test_coarse_pixels_get_enough_rays_for_the_lens_light():
    config, observation, _, truth, _ = simulate(read_scenario("wfi2033-hst"), 0)
    light = parameters.build_lens_light(config.model, truth)
    default = LensModel(config, observation, build_prior(config, observation)).scene.camera
    coarse, fine = (Camera(observation.grid, observation.psf, count) for count in (2, 9))

    def chi_square(camera):
        found, exact = (each.render(light.brightness(*each.rays)) for each in (camera, fine))
        return np.sum(((found - exact) / observation.sigma) ** 2)

    # No parameter can move by more than the root of this, in sigma.
    assert chi_square(default) < 0.04
    assert chi_square(coarse) > 10


@pytest.mark.parametrize(("pixel_scale", "rays"), [(0.01, 2), (0.045, 2), (0.08, 4), (0.2, 9)])
def test_free_light_gets_rays_for_its_narrowest_prior(pixel_scale, rays):
    assert fit_supersampling(read_scenario("wfi2033"), pixel_scale) == rays


def test_light_too_narrow_for_any_rays_is_refused_unless_they_are_given():
    scenario = read_scenario("wfi2033").model_copy(update={"priors": {"light_sigma_1": 0.001}})
    with pytest.raises(InputError, match="widen light_sigma_1, or give supersampling"):
        fit_supersampling(scenario, 0.08)
    given = scenario.model_copy(update={"model": scenario.model.revised(supersampling=3)})
    assert fit_supersampling(given, 0.08) == 3
