"""Other people's fitters: mocks with their truths held apart, and the scores of their draws."""

import json
import shutil
from dataclasses import replace
from functools import partial
from hashlib import sha256
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from lensval.campaigns.lens import LensScenario
from lensval.campaigns.mock import mock_seeds, record_recovery
from lensval.campaigns.run import write_scores
from lensval.campaigns.scenario import Recovery
from lensval.imaging import Noise
from lensval.inference.diagnostics import weights_ess
from lensval.io import InputError
from lensval.io.posterior import Posterior
from lensval.io.results import FORMAT, claim_folder, refuse_newer, write_json, write_summary
from lensval.io.tables import read_table
from lensval.models.mock import simulate, write_data
from lensval.numerics.quadrature import Floats
from lensval.stats.ranks import RANKED_DRAWS

MAX_DRAWS = 2_000_000
FEWEST_DRAWS = 20
_TELLING = ("campaign.json", "mocks.csv", "truth.json", "truth.csv", "mock")


def export_mocks(
    scenario: LensScenario, count: int, seed: int, out: Path, truths: Path, force: bool
) -> None:
    """Write a folder for each mock in `out`. No file there states a truth or a seed."""
    start = perf_counter()
    if truths.resolve().is_relative_to(out.resolve()):
        raise InputError(f"{truths} is inside {out}, which a fitter sees; put the truths elsewhere")
    if not force and (truths.exists() or any(out.glob("[0-9]" * 6))):
        raise InputError(
            f"{truths} or mocks in {out} already exist; choose others, or pass --force"
        )
    if telling := [name for name in _TELLING if (out / name).exists()]:
        raise InputError(f"{out / telling[0]} would show a fitter truths; choose an empty --out")
    claim_folder(out, "export", {}, force)
    truths.unlink(missing_ok=True)
    for stale in out.glob("[0-9]" * 6):
        shutil.rmtree(stale)
    rows, noise = [], Noise(scenario.instrument.sky_noise, scenario.instrument.flux_per_count)
    for index in range(count):
        own, other = mock_seeds(seed, index, scenario.period)
        mock = simulate(scenario, own)
        sigma = noise.estimate(mock.observation.sigma, np.random.default_rng(other))
        blind = mock._replace(observation=replace(mock.observation, sigma=sigma))
        write_data(blind, out / f"{index:06d}")
        rows.append({name: mock.truth[name] for name in scenario.scored})
    facts = {
        "targets": scenario.targets,
        "calibrated": scenario.calibrated,
        "period": scenario.period,
    }
    held = {
        "settings": scenario.settings(seed),
        "prior_deviations": scenario.prior_deviations(),
        "truths": rows,
    }
    write_json(truths, {"format": FORMAT} | facts | held)
    write_summary(
        out,
        "export",
        passed=True,
        seconds=perf_counter() - start,
        seed=None,
        configuration={},
        mocks=count,
        scored=scenario.scored,
        einstein_radius=scenario.einstein_radius,
    )


def score_draws(draws: Path, truths: Path, out: Path, force: bool) -> dict[str, Any]:
    """Score a table with the column `mock`, a column for each parameter, and perhaps `weight`."""
    start, held = perf_counter(), _read_truths(truths)
    optional = [*held["truths"][0], "weight", "log_weight"]
    table = read_table(draws, ["mock"], optional, max_rows=MAX_DRAWS)
    if "log_weight" in table.columns and "weight" not in table.columns:
        raise InputError(f"{draws} has log_weight; give its exponential as the column weight")
    names = [name for name in held["truths"][0] if name in table.columns]
    if not (targets := [name for name in held["targets"] if name in names]):
        raise InputError(f"{draws} needs a column for one of {', '.join(held['targets'])}")
    columns = table.numbers(
        ["mock", *names, "weight"], H0="km/(s Mpc)", r_s="arcsec", theta_E="arcsec"
    )
    mock, weight = columns.pop("mock"), columns.pop("weight")
    weight = weight if "weight" in table.columns else np.ones_like(mock)
    for problem, rows in {
        f"mock must be a whole number from 0 to {len(held['truths']) - 1}": ~np.isin(
            mock, range(len(held["truths"]))
        ),
        "weight must be a number that is not negative": ~(np.isfinite(weight) & (weight >= 0)),
    }.items():
        if rows.any():
            raise InputError(f"{draws}, {table.places[rows.argmax()]}: {problem}")
    settings = held["settings"] | {"draws_sha256": sha256(draws.read_bytes()).hexdigest()}
    claim_folder(out, "campaign", settings, force)
    order = np.argsort(mock, kind="stable")
    groups = np.split(order, np.searchsorted(mock[order], range(1, len(held["truths"]))))

    def recovery(truth: dict[str, float], rows: np.ndarray) -> Recovery:
        given = {name: truth[name] for name in names}
        return _recovery(
            given, {n: columns[n][rows] for n in names}, weight[rows], held["prior_deviations"]
        )

    records = [
        record_recovery(
            i, *mock_seeds(settings["seed"], i, held["period"]), partial(recovery, *pair)
        )
        for i, pair in enumerate(zip(held["truths"], groups, strict=True))
    ]
    unscored = [name for name in held["targets"] if name not in targets]
    return write_scores(
        out, records, settings, targets, held["calibrated"], start, command=None, unscored=unscored
    )


def _recovery(
    truth: dict[str, float], draws: dict[str, Floats], weight: Floats, deviations: dict[str, float]
) -> Recovery:
    ess = weights_ess(np.log(weight[weight > 0])) if weight.any() else 0
    if round(ess) < FEWEST_DRAWS:
        raise LookupError(
            f"the table has {ess:.0f} effective draws of it, and {FEWEST_DRAWS} are needed"
        )
    if np.ptp(weight) == 0:
        return Recovery(truth, draws, deviations, None, None)
    with np.errstate(divide="ignore"):
        posterior = Posterior({n: v[None] for n, v in draws.items()}, np.log(weight)[None])
    return Recovery(
        truth, posterior.resampled(min(round(ess), 5 * RANKED_DRAWS)), deviations, ess, None
    )


def _read_truths(path: Path) -> dict[str, Any]:
    try:
        held: dict[str, Any] = json.loads(path.read_bytes())
        stored_format, _ = held["format"], held["truths"][0]
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} is not the --truths file of `lensval export`: {error}") from error
    refuse_newer(path, stored_format)
    return held
