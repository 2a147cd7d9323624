"""Mock observations of a scenario."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import equinox as eqx
import numpy as np
import tomli_w
from jax import Array

from lensval import mass
from lensval.imaging import Camera, Grid, Noise, segmented_psf
from lensval.io import InputError
from lensval.io.config import find_scenario, parse, read_toml, refuse_unknown
from lensval.io.images import write_image
from lensval.io.results import write_json, write_text
from lensval.models import parameters
from lensval.models.model import Scene
from lensval.models.observation import Observation
from lensval.models.settings import DataFiles, Delay, DelayError, FitConfig, Scenario
from lensval.numerics.quadrature import Floats

CONFIG, TRUTH = "fit.toml", "truth.json"
_FAINTEST = 0.1  # the least |magnification| of an image that is observed
_ZERO_BY_DEFAULT = ("kappa_ext", "background", "host_offset_x", "host_offset_y")


class Mock(NamedTuple):
    """What a modeller is given, and apart from that, the truth."""

    config: FitConfig
    observation: Observation
    truth: dict[str, float]


def read_scenario(name: str | Path) -> Scenario:
    path = find_scenario(name)
    scenario = parse(Scenario, read_toml(path), path)
    names = list(parameters.scene_names(scenario.model))
    try:
        refuse_unknown(scenario.truth, names, "parameter")
        refuse_unknown(
            scenario.priors, [*names, *parameters.quasar_names(scenario.images)], "parameter"
        )
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    if missing := [n for n in names if n not in scenario.truth and n not in _ZERO_BY_DEFAULT]:
        raise InputError(f"{path}: truth needs a value for {', '.join(missing)}")
    return scenario


def simulate(scenario: Scenario, seed: int) -> Mock:
    """Solve the lens equation, render with finer rays and series than a fit uses, and add noise."""
    rng, instrument = np.random.default_rng(seed), scenario.instrument
    grid = Grid((instrument.pixels,) * 2, instrument.pixel_scale)
    psf = segmented_psf(
        instrument.psf_pixels, grid.pixel_scale, instrument.wavelength, instrument.blur
    )
    truth = dict.fromkeys(_ZERO_BY_DEFAULT, 0.0) | scenario.truth
    truth |= _quasar_images(scenario, truth, grid, rng)
    camera = Camera(grid, psf, instrument.supersampling)
    scene = Scene(scenario.model, tuple(scenario.images), mass.Accuracy(), camera)
    clean, arrivals = map(
        np.asarray, _predict(scene, {name: np.asarray(v) for name, v in truth.items()})
    )
    if not np.isfinite(clean).all():
        raise InputError("truth: a light or mass parameter is out of range; see docs/models.md")
    sigma = Noise(instrument.sky_noise, instrument.flux_per_count).sigma(clean)
    arrival = dict(zip(scenario.images, arrivals, strict=True))
    config = FitConfig(
        model=scenario.model,
        cosmology=scenario.cosmology,
        priors=scenario.priors,
        sampler=scenario.sampler,
        data=DataFiles(
            image="image.fits",
            noise="noise.fits",
            psf="psf.fits",
            fit_psf_error=False,
            pixel_scale=grid.pixel_scale,
        ),
        images={
            label: _nearest_pixel(grid, truth[f"x_{label}"], truth[f"y_{label}"])
            for label in scenario.images
        },
        delays=[_observe(delay, arrival, rng) for delay in scenario.delays],
    )
    return Mock(config, Observation(rng.normal(clean, sigma), sigma, psf, grid.pixel_scale), truth)


def write_mock(mock: Mock, folder: Path) -> None:
    files, observation = mock.config.data, mock.observation
    write_image(folder / files.image, observation.image)
    write_image(folder / files.noise, observation.sigma)
    write_image(folder / files.psf, observation.psf)
    write_text(folder / CONFIG, tomli_w.dumps(mock.config.model_dump(exclude_none=True)))
    write_json(folder / TRUTH, mock.truth)


@eqx.filter_jit
def _predict(scene: Scene, truth: parameters.Values) -> tuple[Array, Array]:
    trace, _, image = scene.predict(truth)
    return image, trace.arrivals


def _quasar_images(
    scenario: Scenario, truth: Mapping[str, float], grid: Grid, rng: np.random.Generator
) -> dict[str, float]:
    """The bright images in the frame, each moved by the model's astrometric error."""
    lens = parameters.build_lens(scenario.model, truth, mass.Accuracy())
    try:
        x, y, magnification, _ = map(np.asarray, lens.images(truth["source_x"], truth["source_y"]))
    except ValueError as error:
        raise InputError(f"truth: {error}") from error
    seen = (np.abs(magnification) > _FAINTEST) & (np.maximum(abs(x), abs(y)) < grid.axes()[0][-1])
    if seen.sum() != len(scenario.images):
        raise InputError(
            f"the truth puts {seen.sum()} bright images in the frame, but `images` has "
            f"{len(scenario.images)} labels; move the source, or change the labels and delays"
        )
    x, y = rng.normal([x[seen], y[seen]], scenario.model.astrometric_error)
    rows = np.column_stack([x, y, scenario.quasar_flux * np.abs(magnification[seen])])
    return dict(zip(parameters.quasar_names(scenario.images), rows.ravel().tolist(), strict=True))


def _nearest_pixel(grid: Grid, x: float, y: float) -> tuple[float, float]:
    """Where a modeller would put a label."""

    def nearest(axis: Floats, value: float) -> float:
        return round(float(axis[np.abs(axis - value).argmin()]), 4)

    return nearest(grid.axes()[0], x), nearest(grid.axes()[1], y)


def _observe(delay: DelayError, arrival: Mapping[str, float], rng: np.random.Generator) -> Delay:
    """A measured delay, from which the true one differs by a split-normal error."""
    lower, upper = delay.widths
    error = abs(rng.normal()) * rng.choice(
        [-lower, upper], p=np.array([lower, upper]) / (lower + upper)
    )
    days = arrival[delay.pair[0]] - arrival[delay.pair[1]] - error
    return Delay(pair=delay.pair, error=delay.error, days=days)
