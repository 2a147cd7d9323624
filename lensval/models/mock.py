"""Mock observations of a scenario."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
import tomli_w
from jax import Array

from lensval.imaging import Camera, Grid, Noise, telescope_psf
from lensval.io import InputError
from lensval.io.images import write_image
from lensval.io.results import write_json, write_text
from lensval.io.tables import write_table
from lensval.models import exchange, kinematics, parameters
from lensval.models.data_files import DataFiles, Kinematics
from lensval.models.mock_spectra import blank_spectra, observe_spectra
from lensval.models.observation import Observation
from lensval.models.priors import stated_priors
from lensval.models.rays import prepare_rays
from lensval.models.scenario import Instrument, Scenario
from lensval.models.scene import Scene, Trace
from lensval.models.settings import Analysis, Delay, DelayError, FitConfig
from lensval.models.spectra import spectra_of
from lensval.models.structure import Structure, draw_structure
from lensval.models.supersampling import rays_to_resolve
from lensval.models.truths import Truths
from lensval.numerics.quadrature import Floats

CONFIG, TRUTH = "fit.toml", "truth.json"
FILES = CONFIG, TRUTH, "image.fits", "noise.fits", "psf.fits", "kinematics.csv"
_LEAST_SUPERSAMPLING = 5


class Mock(NamedTuple):
    """What a modeller is given, and apart from that, the truth and the scene that it made."""

    config: FitConfig
    observation: Observation
    spaxels: dict[str, Any] | None
    truth: dict[str, float]
    scene: Scene


def simulate(scenario: Scenario, seed: int) -> Mock:
    """Solve the lens equation, render with finer rays and series than a fit uses, and add noise."""
    # A stream for each part, so scenarios that differ in one part share the noise of the rest.
    for_truth, for_host, for_pixels, for_points, for_spectra = np.random.default_rng(seed).spawn(5)
    truths, instrument = Truths(scenario), scenario.instrument
    truth, images = truths.draw(seed, for_truth)
    x, y = for_points.normal(images[:2], scenario.model.astrometric_error)
    quasars = np.column_stack([x, y, scenario.quasar_flux * np.abs(images.magnification)])
    truth = truth | dict(
        zip(parameters.quasar_names(scenario.images), quasars.ravel().tolist(), strict=True)
    )

    scene = _scene(scenario, truths, truth)
    structure = draw_structure(scenario.host_structure, for_host)
    clean, trace = jax.device_get(_predict(scene, jax.tree.map(np.asarray, truth), structure))
    if scenario.renderer == "lenstronomy":
        clean = _render_with_lenstronomy(scenario, truth, truths.grid)
    if not np.isfinite(clean).all():
        raise InputError("truth: a light or mass parameter is out of range; see docs/models.md")
    sigma = Noise(instrument.sky_noise, instrument.flux_per_count).sigma(clean)
    arrival = dict(zip(scenario.images, scenario.delay_factor * trace.arrivals, strict=True))
    delays = [_observe(delay, arrival, for_points) for delay in scenario.delays]
    measured, spaxels = None, None
    if scenario.kinematics:
        measured, spaxels = observe_spectra(scenario.kinematics, trace.vrms, for_spectra)
    given = instrument.blur if instrument.given_blur is None else instrument.given_blur
    observation = Observation(
        for_pixels.normal(clean, sigma),
        sigma,
        _psf(instrument, given),
        truths.grid,
        zero_point=instrument.zero_point,
        spectra=spectra_of(measured, spaxels) if measured else None,
    )
    return Mock(
        _configure(scenario, truth, truths.grid, delays, measured),
        observation,
        spaxels,
        truth,
        scene,
    )


def write_data(mock: Mock, folder: Path) -> None:
    """All that a modeller is given."""
    files, observation = mock.config.data, mock.observation
    write_image(folder / files.image, observation.image)
    write_image(folder / str(files.noise), observation.sigma)
    write_image(folder / files.psf, observation.psf)
    if mock.config.kinematics and mock.spaxels:
        write_table(folder / str(mock.config.kinematics.table), mock.spaxels)
    write_text(folder / CONFIG, tomli_w.dumps(mock.config.model_dump(exclude_none=True)))


def write_mock(mock: Mock, folder: Path) -> None:
    write_data(mock, folder)
    write_json(folder / TRUTH, mock.truth)


def _psf(instrument: Instrument, blur: float, finer: int = 1) -> Floats:
    size, scale = instrument.psf_pixels * finer, instrument.pixel_scale / finer
    return telescope_psf(size, scale, instrument.wavelength, blur, instrument.telescope)


def _supersampling(instrument: Instrument, truth: Mapping[str, float]) -> int:
    widths = (width for name, width in truth.items() if name.startswith("light_sigma"))
    needed = (rays_to_resolve(width, instrument.pixel_scale) for width in widths)
    return instrument.supersampling or max([_LEAST_SUPERSAMPLING, *needed])


def _scene(scenario: Scenario, truths: Truths, truth: Mapping[str, float]) -> Scene:
    settings, instrument, accuracy = scenario.model, scenario.instrument, truths.accuracy
    finer = _supersampling(instrument, truth)
    camera = Camera(truths.grid, _psf(instrument, instrument.blur), finer)
    rays = prepare_rays(settings, {}, accuracy, camera.rays.reshape(2, -1))
    scene = Scene(settings, tuple(scenario.images), accuracy, camera, rays, {})
    if not scenario.kinematics:
        return scene
    spectra = blank_spectra(scenario.kinematics)
    return replace(
        scene, jeans=kinematics.tabulate(settings, truth, spectra, accuracy.min_axis_ratio or 0)
    )


@eqx.filter_jit
def _predict(scene: Scene, truth: parameters.Values, structure: Structure) -> tuple[Array, Trace]:
    trace = scene.trace(truth, scene.rays)
    host = scene.host(truth, trace.rays) * structure.contrast(*trace.rays)
    return scene.render(truth, host + scene.lens_light(truth, scene.sub_pixels)), trace


def _render_with_lenstronomy(scenario: Scenario, truth: Mapping[str, float], grid: Grid) -> Floats:
    """With the PSF on sub-pixels, so that none of our interpolation takes part."""
    try:
        from lensval.adapters.lenstronomy_image import render
    except ImportError as error:
        raise InputError('renderer = "lenstronomy" needs the extra lensval[lenstronomy]') from error
    instrument = scenario.instrument
    finer = _supersampling(instrument, truth) // 2 * 2 + 1
    model = exchange.to_lenstronomy(scenario.model, truth, scenario.images)
    psf = _psf(instrument, instrument.blur, finer)
    (level, slope_x, slope_y), (x, y) = (
        (truth[n] for n in parameters.BACKGROUND),
        grid.coordinates(),
    )
    return (
        render(model, grid.shape, grid.pixel_scale, psf, finer) + level + slope_x * x + slope_y * y
    )


def _configure(
    scenario: Scenario,
    truth: Mapping[str, float],
    grid: Grid,
    delays: list[Delay],
    measured: Kinematics | None,
) -> FitConfig:
    """The fit's configuration. Of the truth it holds only what the scenario declares `known`."""
    settings = scenario.fitted_model
    # A drawn upsilon is fitted under the prior that it came from, however large its ring.
    drawn = {
        n: stated_priors(scenario)[n] for n in scenario.matching(scenario.draw) if n == "upsilon"
    }
    known = {name: truth[name] for name in scenario.matching(scenario.known)}
    priors = drawn | scenario.priors | known
    names = parameters.configurable_names(settings, scenario.images, measured is not None)
    shared = {key: getattr(scenario, key) for key in Analysis.model_fields}
    shared.update(model=settings, priors={n: priors[n] for n in names if n in priors})
    return FitConfig(
        **shared,
        data=DataFiles(
            image="image.fits",
            noise="noise.fits",
            psf="psf.fits",
            fit_psf_error=scenario.fit_psf_error,
            pixel_scale=grid.pixel_scale,
            zero_point=scenario.instrument.zero_point,
        ),
        images={n: _nearest_pixel(grid, truth[f"x_{n}"], truth[f"y_{n}"]) for n in scenario.images},
        delays=delays,
        kinematics=measured,
    )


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
