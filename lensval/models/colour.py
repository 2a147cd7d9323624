"""`lensval colour`, from a fit and a second band to the lens's colour profile."""

from pathlib import Path
from time import perf_counter
from typing import Any

import jax
import numpy as np

from lensval.io import InputError
from lensval.io.images import write_images
from lensval.io.posterior import POSTERIOR, read_posterior
from lensval.io.results import claim_folder, write_summary
from lensval.models import parameters
from lensval.models.derived import RADII, light_profile
from lensval.models.fit import judge_image
from lensval.models.pixels.pipeline import stage_store
from lensval.models.pixels.second_band import DRAWS, fit_second_band
from lensval.models.pixels.stages import Stages
from lensval.models.reading import read_fit
from lensval.models.results import MAPS
from lensval.models.runs import fit_record
from lensval.models.sampling import Progress
from lensval.models.settings import ModelSettings
from lensval.models.stored import read_stored_fit
from lensval.numerics.quadrature import Floats
from lensval.stats import CENTRAL_68


def run_second_band(
    fit: Path, path: Path, data: Path | None, seed: int, out: Path, force: bool, progress: Progress
) -> dict[str, Any]:
    """The configuration at `path` needs only [data]. The model and labels are the first fit's."""
    start, first = perf_counter(), read_stored_fit(fit)
    # With no parametric stage to bound the sky, exp would trade it for a uniformly bright source.
    settings = first.config.model.revised(mass="epl", source="pixels", source_link="softplus")
    model = settings.model_dump(exclude_none=True)
    config, observation = read_fit(path, data, {"model": model, "images": first.config.images})
    if config.images.keys() != first.config.images.keys():
        raise InputError(
            f"{path}: images must have the first fit's labels, {list(first.config.images)}"
        )
    if config.sampler.method != "fast":
        raise InputError(f'{path}: a second band needs sampler.method = "fast"')
    record = fit_record(config, observation, seed)
    claim_folder(out, "colour", record, force)
    store = stage_store(config, observation, seed, out).depending_on(first.values)
    stages = Stages(config.sampler, seed, store, progress)
    draws, maps, diagnostics = fit_second_band(first, config, observation, stages)
    frozen = first.config.model.freeze_light and "epl" in first.summary
    lit = fit / "epl" if frozen else fit  # the stage that sampled the light
    earlier = first.values | read_posterior(lit / POSTERIOR).resampled(DRAWS)
    ours, theirs = observation.zero_point, first.summary["image"]["zero_point"]
    calibrated = None not in (ours, theirs)
    ratio = _profiles(config.model, draws) / _profiles(first.config.model, earlier)
    with np.errstate(divide="ignore", invalid="ignore"):
        colour = -2.5 * np.log10(ratio) + (ours - theirs if calibrated else 0)
    shown = (observation.pixel_scale <= RADII) & observation.grid.contains(RADII, 0 * RADII)
    write_images(out / MAPS, {"data": observation.image, "sigma": observation.sigma} | maps)
    image = judge_image(stages.rows[-1]["chi_square"], int(observation.used.sum()))
    results = {
        "radius": RADII[shown],
        "colour": np.quantile(colour[:, shown], CENTRAL_68, axis=0),
        "calibrated": calibrated,
        "diagnostics": diagnostics,
        "image": image
        | {
            "pixel_scale": observation.pixel_scale,
            "orientation": observation.grid.orientation,
        },
        "source_reach": first.summary["source_reach"],
    }
    if not image["passed"]:
        progress("FAILED: the model does not fit the second band's image.")
    if not first.summary["passed"]:
        progress(f"The fit in {fit} FAILED, so this colour fails with it.")
    if not diagnostics["converged"]:
        progress("NOT CONVERGED. Raise sampler.minutes and pass --force, which resumes the chains.")
    passed = (
        first.summary["passed"]
        and image["passed"]
        and diagnostics["converged"]
        and np.isfinite(results["colour"]).all()
    )
    seconds = perf_counter() - start
    write_summary(
        out, "colour", passed=passed, seconds=seconds, seed=seed, configuration=record, **results
    )
    return results


def _profiles(settings: ModelSettings, values: dict[str, Any]) -> Floats:
    """Each draw's light on circles about its own centre."""
    rows = {
        name: np.broadcast_to(values[name], DRAWS) for name in parameters.lens_light_names(settings)
    }
    return np.asarray(jax.jit(jax.vmap(lambda row: light_profile(settings, row)))(rows))
