"""A second band: its light, quasars, source and PSF under a fixed mass."""

from dataclasses import replace
from typing import Any

import equinox as eqx
import numpy as np

from lensval import mass
from lensval.imaging import kernels
from lensval.models import parameters
from lensval.models.model import LensModel
from lensval.models.observation import Observation
from lensval.models.pixels.arcs import MARKERS, find_mask, lay_out
from lensval.models.pixels.model import LinearRays, PixelModel, State, on_arcs
from lensval.models.pixels.stages import Stages
from lensval.models.pixels.start import first_source, outer_centres
from lensval.models.priors import build_prior
from lensval.models.psf_error import with_corrected_psf_error, with_relative_error
from lensval.models.scene import marker_frame
from lensval.models.settings import FitConfig
from lensval.models.start import first_guess
from lensval.models.stored import StoredFit
from lensval.numerics.arrays import floats
from lensval.numerics.quadrature import Floats

DRAWS = 400


def fit_second_band(
    first: StoredFit, config: FitConfig, observation: Observation, stages: Stages
) -> tuple[dict[str, Any], dict[str, Floats], dict[str, Any]]:
    """Draws of the light's parameters, maps and diagnostics. The quasars register the frames."""
    if config.model.psf_correction:
        observation = replace(observation, psf=kernels.filled(observation.psf))
    prior = build_prior(config, observation)
    lens = LensModel(config, observation, prior, mass.Accuracy(0.1, 0.5))
    direct, labels = lens.scene.direct_light_names, lens.scene.labels
    guess = dict(zip(prior.names, first_guess(lens, prior, observation).tolist(), strict=True))
    light = parameters.lens_light_names(config.model)
    # Inner Gaussians blend in the PSF. In the first band's shapes, their errors cancel in a colour.
    held = [name for name in parameters.inner_light_names(config.model) if "flux" not in name]
    held += outer_centres(config, first.values)
    free = {*direct, *parameters.MATERN} & set(prior.marginals) - set(held)
    whole = parameters.build_lens(first.config.model, first.values, mass.Accuracy())
    before = np.array([[first.values[f"{axis}_{label}"] for label in labels] for axis in "xy"])
    source = np.mean(whole.ray_shoot(*before), axis=1)

    def shift(values: dict[str, float]) -> Floats:
        return np.mean(np.array(lens.scene.quasars(values)[:2]) - before, axis=1)

    def traced(xy: Any, values: dict[str, float]) -> Floats:
        return np.array(whole.ray_shoot(*(np.reshape(xy, (2, -1)) - shift(values)[:, None])))

    # The first fit's source lies within its reach of the quasar.
    offsets = np.hypot(*(traced(observation.grid.coordinates(), guess) - source[:, None]))
    host = (
        np.maximum(1 - offsets / first.summary["source_reach"], 0).reshape(observation.image.shape)
        ** 2
    )
    mask = observation.arc_mask
    if mask is None:
        mask = find_mask(
            observation, 1e3 * observation.sky_noise * host, (0, 0), np.hypot(*before).mean()
        )
    arcs = lay_out(
        config.model,
        mask,
        host,
        traced(lens.scene.sub_pixels, guess),
        whole.centers() + shift(guess) @ [1, 1j],
    )
    lens = on_arcs(lens, arcs)

    def registered(values: dict[str, float], names: list[str]) -> dict[str, float]:
        """With the first band's values of these parameters of the light, moved to this frame."""
        x, y = shift(values)
        moved = {n: first.values[n] + x * ("center_x" in n) + y * ("center_y" in n) for n in names}
        return values | moved

    def model(values: dict[str, float], noise: Observation, last: bool) -> PixelModel:
        rays = traced(lens.scene.rays.xy, values)
        fixed = LinearRays.of(marker_frame(*rays[:, :MARKERS])(*rays), np.zeros((0, rays.size)))
        corrects = last and config.model.psf_correction
        noisy = eqx.tree_at(lambda model: model.inverse_sigma, lens, floats(1 / noise.sigma))
        return PixelModel(noisy, observation, arcs, prior, values, free, corrects, fixed)

    # As rough a prior as a bright, compact host would have.
    radius = np.hypot(*np.mgrid[-1 : 1 : 1j * arcs.size, -1 : 1 : 1j * arcs.size])
    matern, white = first_source(100 * np.exp(-8 * radius), config.model.source_link)
    values = registered(guess, [name for name in light if "flux" not in name])
    state = State(values | matern, 0 * white, 0 * observation.psf)
    # Until the PSF is corrected, the light must not bend to mend it.
    wary = with_relative_error(observation, np.array(lens.scene.quasars(guess)))
    for name in ("quasars", "pixel-source", "psf-correction"):
        state, last = state._replace(values=registered(state.values, held)), "psf" in name
        current = model(state.values, observation if last else wary, last)
        (state,) = stages.optimise(name, current, [state], adapt_spectrum=last)
    if config.data.fit_psf_error:
        quasars = lens.scene.quasars(state.values)
        noisier, _ = with_corrected_psf_error(observation, state.correction, stages.image, quasars)
        current = model(state.values, noisier, True)
    # At the peak the source has a floor, to fit the noise with, which it takes from the lens light.
    radial = [n for n in light if n in free and not n.startswith(("light_e", "light_center"))]
    sampled = stages.sample("posterior", current, [state], radial)
    maps = {name: sampled.maps[name] for name in ("model", "source")}
    return state.values | sampled.posterior.resampled(DRAWS), maps, sampled.diagnostics
