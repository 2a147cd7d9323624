"""`lensval simulate` and `lensval fit`, from files to an output folder."""

from hashlib import sha256
from pathlib import Path
from time import perf_counter
from typing import Any

from lensval.io.config import parse, read_toml
from lensval.io.results import claim_folder, write_summary
from lensval.models.fit import Fit, fit_lens, write_fit
from lensval.models.mock import Mock, read_scenario, simulate, write_mock
from lensval.models.observation import Observation, read_observation
from lensval.models.priors import build_prior
from lensval.models.sampling import Progress
from lensval.models.settings import FitConfig, Scenario


def run_simulate(name: str, seed: int, out: Path, force: bool) -> None:
    start, scenario = perf_counter(), read_scenario(name)
    claim_folder(out, "mock", scenario_record(scenario, seed), force)
    store_mock(simulate(scenario, seed), scenario, seed, out, start)


def run_fit(
    path: Path, data: Path | None, seed: int, out: Path, force: bool, progress: Progress
) -> dict[str, Any]:
    start, config = perf_counter(), parse(FitConfig, read_toml(path), path)
    observation = read_observation(config, data or path.parent)
    build_prior(config, observation)  # Refuses a bad prior before the folder is made.
    claim_folder(out, "fit", _fit_record(config, observation, seed), force)
    return store_fit(fit_lens(config, observation, seed, progress), seed, out, start)


def scenario_record(scenario: Scenario, seed: int) -> dict[str, Any]:
    return scenario.model_dump(mode="json", exclude_none=True) | {"seed": seed}


def store_mock(mock: Mock, scenario: Scenario, seed: int, out: Path, start: float) -> None:
    write_mock(mock, out)
    record, seconds = scenario_record(scenario, seed), perf_counter() - start
    write_summary(
        out, "mock", passed=True, seconds=seconds, seed=seed, configuration=record, truth=mock.truth
    )


def store_fit(fit: Fit, seed: int, out: Path, start: float) -> dict[str, Any]:
    results, record = write_fit(fit, out), _fit_record(fit.config, fit.observation, seed)
    points, seconds = results["points"], perf_counter() - start
    passed = results["diagnostics"]["converged"] and points["chi_square"] <= points["limit"]
    write_summary(
        out, "fit", passed=passed, seconds=seconds, seed=seed, configuration=record, **results
    )
    return results


def _fit_record(config: FitConfig, observation: Observation, seed: int) -> dict[str, Any]:
    """The digest tells fits of different pixels apart when their files have the same names."""
    pixels = observation.image.tobytes() + observation.sigma.tobytes() + observation.psf.tobytes()
    return config.model_dump(mode="json", exclude_none=True) | {
        "seed": seed,
        "data_sha256": sha256(pixels).hexdigest(),
    }
