"""The lens likelihoods: time, memory and compilation."""

import jax
from asv_runner.benchmarks.mark import SkipNotImplemented

from lensval.bench.likelihoods import SOURCES, likelihood
from lensval.bench.timing import seconds

from .common import checked, use

MASSES, PIXELS, DEVICES = ["epl", "composite"], [64, 150, 450], ["cpu", "gpu"]


class Likelihood:
    param_names = ("mass", "source", "pixels", "gradient", "precision", "device")
    params = (MASSES, list(SOURCES), PIXELS, [False, True], ["float64", "float32"], DEVICES)
    rounds = 1

    def setup(self, mass, source, pixels, gradient, precision, device):
        use(device)
        self.workload = checked(likelihood, mass, source, pixels, gradient, 1, precision)

    def time_call(self, *parameters):
        self.workload.run()

    time_call.version = "1"


class Batch:
    """The composite gradient with a pixel source, in batches up to what fits."""

    param_names = ("pixels", "batch", "precision", "device")
    params = (PIXELS, [1, 8, 64, 512, 2048], ["float64", "float32"], DEVICES)

    def setup(self, pixels, batch, precision, device):
        use(device)
        if device == "cpu" and batch > 64:
            raise SkipNotImplemented("a CPU gains nothing from larger batches")
        try:
            self.workload = checked(
                likelihood, "composite", "pixels", pixels, True, batch, precision
            )
        except jax.errors.JaxRuntimeError as error:
            if "RESOURCE_EXHAUSTED" not in str(error):
                raise
            raise SkipNotImplemented("the batch does not fit") from error

    def track_seconds_per_gradient(self, *parameters):
        return min(seconds(self.workload.run) for _ in range(5)) / self.workload.items

    track_seconds_per_gradient.unit, track_seconds_per_gradient.version = "seconds", "1"


class FirstCall:
    param_names = ("mass", "source", "pixels", "device")
    params = (MASSES, list(SOURCES), PIXELS, DEVICES)

    def setup(self, mass, source, pixels, device):
        use(device)

    def track_compilation(self, mass, source, pixels, device):
        """Tracing and compiling the gradient, with no cache on disk."""
        workload = likelihood(mass, source, pixels)
        first = seconds(workload.run)
        workload.checked_error()
        return first - seconds(workload.run)

    track_compilation.unit, track_compilation.version = "seconds", "1"

    def peakmem_gradient(self, mass, source, pixels, device):
        checked(likelihood, mass, source, pixels)

    peakmem_gradient.version = "1"
