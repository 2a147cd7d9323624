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
from lensval.numerics.process import cache_compilations, keep_calls_whole

OWN = {
    "fit": ("LensvalInAFit", ["composite_gradient", "epl_gradient"]),
    "calls": ("Lensval", ["epl", "gnfw"]),
    "finer": ("FinerLensval", ["epl", "gnfw"]),
    "paper": ("Paper", ["composite_gradient"]),
}
PEERS = {
    "lenstronomy": ("Lenstronomy", ["epl", "gnfw"]),
    "herculens": ("Herculens", ["epl", "epl_gradient"]),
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
    keep_calls_whole()
    cache_compilations()
    xy, rows = parts.rays(), {}
    rows["composite_gradient", "the FFTs alone"] = partial(seconds, parts.transforms().run), None
    for code, timer, error in jampy_method.build():
        rows["jeans", code] = timer, error
    with ExitStack() as stack:
        for key, _, python in (argument.partition("=") for argument in [*OWN, *arguments]):
            kind, tasks = (OWN | PEERS)[key]
            code = load(f"{Path(__file__).parent}/codes.py:{kind}", python or None, timeout=600)
            name = stack.enter_context(code).name
            for task in tasks:
                if key == "herculens" and task == "epl_gradient":
                    code.prepare(task, herculens_inputs())
                    error = rows["epl", name][1]
                elif task.endswith("gradient"):
                    error = float(code.prepare(task, {}))
                else:
                    found = code.prepare(task, {"xy": xy} | parts.PROFILES[task][1])
                    error = parts.deflection_error(task, xy, found)
                rows[task, name] = partial(code.seconds, task), error
                if task.endswith("gradient"):
                    timer = partial(code.seconds_in_two_chains, task)
                    rows[f"{task}, two chains", name] = timer, error
        times = interleaved({key: timer for key, (timer, _) in rows.items()}, ROUNDS)
    print("| Task | Code | ms | Over lensval | Error |\n|---|---|---|---|---|")
    for task, code in sorted(rows, key=lambda key: key[0]):
        own, ours, error = (
            typical(times[task, code]),
            typical(times[task, "lensval"]),
            rows[task, code][1],
        )
        shown = "" if error is None else f"{error:.0e}"
        print(
            f"| {task.replace('_', ' ')} | {code} | {1e3 * own:.3g} | {own / ours:.3g} | {shown} |"
        )


if __name__ == "__main__":
    main(sys.argv[1:])
