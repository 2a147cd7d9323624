import json
from types import SimpleNamespace

import numpy as np
import pytest
from coolest.api.profiles import light as coolest_light
from coolest.api.profiles import mass as coolest_mass
from coolest.template.json import JSONSerializer
from lenstronomy.LensModel.lens_model import LensModel
from lenstronomy.LightModel.light_model import LightModel

from lensval import mass
from lensval.io import InputError
from lensval.io.results import write_json
from lensval.models import parameters
from lensval.models.coolest import to_coolest
from lensval.models.exchange import lens_from_lenstronomy, light_from_lenstronomy, to_lenstronomy
from lensval.models.scenario import read_scenario
from lensval.models.stored import StoredFit

X, Y = np.array([[1.2, -1.0, 0.1, 0.4], [-0.1, 1.0, -0.9, 0.2]])
QUASARS = {"x_A": 1.0, "y_A": 0.2, "flux_A": 30.0, "x_B": -0.5, "y_B": 0.1, "flux_B": 7.0}


def model(name):
    scenario = read_scenario(name)
    return scenario.model, scenario.truth | QUASARS | {"host_offset_x": 0.0, "host_offset_y": 0.0}


@pytest.mark.parametrize("name", ["wfi2033-epl", "wfi2033"])
def test_lenstronomy_gets_the_same_lens_and_light_and_gives_them_back(name):
    settings, values = model(name)
    theirs = json.loads(json.dumps(to_lenstronomy(settings, values, "AB")))
    lists, ours = theirs["kwargs_model"], parameters.build_lens(settings, values, mass.Accuracy())
    found = LensModel(lists["lens_model_list"]).alpha(X, Y, theirs["kwargs_lens"])
    np.testing.assert_allclose(found, ours.deflection(X, Y), atol=3e-5)
    back = lens_from_lenstronomy(lists["lens_model_list"], theirs["kwargs_lens"])
    np.testing.assert_allclose(back.deflection(X, Y), found, atol=3e-5)
    for names, keywords, own in (
        (lists["source_light_model_list"], theirs["kwargs_source"], parameters.build_host(values)),
        (
            lists["lens_light_model_list"],
            theirs["kwargs_lens_light"],
            parameters.build_lens_light(settings, values),
        ),
    ):
        expected = own.brightness(X, Y)
        np.testing.assert_allclose(
            LightModel(names).surface_brightness(X, Y, keywords), expected, rtol=1e-9
        )
        returned = light_from_lenstronomy(names, keywords)
        np.testing.assert_allclose(
            sum(part.brightness(X, Y) for part in returned), expected, rtol=1e-9
        )


def test_lenstronomys_nfw_and_sie_are_read_and_an_unknown_profile_is_named():
    names = ["NFW", "SIE"]
    keywords = [
        {"Rs": 4.0, "alpha_Rs": 0.9, "center_x": 0.1},
        {"theta_E": 0.8, "e1": 0.1, "e2": -0.05},
    ]
    expected = LensModel(names).alpha(X, Y, keywords)
    np.testing.assert_allclose(
        lens_from_lenstronomy(names, keywords).deflection(X, Y), expected, atol=1e-5
    )
    with pytest.raises(InputError, match="MULTIPOLE has no counterpart"):
        lens_from_lenstronomy(["MULTIPOLE"], [{}])


def test_coolest_reads_the_file_and_computes_the_same_lens(tmp_path):
    settings, values = model("wfi2033-epl")
    config = SimpleNamespace(model=settings, images="AB", data=SimpleNamespace(axes="sky"))
    summary = {
        "parameters": {"gamma": {"median": 1.83, "lower": 1.82, "upper": 1.85}},
        "image": {"pixel_scale": 0.03, "zero_point": None},
        "provenance": {"versions": {"lensval": "0"}},
    }
    write_json(tmp_path / "fit.json", to_coolest(StoredFit(config, values, summary)))
    read = JSONSerializer(str(tmp_path / "fit"), check_external_files=False).load(
        skip_jsonpickle=True, verbose=False
    )
    lens, *_, source = entities = list(read.lensing_entities)
    assert lens.mass_model[0].parameters["gamma"].posterior_stats.percentile_84th == 1.85

    def keywords(profile):
        return {
            name: parameter.point_estimate.value for name, parameter in profile.parameters.items()
        }

    def brightness(profiles, x, y):
        sersics = (keywords(p) for p in profiles if p.type == "Sersic")
        return sum(
            coolest_light.Sersic().evaluate_surface_brightness(x, y, **each) for each in sersics
        )

    codes = {
        "PEMD": "PEMD",
        "SIE": "PEMD",
        "ExternalShear": "ExternalShear",
        "ConvergenceSheet": "ConvergenceSheet",
    }
    alpha = sum(
        np.array(getattr(coolest_mass, codes[p.type])().deflection(X, Y, **keywords(p)))
        for entity in entities
        for p in entity.mass_model
    )
    beta = parameters.build_lens(settings, values, mass.Accuracy()).ray_shoot(X, Y)
    host = parameters.build_host(values).brightness(*beta)
    np.testing.assert_allclose(brightness(source.light_model, *([X, Y] - alpha)), host, rtol=1e-6)
    stars = parameters.build_lens_light(settings, values).brightness(X, Y)
    np.testing.assert_allclose(brightness(lens.light_model, X, Y), stars, rtol=1e-9)
