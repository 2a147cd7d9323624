"""The gate on stored runs, and the checks before timing. No test here depends on a real time."""

import jax
import numpy as np
import pytest
from typer.testing import CliRunner

from lensval.bench import catalogue, device, parts
from lensval.bench.likelihoods import likelihood
from lensval.bench.workload import WrongAnswer
from lensval.cli import app
from lensval.io import InputError
from lensval.io.results import read_summary, write_json


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bench")
    assert run("bench", "--only", "deflection/gnfw", "--rounds", 9, "--out", folder).exit_code == 0
    return folder


def changed(old, folder, machine=1.0, own=1.0, **row):
    summary = read_summary(old)
    summary["machine"]["cores"] += machine != 1
    for name, found in summary["workloads"].items():
        found["rounds"] = machine * np.array(found["rounds"]) * (1 if name == "yardstick" else own)
    summary["workloads"]["deflection/gnfw"] |= row
    write_json(folder / "summary.json", summary)
    return run("compare", old, folder)


@pytest.mark.parametrize(
    ("changes", "status", "text"),
    [
        ({"own": 1.08}, 0, "OK"),
        ({"own": 1.25}, 1, "SLOWER"),
        ({"machine": 3.0}, 0, "The set-ups differ (cores"),
        ({"own": 0.5, "error": 9e-7}, 1, "LESS ACCURATE"),
        ({"problem": "the error is 1"}, 1, "WRONG"),
    ],
)
def test_compare_judges_speed_in_yardsticks_and_accuracy(old, tmp_path, changes, status, text):
    result = changed(old, tmp_path, **changes)
    assert (result.exit_code, text in result.output) == (status, True)


def test_a_fast_wrong_answer_is_not_timed(tmp_path, monkeypatch):
    right = parts.deflection("sis")
    wrong = right._replace(call=lambda: 1.00001 * np.array(right.run()))
    monkeypatch.setattr(catalogue, "workloads", lambda: {"wrong": lambda: wrong})
    assert run("bench", "--rounds", 3, "--out", tmp_path).exit_code == 1
    assert "seconds" not in read_summary(tmp_path)["workloads"]["wrong"]


def test_the_likelihoods_check_sees_a_gradient_that_is_one_per_cent_off():
    workload = likelihood("composite", "pixels+psf", 64)
    workload.checked_error()
    value, gradient = workload.run()
    wrong = value, gradient._replace(white=1.01 * gradient.white)
    with pytest.raises(WrongAnswer):
        workload._replace(call=lambda: wrong).checked_error()


@pytest.mark.parametrize("source", ["sersic", "pixels"])
def test_both_precisions_run_in_one_process(source):
    double, single = (
        likelihood("composite", source, 64, False, 1, precision).run()[0]
        for precision in ("float64", "float32")
    )
    assert single.dtype == np.float32
    assert float(single[0]) == pytest.approx(float(double[0]), rel=1e-3)


def test_devices_are_compared_in_value_and_gradient(monkeypatch):
    cpu, results = (
        jax.devices("cpu")[0],
        iter([(1.0, np.ones(2))] * 3 + [(1.0, np.r_[1, 1 + 1e-8])]),
    )
    monkeypatch.setattr(device, "_gradient", lambda *_: jax.tree.map(np.asarray, next(results)))
    rows = device.compare_devices(cpu, cpu, 64, ["sersic"])
    assert [row["passed"] for row in rows.values()] == [True, False]


def test_the_gpu_command_needs_a_gpu_and_gives_the_cpus_answers(tmp_path):
    if jax.default_backend() == "gpu":
        assert run("bench", "--gpu", "--quick", "--out", tmp_path).exit_code == 0
    else:
        with pytest.raises(InputError, match="JAX sees none"):
            run("bench", "--gpu", "--out", tmp_path)
