"""Simulations and fits, from settings and files to a folder of results."""

from hashlib import sha256
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from lensval.inference.diagnostics import summarise
from lensval.io import InputError
from lensval.io.posterior import POSTERIOR, write_posterior
from lensval.io.results import claim_folder, read_summary, write_summary
from lensval.io.tables import write_table
from lensval.population import misfits, sheet
from lensval.population.catalogue import Catalogue, first_few, read_catalogue
from lensval.population.likelihood import Likelihood
from lensval.population.model import NEED_H0, Population, reported
from lensval.population.priors import BOX, NAMES, Prior, h0_gaussian, read_gaussian
from lensval.population.recipe import Recipe
from lensval.population.sampling import sample
from lensval.population.separate import separate_posteriors
from lensval.population.simulate import simulate


def run_simulation(recipe: Recipe, seed: int, out: Path, force: bool = False) -> dict[str, Any]:
    """Write catalogue.csv, truth.csv and summary.json."""
    start = perf_counter()
    settings = recipe.model_dump(mode="json", include=set(Recipe.model_fields))
    claim_folder(
        out, "population_sample", settings | {"seed": seed}, force, ["catalogue.csv", "truth.csv"]
    )
    catalogue, lenses, truth = simulate(recipe.survey, seed, recipe.draw_truth(seed))
    catalogue.write(out / "catalogue.csv")
    write_table(out / "truth.csv", {"lens_id": catalogue.lens_id} | lenses)
    write_summary(
        out,
        "population_sample",
        passed=True,
        seconds=perf_counter() - start,
        seed=seed,
        configuration=settings | {"seed": seed},
        lenses=len(catalogue),
        truth=reported(truth),
    )
    return read_summary(out)


def run_fit(
    path: Path,
    out: Path,
    prior_path: Path | None = None,
    h0_prior: tuple[float, float] | None = None,
    *,
    ess: int = 1000,
    seed: int = 0,
    force: bool = False,
) -> dict[str, Any]:
    """Fit the catalogue in `path`, and write posterior.nc, lenses.csv and summary.json."""
    start = perf_counter()
    catalogue = read_catalogue(path)
    gaussians = [read_gaussian(prior_path)] if prior_path else []
    settings = {
        "catalogue": _identity(path, path.read_bytes()),
        "prior": prior_path and _identity(prior_path, gaussians[0].model_dump_json().encode()),
        "h0_prior": h0_prior,
        "seed": seed,
        "ess": ess,
    }
    gaussians += [h0_gaussian(*h0_prior)] if h0_prior else []
    likelihood = Likelihood.of(catalogue)
    if faults := misfits.impossible(catalogue, likelihood, BOX["H0"]):
        raise InputError(
            f"{path}: the model cannot explain these lenses: {first_few(faults, '; ')}. "
            "Check the values, their signs and their units, or remove these lenses."
        )
    if path.resolve() == (out / "lenses.csv").resolve():
        raise InputError(f"{path} would be replaced by a result. Choose another --out.")
    claim_folder(out, "population_fit", settings, force, ["lenses.csv"])

    fit = sample(likelihood, Prior.of(gaussians), seed, ess)
    knows_h0 = catalogue.has_delay.any() or any("H0" in each.names for each in gaussians)
    for name in () if knows_h0 else NEED_H0:
        del fit.posterior.draws[name]
    parameters = summarise(fit.posterior)
    medians = {name: value["median"] for name, value in parameters.items()}
    typical = Population(*(medians.get(name, np.mean(BOX[name])) for name in NAMES))
    best, residuals = misfits.best_models(likelihood, typical)
    outliers = [f"An outlier: {each}" for each in misfits.outliers(catalogue, residuals)]
    problems = ([fit.problem] if fit.problem else []) + outliers

    write_posterior(out / POSTERIOR, fit.posterior)
    write_table(out / "lenses.csv", _configurations(catalogue) | best)
    write_summary(
        out,
        "population_fit",
        passed=not problems,
        seed=seed,
        configuration=settings,
        lenses=len(catalogue),
        delays=catalogue.has_delay.sum(),
        parameters=parameters,
        problems=problems,
        diagnostics=fit.diagnostics | {"quadrature_rule": fit.likelihood.rule._asdict()},
        separate=separate_posteriors(catalogue, BOX["H0"]) if catalogue.has_delay.any() else None,
        mass_sheet=sheet.check_example(),
        seconds=perf_counter() - start,
    )
    return read_summary(out)


def _identity(path: Path, content: bytes) -> dict[str, str]:
    return {"name": path.name, "sha256": sha256(content).hexdigest()}


def _configurations(catalogue: Catalogue) -> dict[str, Any]:
    names = ("lens_id", "theta1_arcsec", "theta2_arcsec", "dt_obs_days")
    return {name: getattr(catalogue, name) for name in names}
