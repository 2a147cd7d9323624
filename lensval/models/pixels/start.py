"""The parametric stage, and the first pixel source, which is its Sersic host."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from lensval.inference.priors import Marginal, Prior
from lensval.io.checkpoints import Arrays
from lensval.models import parameters
from lensval.models.fit import solve
from lensval.models.model import evaluate
from lensval.models.observation import Observation
from lensval.models.pixels import paper, source
from lensval.models.pixels.arcs import MARKERS, Arcs, find_mask, lay_out
from lensval.models.pixels.model import State
from lensval.models.pixels.stages import Stages, pack
from lensval.models.priors import build_prior
from lensval.models.scene import marker_spread
from lensval.models.settings import FitConfig
from lensval.numerics.quadrature import Floats

_FIRST_SHAPE = {"source_log_n": 0.0, "source_log_rho": 2.1, "source_log_power": 0.0}


def parametric_stage(
    config: FitConfig, observation: Observation, stages: Stages, rng: np.random.Generator
) -> Arrays:
    """The states, the arcs, and noise with an error for the PSF as it was given."""
    settings = config.model
    allow = config.data.fit_psf_error or settings.psf_correction
    # A host that is free to shrink to a point does so, to mend the PSF.
    ring = config.ring
    disc = {"host_n_sersic": 1.0, "host_R_sersic": Marginal(log_uniform=(ring / 10, 2 * ring))}
    smooth = config.model_copy(
        update={
            "model": settings.revised(source="sersic", common_source=True),
            "data": config.data.model_copy(update={"fit_psf_error": allow}),
            "priors": disc | {k: v for k, v in config.priors.items() if k not in parameters.MATERN},
        }
    )
    found = solve(
        smooth, replace(observation, psf_variance=None, spectra=None), rng, lambda _: None
    )
    model, theta = found.model, found.best.optimum.theta
    values = {name: float(value) for name, value in found.values.items()}
    dark = np.where(found.prior.mask("host_brightness"), 0, theta)
    image, rest = (np.asarray(evaluate(model, t).prediction.image) for t in (theta, dark))
    mask, center = observation.arc_mask, (values["center_x"], values["center_y"])
    if mask is None:
        mask = find_mask(observation, image - rest, center, ring)
    lens = parameters.build_lens(smooth.model, values, model.scene.accuracy)
    traced = np.array(lens.ray_shoot(*model.scene.sub_pixels))
    arcs = lay_out(settings, mask, image - rest, traced, lens.centers())

    host = host_on_grid(values, arcs, traced)
    values |= _tidy_light(build_prior(smooth, observation), values)
    chains = [values]
    if stages.by_paper:
        chains = paper.optimise_parametric(
            model, found.prior, values, stages.sampler.paper_effort, rng
        )
    in_noise = host * observation.pixel_scale**2 / observation.sky_noise
    matern, white = first_source(in_noise, settings.source_link)
    states = [State(each | matern, white, np.zeros_like(observation.psf)) for each in chains]
    with np.errstate(divide="ignore"):
        sigma = 1 / np.asarray(model.inverse_sigma)
    return pack(states) | arcs._asdict() | {"model": image, "source": host, "sigma": sigma}


def _tidy_light(prior: Prior, values: dict[str, float]) -> dict[str, float]:
    """Concentric Gaussians with evenly spread widths. Left free, they mimic what the host lacks."""
    tidy = {}
    for name, marginal in prior.marginals.items():
        if name.startswith("light_sigma"):
            tidy[name] = float(np.sqrt(np.prod(marginal.limits)))
        elif name.startswith(("light_center_x_", "light_center_y_")):
            tidy[name] = float(np.clip(values[name.rpartition("_")[0] + "_1"], *marginal.limits))
    return tidy


def outer_centres(config: FitConfig, values: Mapping[str, float]) -> dict[str, float]:
    """The two outer Gaussians at the others' centroid, unless their centres have priors.

    Left free, they trade light with the source, and the stars that follow them fit no lens.
    """
    count = config.model.gaussians if config.model.lens_light == "mge" else 0
    inner, pinned = range(1, count - 1), dict[str, float]()
    for axis in "xy" if inner else "":
        centres = [values[f"light_center_{axis}_{i}"] for i in inner]
        fluxes = [values[f"light_flux_{i}"] + 1e-30 for i in inner]
        outer = (f"light_center_{axis}_{i}" for i in (count - 1, count))
        pinned |= dict.fromkeys(outer, float(np.average(centres, weights=fluxes)))
    return {name: value for name, value in pinned.items() if name not in config.priors}


def with_sky_floor(config: FitConfig, observation: Observation, level: float) -> FitConfig:
    """The background may lie one sigma below the parametric stage's `level`, unless it has a prior.

    Where the arcs fill the image, a uniformly bright source makes up for any lower one. It is then
    free to dip, and takes the lens's light.
    """
    if "background" in config.priors:
        return config
    _, most = build_prior(config, observation).marginals["background"].limits
    sky = Marginal(uniform=(level - observation.sky_noise, most))
    return config.model_copy(update={"priors": config.priors | {"background": sky}})


def host_on_grid(values: parameters.Values, arcs: Arcs, traced: Floats) -> Floats:
    """The Sersic host's brightness on the source's pixels. `traced` is of every sub-pixel."""
    *origin, unit = map(float, marker_spread(*traced[:, arcs.places[:MARKERS]]))
    offsets = arcs.center[:, None] + arcs.cell * (np.arange(arcs.size) - (arcs.size - 1) / 2)
    x, y = np.array(origin)[:, None] + unit * offsets
    return np.asarray(parameters.build_host(values).brightness(x, y[:, None]))


def first_source(pixels: Floats, link: str) -> tuple[dict[str, float], Floats]:
    """Matern parameters and modes that give a source, in units of the sky's noise."""
    modes = source.transform(source.field_of(pixels, link))
    white = modes * np.exp(-np.asarray(source.log_power(_FIRST_SHAPE, len(modes))) / 2)
    level = max(np.mean(white[source.wavenumbers(len(modes)) < 2 * source.PIVOT] ** 2), 1)
    return _FIRST_SHAPE | {"source_log_power": float(np.log(level))}, white / np.sqrt(level)


def stored_arcs(arrays: Arrays) -> Arcs:
    return Arcs(*(arrays[name] for name in Arcs._fields))
