"""An aperture's V_rms for 1000 posterior draws, by jampy and by lensval."""

from functools import partial

import jampy
import numpy as np

from lensval.bench import parts
from lensval.bench.timing import seconds
from lensval.dynamics import Response

SAMPLED = 5  # of the draws; jampy's time is the same for each, and is scaled up


def build():
    """(code, timer, error) for each. jampy's error is its difference from lensval."""
    workload, (light, stars, halo, q, anisotropy) = parts.jeans(), parts.jeans_inputs()
    ours, error = np.asarray(workload.run())[:, 0], workload.checked_error()
    # One quadrant of the paper's 41 x 41 grid, and only the halo's 22 Gaussians that matter.
    axis = 0.05 * (np.arange(20) + 0.5)
    x, y = (part[np.hypot(axis, axis[:, None]) < 1] for part in np.meshgrid(axis, axis))
    parsecs, kept = 1e3 * parts.KPC_PER_ARCSEC, slice(6, 28)

    def peaks(total, sigma, q):
        return total / (2 * np.pi * (parsecs * sigma) ** 2), sigma / np.sqrt(q), q

    def vrms(i):
        widths = Response.WIDTHS[kept]
        dark = peaks(halo[i, kept], widths, np.full(len(widths), q[i]))
        total = map(np.append, peaks(stars, light.sigma, light.q), dark, strict=True)
        found = jampy.axi.proj(
            *peaks(*light), *total, 90, 0, parsecs / 1e6 / np.radians(1 / 3600), x, y,
            beta=np.full(3, anisotropy[i]), sigmapsf=0.5, pixsize=0.05, plot=False, quiet=True,
        )  # fmt: skip
        return np.sqrt(np.average(found.model**2, weights=found.flux))

    def sample():
        return [vrms(i) for i in range(SAMPLED)]

    yield "lensval", partial(seconds, workload.run), error
    yield (
        "jampy",
        lambda: seconds(sample) * len(q) / SAMPLED,
        np.abs(sample() / ours[:SAMPLED] - 1).max(),
    )
