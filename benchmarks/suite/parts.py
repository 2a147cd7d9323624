"""Deflections, the image solver, the Jeans model, the population and whole posteriors."""

from lensval.bench import parts
from lensval.bench.timing import seconds
from lensval.campaigns.kinds import load_scenario
from lensval.numerics.process import cache_compilations

from .common import checked, use

DEVICES = ["cpu", "gpu"]


class Deflection:
    param_names = ("profile", "rays", "device")
    params = (list(parts.PROFILES), [400, parts.RAYS, 1_000_000], DEVICES)

    def setup(self, profile, rays, device):
        use(device)
        self.workload = checked(parts.deflection, profile, rays)

    def time_call(self, *parameters):
        self.workload.run()

    time_call.version = "1"


class Part:
    param_names = ("part", "device")
    params = (["solver", "jeans", "population", "transforms"], DEVICES)

    def setup(self, part, device):
        use(device)
        self.workload = checked(getattr(parts, part))

    def time_call(self, *parameters):
        self.workload.run()

    time_call.version = "1"


class Posterior:
    """One mock, simulated and fitted, after another has compiled the code."""

    param_names = ("scenario", "device")
    params = (["wfi2033-epl", "wfi2033-known-light", "pixel-recovery", "population-model"], DEVICES)

    def setup(self, scenario, device):
        use(device)
        cache_compilations()

    def track_seconds_per_effective_sample(self, scenario, device):
        recover, found = load_scenario(scenario).recover, []
        recover(0)
        elapsed = seconds(lambda: found.append(recover(1)))
        if found[0].problem:
            raise RuntimeError(found[0].problem)
        return elapsed / found[0].ess

    track_seconds_per_effective_sample.unit = "seconds"
    track_seconds_per_effective_sample.version = "1"
