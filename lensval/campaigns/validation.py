"""The main job: checks, the cross-check, and one mock injected and recovered."""

from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import asdict
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter
from typing import Any

from lensval.adapters import load
from lensval.campaigns import verdict
from lensval.checks import ESSENTIALS, Record, passed, run_checks
from lensval.io import InputError
from lensval.io.results import claim_folder, write_summary
from lensval.models.fit import fit_lens
from lensval.models.mock import Mock, simulate
from lensval.models.parameters import perturber_names
from lensval.models.runs import scenario_record, store_fit, store_mock
from lensval.models.sampling import Progress
from lensval.models.scenario import Scenario, read_scenario
from lensval.models.settings import FitConfig

CASES = ("prior", "free", "anchored")
# Faults in the mock alone: the recorded truth keeps its values. Delays go as 1 / H0.
FAULTS: dict[str, Callable[[dict[str, float]], dict[str, float]]] = {
    "flipped-gradient": lambda truth: {"ml_gradient": -truth["ml_gradient"]},
    "long-delays": lambda truth: {"H0": truth["H0"] / 1.1},
}


def validate(
    name: str,
    seed: int,
    out: Path,
    force: bool,
    parts: Collection[str],
    fault: str | None,
    progress: Progress,
) -> None:
    """Run `parts`, which are "checks" and names in `CASES`, and store the results in `out`."""
    start, scenario = perf_counter(), read_scenario(name)
    _refuse_unsuitable(scenario, name)
    if fault and "anchored" not in parts:
        raise InputError("--plant needs the anchored case, which judges the recovery")
    configuration = scenario_record(scenario, seed) | {"parts": list(parts), "fault": fault}
    claim_folder(out, "validate", configuration, force, ["mock", *CASES])
    crosscheck = "checks" in parts and find_spec("lenstronomy") is not None
    # The checks run in other processes, so they overlap with the fits' compilation.
    with ThreadPoolExecutor(1) as pool:
        checking = pool.submit(_check, seed, crosscheck) if "checks" in parts else None
        cases = _recover(scenario, seed, out, [c for c in CASES if c in parts], fault, progress)
        progress("finishing the checks")
        records = checking.result() if checking else []
    rows = verdict.judge(cases)
    write_summary(
        out,
        "validate",
        passed=(not checking or passed(records)) and all(row["passed"] for row in rows),
        seconds=perf_counter() - start,
        seed=seed,
        configuration=configuration,
        checks=[asdict(record) for record in records],
        crosscheck=crosscheck,
        cases=cases,
        verdict=rows,
        anchors=anchors(scenario),
    )


def anchors(scenario: Scenario) -> list[str]:
    """The truths that the anchored case is given. The perturbers' flexion pins the mass sheet."""
    return ["r_s", "kappa_ext", "upsilon", "Omega_m", *perturber_names(scenario.model)]


def _refuse_unsuitable(scenario: Scenario, name: str) -> None:
    masses = {scenario.model.mass, scenario.fitted_model.mass}
    if masses != {"composite"} or scenario.cosmology == "free" or not scenario.delays:
        raise InputError(
            f'{name}: validation needs mass = "composite", delays and a named cosmology'
        )
    if scenario.fitted_model.source != "sersic" or scenario.draw or scenario.grid:
        raise InputError(
            f"{name}: validation needs a Sersic host and one fixed truth; use a campaign"
        )
    for target in verdict.TARGETS:
        known = target in scenario.matching(scenario.known)
        if known or isinstance(scenario.priors.get(target), float):
            raise InputError(f"{name}: {target} is a target of validation, and cannot be fixed")


def _check(seed: int, crosscheck: bool) -> list[Record]:
    with load("reference") as code, load("lenstronomy") if crosscheck else nullcontext() as peer:
        return run_checks(code, [*ESSENTIALS, *["crosscheck"] * crosscheck], seed=seed, peer=peer)


def _recover(
    scenario: Scenario,
    seed: int,
    out: Path,
    names: list[str],
    fault: str | None,
    progress: Progress,
) -> dict[str, Any]:
    if not names:
        return {}
    progress("making the mock")
    start, injected = (
        perf_counter(),
        scenario.truth | (FAULTS[fault](scenario.truth) if fault else {}),
    )
    mock = simulate(scenario.model_copy(update={"truth": injected}), seed)
    mock = mock._replace(truth=mock.truth | scenario.truth)
    true_profiles = store_mock(mock, scenario, seed, out / "mock", start)
    cases, fit = {}, None
    for name in names:
        start, config = perf_counter(), _configure(mock, name, anchors(scenario))
        fit = fit_lens(config, mock.observation, seed, partial(_report, progress, name), fit)
        results = store_fit(fit, seed, out / name, start)
        targets = {
            t: verdict.score(
                results["parameters"][t], mock.truth[t], fit.prior.marginals[t].half_width
            )
            for t in verdict.TARGETS
        }
        cases[name] = {
            key: results[key] for key in ("method", "diagnostics", "image", "points")
        } | {
            "targets": targets,
            "true_profiles": true_profiles,
        }
    return cases


def _report(progress: Progress, case: str, step: str) -> None:
    progress(f"{case}: {step}")


def _configure(mock: Mock, case: str, anchored: list[str]) -> FitConfig:
    if case == "prior":
        return mock.config
    given = {name: mock.truth[name] for name in anchored} if case == "anchored" else {}
    return mock.config.model_copy(
        update={"cosmology": "free", "priors": mock.config.priors | given}
    )
