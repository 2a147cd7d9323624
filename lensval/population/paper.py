"""The experiment of Sonnenfeld (2021), from its mock to the columns of its Table 1."""

from pathlib import Path
from time import perf_counter
from typing import Any

from lensval.io.results import claim_folder, write_summary
from lensval.population.priors import NAMES, read_gaussian
from lensval.population.recipe import Recipe, Survey
from lensval.population.runs import run_fit, run_simulation

# Table 1, as (median, minus, plus) in the order of `Population`.
PUBLISHED = {
    "flat": [
        (67.5, 2.2, 1.7), (11.06, 0.02, 0.03), (0.49, 0.06, 0.06), (-0.20, 0.12, 0.10),
        (0.032, 0.009, 0.014), (1.38, 0.12, 0.10), (-0.37, 0.10, 0.10), (-0.4, 0.2, 0.2),
        (0.08, 0.04, 0.05), (0.11, 0.02, 0.02),
    ],
    "given-prior": [
        (69.4, 0.8, 0.8), (11.052, 0.008, 0.008), (0.56, 0.02, 0.02), (-0.13, 0.04, 0.04),
        (0.058, 0.008, 0.008), (1.44, 0.02, 0.02), (-0.27, 0.04, 0.04), (-0.28, 0.08, 0.08),
        (0.059, 0.017, 0.016), (0.101, 0.007, 0.007),
    ],
    "h0-prior": [
        (69.6, 0.6, 0.6), (11.09, 0.02, 0.02), (0.53, 0.05, 0.06), (-0.21, 0.11, 0.09),
        (0.035, 0.011, 0.017), (1.48, 0.06, 0.06), (-0.42, 0.10, 0.10), (-0.47, 0.19, 0.18),
        (0.07, 0.03, 0.03), (0.10, 0.03, 0.02),
    ],
}  # fmt: skip
PUBLISHED_PRODUCT = (66.6, 1.2, 1.2)  # section 5.4

H0_TOLERANCE = 0.3


def run_paper(out: Path, prior: Path | None = None, force: bool = False) -> None:
    """Each step is a run of its own, in a subfolder. It passes if every published H0 comes out."""
    start, settings = perf_counter(), {"prior": prior and prior.name}
    if prior:
        read_gaussian(prior)  # refuse a bad one before the work begins
    claim_folder(out, "population_paper", settings, force)
    truth = run_simulation(Recipe(), 0, out / "sample", force)["truth"]
    untimed = Recipe(survey=Survey(lenses=1000, delay_errors="no delays"))
    run_simulation(untimed, 1, out / "untimed-sample", force)
    helper = run_fit(out / "untimed-sample/catalogue.csv", out / "untimed", ess=400, force=force)

    priors: dict[str, dict[str, Any]] = {"flat": {}}
    priors |= {"given-prior": {"prior_path": prior}} if prior else {}
    priors |= {"h0-prior": {"h0_prior": (70, 0.7)}, "own-prior": {"prior_path": out / "untimed"}}
    fits = {
        name: run_fit(out / "sample/catalogue.csv", out / name, force=force, **options)
        for name, options in priors.items()
    }
    published = {name: dict(zip(NAMES, PUBLISHED[name], strict=True)) for name in PUBLISHED}
    offsets = {
        name: fit["parameters"]["H0"]["median"] - published[name]["H0"][0]
        for name, fit in fits.items()
        if name in published
    }
    sound = all(fit["passed"] and fit["mass_sheet"]["passed"] for fit in [helper, *fits.values()])
    write_summary(
        out,
        "population_paper",
        passed=sound and max(map(abs, offsets.values())) <= H0_TOLERANCE,
        seconds=perf_counter() - start,
        seed=0,
        configuration=settings,
        truth=truth,
        fits={name: fit["parameters"] for name, fit in fits.items()},
        published=published,
        h0_tolerance=H0_TOLERANCE,
        product={key: fits["flat"]["separate"][key] for key in ("median", "lower", "upper")},
        published_product=PUBLISHED_PRODUCT,
    )
