import csv
import errno
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import pytest

from lensval.campaigns.run import run_campaign
from lensval.io import InputError
from lensval.reporting import write_report

HERE = Path(__file__).parent


@pytest.fixture
def toy(monkeypatch):
    monkeypatch.syspath_prepend(HERE)
    return import_module("toy_scenario").Toy


def stored(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.glob("mocks/0*.json")}


def test_right_posteriors_pass_and_narrow_ones_fail(toy, tmp_path):
    """The gate's false alarms are 1 %; the scores are given four of their errors."""
    summary = run_campaign(toy(), 200, 0, tmp_path / "right")
    assert (summary["passed"], summary["completed"], summary["failed"]) == (True, 200, 0)
    for name, expected in {"bias": 0, "pull_spread": 1, "contraction": 26**0.5}.items():
        score = summary["scores"]["H0"][name]
        assert score["value"] == pytest.approx(expected, abs=4 * score["error"])
    assert not run_campaign(toy(narrowing=0.7), 200, 0, tmp_path / "narrow")["passed"]


def test_failed_fits_are_counted_listed_and_shown_as_text(toy, tmp_path):
    summary = run_campaign(toy(faults=True), 60, 0, tmp_path)
    rows = list(csv.DictReader((tmp_path / "mocks.csv").read_text().splitlines()))
    faulty = [int(row["index"]) for row in rows if int(row["seed"]) % 10 < 3]
    assert [failure["index"] for failure in summary["failures"]] == faulty
    assert (summary["failed"], summary["completed"]) == (len(faulty), 60 - len(faulty))
    assert summary["tdlmc"]["efficiency"]["value"] == summary["completed"] / 60
    assert not summary["passed"]
    page = write_report(tmp_path).read_text()
    assert all(text in page for text in ("&lt;b&gt;no images", "not finite", "stuck"))


def test_mocks_are_added_and_a_damaged_one_is_made_again(toy, tmp_path):
    expected = run_campaign(toy(), 20, 3, tmp_path / "whole")["scores"]
    run_campaign(toy(), 8, 3, tmp_path)
    (tmp_path / "mocks/000002.json").write_bytes(b"")
    before = stored(tmp_path)
    assert run_campaign(toy(), 20, 3, tmp_path)["scores"] == expected
    assert {name for name, _ in before.items() - stored(tmp_path).items()} == {"000002.json"}


def test_other_settings_are_refused_by_name_unless_forced(toy, tmp_path):
    run_campaign(toy(), 5, 0, tmp_path)
    before = stored(tmp_path)
    with pytest.raises(InputError, match=r"seed is 0 there and 1 here; scenario.narrowing is 1.0"):
        run_campaign(toy(narrowing=2), 5, 1, tmp_path)
    assert stored(tmp_path) == before
    run_campaign(toy(narrowing=2), 3, 1, tmp_path, force=True)
    assert len(stored(tmp_path)) == 3


def test_a_full_disk_loses_nothing(toy, tmp_path, monkeypatch):
    write_text = Path.write_text

    def fill_up(path, text, **options):
        if len(stored(tmp_path)) < 4:
            return write_text(path, text, **options)
        write_text(path, text[:20], **options)
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_text", fill_up)
        with pytest.raises(InputError, match=r"No space left.*run the same command"):
            run_campaign(toy(), 10, 0, tmp_path)
    assert len(list((tmp_path / "mocks").iterdir())) == 4
    expected = run_campaign(toy(), 10, 0, tmp_path / "whole")["scores"]
    assert run_campaign(toy(), 10, 0, tmp_path)["scores"] == expected


@pytest.mark.skipif(sys.platform != "linux", reason="finds the workers in /proc")
@pytest.mark.parametrize("victim", ["campaign", pytest.param("worker", marks=pytest.mark.full)])
def test_kill_9_loses_no_mock_and_leaves_no_process(toy, tmp_path, victim):
    script = (
        "import sys, pathlib, toy_scenario, lensval.campaigns.run as run;"
        "run.run_campaign(toy_scenario.Toy(), 50, 0, pathlib.Path(sys.argv[1]), workers=2)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, tmp_path],
        env=os.environ | {"PYTHONPATH": str(HERE), "TOY_SECONDS": "0.2"},
        stderr=subprocess.PIPE,
        start_new_session=True,
        text=True,
    ) as campaign:
        try:
            while len(stored(tmp_path)) < 3 and campaign.poll() is None:
                time.sleep(0.05)
            children = (
                Path(f"/proc/{campaign.pid}/task/{campaign.pid}/children").read_text().split()
            )
            os.kill(campaign.pid if victim == "campaign" else int(children[-1]), signal.SIGKILL)
            errors = campaign.communicate(timeout=60)[1]  # the pipe closes with the last process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(campaign.pid, signal.SIGKILL)
    assert victim == "campaign" or "run the same command" in errors
    before = stored(tmp_path)
    assert 3 <= len(before) < 50
    expected = run_campaign(toy(), 50, 0, tmp_path / "whole")["scores"]
    assert run_campaign(toy(), 50, 0, tmp_path)["scores"] == expected
    assert before.items() <= stored(tmp_path).items()
