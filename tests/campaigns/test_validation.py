import json

import numpy as np
import pytest
from scipy import stats
from typer.testing import CliRunner

from lensval.campaigns import verdict
from lensval.cli import app
from lensval.models.fit import judge_residuals


def validate(out, *options):
    result = CliRunner().invoke(
        app, ["validate", "--out", str(out), *options], catch_exceptions=False
    )
    return result.exit_code, json.loads((out / "summary.json").read_text())


def failures(summary):
    return {row["test"] for row in summary["verdict"] if not row["passed"]}


@pytest.mark.parametrize(
    "options", [["--only", "anchored"], pytest.param([], marks=pytest.mark.full)]
)
def test_the_main_job_passes(tmp_path, options):
    status, summary = validate(tmp_path, *options)
    assert (status, failures(summary)) == (0, set())
    assert not set(summary["anchors"]) & set(verdict.TARGETS)
    page = (tmp_path / "report.html").read_text()
    assert page.count('src="data:image/png') == 3
    assert "1 % false alarms" in page


@pytest.mark.parametrize(
    ("fault", "target"), [("flipped-gradient", "ml_gradient"), ("long-delays", "H0")]
)
def test_a_planted_fault_fails_by_five_sigma(tmp_path, fault, target):
    status, summary = validate(tmp_path, "--only", "anchored", "--plant", fault)
    found = summary["cases"]["anchored"]["targets"]
    print(fault, found[target]["pull"])
    assert status == 1
    assert (found["ml_gradient"]["truth"], found["H0"]["truth"]) == (0.09, 68.17)
    assert f"anchored: pull of {target}" in failures(summary)
    assert abs(found[target]["pull"]) >= 5


def case(medians, chi_square, width=1.0):
    rows = [{"median": m, "lower": m - width, "upper": m + width, "ess": 500} for m in medians]
    targets = {
        name: verdict.score(row, 0.0, 20.0) for name, row in zip(verdict.TARGETS, rows, strict=True)
    }
    image = {"chi_square": chi_square, "pixels": 6400}
    return {
        "diagnostics": {"converged": True, "ess": 500},
        "image": image,
        "points": {"chi_square": 5.0, "limit": 37.0, "passed": True},
        "targets": targets,
    }


def test_the_rule_raises_one_false_alarm_in_a_hundred():
    """Of 6000 calibrated runs, 60 +- 8 fail. This test's own false-alarm rate is 0.1 %."""
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(6000):
        cases = {
            name: case(rng.normal(size=3), rng.chisquare(6400))
            for name in ("prior", "free", "anchored")
        }
        alarms += not all(row["passed"] for row in verdict.judge(cases))
    assert stats.binomtest(alarms, 6000, 0.01).pvalue > 0.001


def test_a_posterior_as_wide_as_its_prior_does_not_pass():
    rows = verdict.judge({"anchored": case([0, 0, 0], 6400, width=20.0)})
    assert [row["test"] for row in rows if not row["passed"]] == [
        f"best contraction of {t}" for t in verdict.TARGETS
    ]


@pytest.mark.parametrize(
    ("change", "test"),
    [
        ({"diagnostics": {"converged": False, "ess": 90}}, "effective samples"),
        ({"image": {"chi_square": 7000, "pixels": 6400}}, "chi^2 per pixel"),
        ({"points": judge_residuals(np.full(10, 2.0))}, "chi^2 of positions, delays"),
    ],
)
def test_each_condition_on_a_fit_can_fail_alone(change, test):
    rows = verdict.judge({"anchored": case([0, 0, 0], 6400) | change})
    assert failures({"verdict": rows}) == {f"anchored: {test}"}
