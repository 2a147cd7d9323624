"""A scenario with a known posterior, in a module that worker processes can import."""

import os
import time

import numpy as np

from lensval.campaigns.scenario import Recovery, Scenario


class Toy(Scenario):
    """H0 ~ N(70, 5), measured to 1."""

    kind: str = "toy"
    narrowing: float = 1.0
    faults: bool = False

    targets = property(lambda self: ["H0"])
    calibrated = property(lambda self: True)

    def recover(self, seed):
        time.sleep(float(os.environ.get("TOY_SECONDS", 0)))
        random = np.random.default_rng(seed)
        truth = random.normal(70, 5)
        datum = random.normal(truth, 1)
        draws = random.normal(70 + (datum - 70) * 25 / 26, self.narrowing * (25 / 26) ** 0.5, 400)
        fault = seed % 10 if self.faults else None
        if fault == 0:
            raise RuntimeError("<b>no images</b>")
        if fault == 1:
            draws[0] = np.nan
        return Recovery(
            {"H0": truth}, {"H0": draws}, {"H0": 5}, 400, "stuck" if fault == 2 else None
        )
