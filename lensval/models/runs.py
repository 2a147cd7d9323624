"""`lensval simulate` and `lensval fit`, from files to an output folder."""

from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from lensval.io import InputError
from lensval.io.results import claim_folder, write_summary
from lensval.models.derived import derive
from lensval.models.fit import Fit, fit_lens
from lensval.models.imf import mass_to_flux
from lensval.models.mock import FILES, Mock, simulate, write_mock
from lensval.models.observation import Observation
from lensval.models.pixels.pipeline import fit_pixels
from lensval.models.priors import build_prior
from lensval.models.reading import read_fit
from lensval.models.results import write_fit
from lensval.models.sampling import Progress
from lensval.models.scenario import Scenario, read_scenario
from lensval.models.settings import FitConfig
from lensval.models.supersampling import fit_supersampling


def run_simulate(name: str, seed: int, out: Path, force: bool) -> None:
    start, scenario = perf_counter(), read_scenario(name)
    claim_folder(out, "mock", scenario_record(scenario, seed), force, FILES)
    store_mock(simulate(scenario, seed), scenario, seed, out, start)


def run_fit(
    path: Path,
    data: Path | None,
    seed: int,
    out: Path,
    force: bool,
    progress: Progress,
    reuse: Path | None = None,
) -> dict[str, Any]:
    """`reuse` is an earlier fit's folder, from which to take the stages that still hold."""
    start, (config, observation) = perf_counter(), read_fit(path, data)
    if reuse and config.model.source != "pixels":
        raise InputError('--reuse needs model.source = "pixels": a Sersic host has no stages')
    # Bad priors and IMF tables are refused before the folder is made.
    build_prior(config, observation)
    fit_supersampling(config, observation.pixel_scale)
    mass_to_flux(config, observation.zero_point)
    claim_folder(out, "fit", fit_record(config, observation, seed), force)
    if config.model.source == "pixels":
        fit = fit_pixels(config, observation, seed, progress, out, reuse)
    else:
        fit = fit_lens(config, observation, seed, progress)
    progress("deriving masses and profiles")
    return store_fit(fit, seed, out, start)


def scenario_record(scenario: Scenario, seed: int) -> dict[str, Any]:
    return scenario.model_dump(mode="json", exclude_none=True) | {"seed": seed}


def store_mock(
    mock: Mock, scenario: Scenario, seed: int, out: Path, start: float
) -> dict[str, Any]:
    """Returns the truth's radial profiles."""
    write_mock(mock, out)
    scalars, profiles = derive(mock.scene, {n: np.array([v]) for n, v in mock.truth.items()})
    write_summary(
        out,
        "mock",
        passed=True,
        seconds=perf_counter() - start,
        seed=seed,
        configuration=scenario_record(scenario, seed),
        truth=mock.truth,
        derived={name: value[0] for name, value in sorted(scalars.items())},
    )
    return {name: profile[0] for name, profile in profiles.items()}


def store_fit(fit: Fit, seed: int, out: Path, start: float) -> dict[str, Any]:
    results, record = write_fit(fit, out), fit_record(fit.config, fit.observation, seed)
    if fit.baseline:
        first = store_fit(fit.baseline, seed, out / "epl", start)
        results["epl"] = {key: first[key] for key in ("parameters", "diagnostics")}
    write_summary(
        out, "fit", seconds=perf_counter() - start, seed=seed, configuration=record, **results
    )
    return results


def fit_record(config: FitConfig, observation: Observation, seed: int) -> dict[str, Any]:
    """The digest tells fits of different pixels apart when their files have the same names."""
    record = config.model_dump(mode="json", exclude_none=True)
    return record | {"seed": seed, "data_sha256": observation.digest}
