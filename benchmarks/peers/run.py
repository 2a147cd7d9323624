"""Time other codes beside lensval, interleaved in one run, and print the table as Markdown.

python benchmarks/peers/run.py lenstronomy herculens=ENV/bin/python jaxtronomy=... pyautolens=...
"""

import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import jampy_method
import numpy as np

from lensval.adapters import load
from lensval.bench import likelihoods, parts
from lensval.bench.timing import interleaved, seconds, typical
from lensval.models.exchange import to_lenstronomy
from lensval.numerics.backend import cache_compilations, keep_calls_whole

CLASSES = {
    "lensval": ("Lensval", ["epl", "gnfw"]),
    "lensval at 1e-10": ("FinerLensval", ["epl", "gnfw"]),
    "lenstronomy": ("Lenstronomy", ["epl", "gnfw"]),
    "herculens": ("Herculens", ["epl", "gradient"]),
    "jaxtronomy": ("JAXtronomy", ["epl"]),
    "pyautolens": ("PyAutoLens", ["epl", "gnfw"]),
}
ROUNDS = 7


def herculens_inputs():
    config, observation, _, truth, _ = likelihoods.mock("epl", 150)
    model, radius = (
        to_lenstronomy(config.model, truth, config.images),
        np.hypot(*observation.grid.coordinates()),
    )
    terms = zip(model["kwargs_model"]["lens_model_list"], model["kwargs_lens"], strict=True)
    return {name: np.array(getattr(observation, name)) for name in ("image", "sigma", "psf")} | {
        "pixel_scale": observation.pixel_scale,
        "arcs": ((radius > likelihoods.ANNULUS[0]) & (radius < likelihoods.ANNULUS[1])).astype(
            float
        ),
        "lens": [[name, keywords] for name, keywords in terms if name != "CONVERGENCE"],
    }


def main(arguments):
    # As in a fit. What runs in another process splits its calls, and gains by it.
    keep_calls_whole()
    cache_compilations()
    xy, rows = parts.rays(), {}

    def add(task, code, call, error):
        rows[task, code] = partial(seconds, call), error

    for task, model in (("composite gradient", "composite"), ("gradient", "epl")):
        workload = likelihoods.likelihood(model)
        workload.checked_error()
        add(task, "lensval", workload.run, likelihoods.deflection_error(model))
    add("composite gradient", "the FFTs alone", parts.transforms().run, None)
    for code, timer, error in jampy_method.build():
        rows["jeans", code] = timer, error
    with ExitStack() as stack:

        def start(kind, python=None):
            code = load(f"{Path(__file__).parent}/codes.py:{kind}", python, timeout=600)
            return stack.enter_context(code)

        paper = start("Paper")
        rows["composite gradient", "the paper's method"] = (
            partial(paper.seconds, "gradient"),
            float(paper.prepare("gradient", {})),
        )
        for name, _, python in (
            argument.partition("=") for argument in ["lensval", "lensval at 1e-10", *arguments]
        ):
            kind, tasks = CLASSES[name]
            code = start(kind, python or None)
            for task in tasks:
                inputs = (
                    herculens_inputs()
                    if task == "gradient"
                    else {"xy": xy} | parts.PROFILES[task][1]
                )
                found = code.prepare(task, inputs)
                error = (
                    rows["epl", name][1]
                    if task == "gradient"
                    else parts.deflection_error(task, xy, found)
                )
                rows[task, name] = partial(code.seconds, task), error
        times = interleaved({key: timer for key, (timer, _) in rows.items()}, ROUNDS)
    print("| Task | Code | ms | Over lensval | Error |\n|---|---|---|---|---|")
    for task, code in sorted(rows, key=lambda key: key[0]):
        own, ours, error = (
            typical(times[task, code]),
            typical(times[task, "lensval"]),
            rows[task, code][1],
        )
        shown = "" if error is None else f"{error:.0e}"
        print(f"| {task} | {code} | {1e3 * own:.3g} | {own / ours:.3g} | {shown} |")


if __name__ == "__main__":
    main(sys.argv[1:])
