"""The stages from the raw image to the EPL posterior, and on to the composite one."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np

from lensval.imaging import kernels
from lensval.io.checkpoints import Checkpoints
from lensval.io.results import fitting_versions
from lensval.models import parameters
from lensval.models.data_files import DataFiles
from lensval.models.fit import Fit
from lensval.models.model import series_accuracy
from lensval.models.observation import Observation
from lensval.models.pixels.composite import fit_composite, of_the_image
from lensval.models.pixels.model import PixelModel
from lensval.models.pixels.problem import Problem
from lensval.models.pixels.stages import Stages, unpack
from lensval.models.pixels.start import outer_centres, parametric_stage, stored_arcs, with_sky_floor
from lensval.models.priors import known_light
from lensval.models.psf_error import with_corrected_psf_error
from lensval.models.sampling import Progress
from lensval.models.settings import FitConfig
from lensval.numerics.quadrature import Floats

STAGES = "stages"
_ELLIPTICITY_MARGIN = 0.1
_NOT_OF_THE_IMAGE = ("cosmology", "delays", "kinematics")
_NOT_OF_THE_POSTERIOR: dict[str, Any] = {
    "published": True,
    "mass_to_flux": True,
    "data": set(DataFiles.model_fields) - {"fit_psf_error"},
    "sampler": {"minutes", "ess", "draws", "fall_back"},
}


def fit_pixels(
    config: FitConfig,
    observation: Observation,
    seed: int = 0,
    progress: Progress = lambda step: None,
    folder: Path | None = None,
    earlier: Path | None = None,
) -> Fit:
    """Stages are stored in `folder`, and taken from there or `earlier` if they still hold."""
    baseline = _baseline(config)
    store = stage_store(baseline, observation, seed, folder, earlier)
    stages = Stages(config.sampler, seed, store, progress)
    corrects, given = config.model.psf_correction, observation
    if corrects:
        observation = replace(observation, psf=kernels.filled(observation.psf))

    first = stages.cached("parametric", partial(parametric_stage, baseline, observation, stages))
    states, arcs = unpack(first), stored_arcs(first)
    stated, level = config, states[0].values["background"]
    config, baseline = (with_sky_floor(each, given, level) for each in (config, baseline))
    accuracy = series_accuracy(baseline.model, states[0].values, margin=_ELLIPTICITY_MARGIN)
    problem = Problem(baseline, replace(observation, sigma=first["sigma"]), arcs, accuracy)
    stages.record("parametric", problem.lens, first)
    shapes = ("light_center", *parameters.held_names(config.model))
    model = problem.model(
        states[0].values, [n for n in problem.prior.names if n.startswith(shapes)]
    )
    states = stages.optimise("pixel-source", model, states, adapt_spectrum=not corrects)
    problem, alpha = Problem(baseline, observation, arcs, accuracy), None

    def centred(held: Collection[str] = ()) -> PixelModel:
        pinned = outer_centres(config, states[0].values)
        return problem.model(states[0].values | pinned, [*held, *pinned], corrects)

    if corrects:
        states = stages.optimise("psf-correction", centred(), states)
    if config.data.fit_psf_error:
        quasars, correction = problem.lens.scene.quasars(states[0].values), states[0].correction
        observation, alpha = with_corrected_psf_error(
            observation, correction, stages.image, quasars
        )
        problem = Problem(baseline, observation, arcs, accuracy)
    if config.data.fit_psf_error or corrects or not known_light(config):
        states = stages.optimise("psf-noise", centred(), states, adapt_spectrum=True)

    fit, psf = None, observation.psf
    # For the composite model, this posterior serves only to give the lens light and the PSF.
    if config.model.mass == "epl" or corrects or not known_light(config):
        if baseline.kinematics:
            problem.add_kinematics(states[0].values)
            stages.store = stages.store.depending_on(_spectra(observation))
        model = centred(parameters.inner_light_names(config.model))
        sampled = stages.sample("epl-posterior", model, states, problem.judged)
        fit = problem.fit_of_chain(model, sampled, model.state(sampled.mean, states[0]))
        ends = sampled.last if stages.by_paper else [sampled.mean]
        states, psf = [model.state(latents, states[0]) for latents in ends], sampled.maps["psf"]
    if config.model.mass == "composite":
        lit = model.state(sampled.mean, states[0]).values if fit else states[0].values
        light = {name: float(lit[name]) for name in parameters.lens_light_names(config.model)}
        imaging, rest = _settings(config), _spectra(observation)
        rest += [imaging.pop(key, None) for key in _NOT_OF_THE_IMAGE]
        rest += [imaging["priors"].pop(n, None) for n in (*parameters.COSMOLOGY, "anisotropy")]
        stages.store = stages.store.depending_on([imaging, light, observation.digest, psf.tolist()])
        rays = [problem.rays(state.values) for state in states]
        problems = _composite_problems(config, problem, light, psf)
        fit = replace(fit_composite(*problems, stages, states, rays, rest), baseline=fit)
    assert fit is not None
    maps = fit.maps | stages.maps | {"psf_given": given.psf / given.psf.sum()}
    details = fit.details | {"stages": stages.rows, "psf_error": alpha}
    return replace(fit, config=stated, observation=given, maps=maps, details=details)


def _composite_problems(
    config: FitConfig, epl: Problem, light: dict[str, float], psf: Floats
) -> tuple[Problem, Problem]:
    """That of the image alone, under the EPL's `light` and `psf`; and the one to sample."""
    # Known light could do with fewer rays, but the arcs are laid out on these.
    rays = epl.lens.scene.camera.supersampling
    free = config.holding({n: light[n] for n in outer_centres(config, light)}, supersampling=rays)
    fixed, seen = free.holding(light, psf_correction=False), replace(epl.observation, psf=psf)
    final = (fixed, seen) if config.model.freeze_light else (free, epl.observation)
    return Problem(of_the_image(fixed), seen, epl.arcs), Problem(*final, epl.arcs)


def stage_store(
    config: FitConfig,
    observation: Observation,
    seed: int,
    folder: Path | None,
    earlier: Path | None = None,
) -> Checkpoints:
    store = Checkpoints(folder and folder / STAGES, earlier and earlier / STAGES)
    return store.depending_on([_settings(config), observation.digest, seed, fitting_versions()])


def _baseline(config: FitConfig) -> FitConfig:
    """The EPL that a composite fit starts from. Like the paper's, it has no sheet and no delays."""
    if config.model.mass == "epl":
        return config
    settings = config.model.revised(mass="epl", halo="exact", freeze_light=False)
    names = set(parameters.configurable_names(settings, config.images, False))
    names -= {*parameters.SHAPE, *parameters.COSMOLOGY, *parameters.SOURCE, "kappa_ext"}
    priors = {name: entry for name, entry in config.priors.items() if name in names}
    unused: dict[str, Any] = {
        "cosmology": "free",
        "delays": [],
        "kinematics": None,
        "published": None,
    }
    fixed = {"H0": 70.0, "Omega_m": 0.3}
    return config.model_copy(update=unused | {"model": settings, "priors": priors | fixed})


def _settings(config: FitConfig) -> dict[str, Any]:
    """All that decides a posterior. The data's digest stands for the files."""
    settings = config.model_dump(mode="json", exclude=_NOT_OF_THE_POSTERIOR)
    settings["sampler"]["method"] = config.sampler.method == "paper"
    # Chains are stored by position, so the order of the parameters counts too.
    return settings | {"order": [*config.images, *config.model.perturbers]}


def _spectra(observation: Observation) -> list[Any]:
    return [np.asarray(leaf).tolist() for leaf in jax.tree.leaves(observation.spectra)]
