"""Why is H0 low in Sonnenfeld (2021)? Campaigns that remove one mismatch at a time.

Campaigns of one sample size share their seeds, and so their galaxies and their noise. The steps
between them are then measured far better than their biases are.
"""

import sys
from itertools import pairwise
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from lensval.campaigns.population import PopulationScenario
from lensval.campaigns.run import run_campaign
from lensval.campaigns.store import Store
from lensval.io.results import claim_folder, write_summary
from lensval.population.paper import PUBLISHED
from lensval.population.recipe import PAPER_TRUTH, Survey
from lensval.stats.scores import mean


class Experiment(NamedTuple):
    description: str
    mocks: int
    survey: Survey


EXPERIMENTS = {
    "contracted-100": Experiment("The paper's experiment", 150, Survey()),
    "matched-100": Experiment(
        "Each halo replaced by its nearest gNFW", 100, Survey(haloes="matched")
    ),
    "correlated-100": Experiment(
        "gNFW haloes on linear relations, their scatters correlated at -0.96 as in the mock",
        100,
        Survey(haloes="model", halo_correlation=-0.96),
    ),
    "independent-100": Experiment(
        "The same with independent scatters", 100, Survey(haloes="model")
    ),
    "model-100": Experiment(
        "Lenses from the fitted model", 100, Survey(haloes="model", max_asymmetry=1)
    ),
    "contracted-400": Experiment("The paper's experiment", 30, Survey(lenses=400)),
}
# What each step from "contracted-100" to "model-100" removes, and then what is left.
CAUSES = (
    "Contracted haloes are not gNFW",
    "The scaling relations are not linear and Gaussian",
    "Halo mass and slope are correlated",
    "The source prior ignores the asymmetry cut",
    "The flat priors' volume pulls the median down, even under the right model",
)


def run_bias_study(
    out: Path, seed: int = 0, scale: float = 1.0, workers: int | None = 1, force: bool = False
) -> None:
    """Run or resume each campaign in a subfolder, then compare them. Biases are fractions of H0."""
    start, settings = perf_counter(), {"seed": seed}
    claim_folder(out, "population_bias", settings, force)
    campaigns: dict[str, dict[str, Any]] = {}
    biases = {}
    for name, (description, mocks, survey) in EXPERIMENTS.items():
        print(f"{name}: {description}, {survey.lenses} lenses", file=sys.stderr)
        scenario = PopulationScenario(description=description, survey=survey, sampler="importance")
        count = max(3, round(scale * mocks))
        summary = run_campaign(scenario, count, seed, out / name, workers, force)
        campaigns[name] = {"description": description, "lenses": survey.lenses} | {
            key: summary[key] for key in ("passed", "completed", "failed", "tdlmc", "scores")
        }
        biases[name] = Store(out / name).errors("H0", count, relative=True)

    ladder = [name for name, experiment in EXPERIMENTS.items() if experiment.survey.lenses == 100]
    shared = min(len(biases[name]) for name in ladder)
    steps = [biases[before][:shared] - biases[after][:shared] for before, after in pairwise(ladder)]
    steps.append(biases[ladder[-1]][:shared])
    published = PUBLISHED["flat"][0][0] / PAPER_TRUTH.H0 - 1
    samples = biases["contracted-100"][~np.isnan(biases["contracted-100"])]
    write_summary(
        out,
        "population_bias",
        passed=all(campaign["passed"] for campaign in campaigns.values()),
        seconds=perf_counter() - start,
        seed=seed,
        configuration=settings,
        published_bias=published,
        fraction_below_published=np.mean(samples < published),
        causes={
            cause: mean(step[~np.isnan(step)]) for cause, step in zip(CAUSES, steps, strict=True)
        },
        campaigns=campaigns,
        biases={name: values.round(5) for name, values in biases.items()},
    )
