"""The workloads of `lensval bench` under pytest-benchmark: `pytest benchmarks -k deflection`."""

import pytest

from lensval.bench.catalogue import workloads
from lensval.numerics.process import cache_compilations


@pytest.mark.parametrize("name", workloads())
def test_workload(benchmark, name):
    cache_compilations()
    workload = workloads()[name]()
    benchmark.extra_info["error"] = workload.checked_error()
    benchmark(workload.run)
