import pytest

from lensval.io.config import find_scenario, parse, read_toml
from lensval.models.scenario import Scenario


def scenario(instrument, model, truth, **top):
    """wfi2033-small, with some of its tables changed and its lens light replaced."""
    table = read_toml(find_scenario("wfi2033-small")) | top
    kept = {name: value for name, value in table["truth"].items() if not name.startswith("light_")}
    table["instrument"] |= instrument
    table["model"] |= model
    return parse(Scenario, table | {"truth": kept | truth}, "test")


@pytest.fixture(scope="session")
def coarse_composite():
    """Few rays and three Gaussians, so that a long exact chain is affordable."""
    gaussians = [(250, 0.05, -0.1, 0.03), (800, 0.2, -0.05, 0.11), (2000, 0.85, -0.06, 0.13)]
    light = {
        f"light_{name}_{i}": value
        for i, row in enumerate(gaussians, 1)
        for name, value in zip(
            ("flux", "sigma", "e1", "e2", "center_x", "center_y"),
            (*row, 0.002, -0.014),
            strict=True,
        )
    }
    instrument = {
        "pixels": 56,
        "pixel_scale": 0.06,
        "psf_pixels": 15,
        "wavelength": 2.0,
        "blur": 0.035,
        "supersampling": 1,
    }
    return scenario(
        instrument, {"gaussians": 3, "supersampling": 1}, light | {"host_n_sersic": 0.8}
    )
