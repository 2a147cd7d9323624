"""`lensval check` and `lensval scorecard`, as a user runs them, on the manual's adapter."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from lensval.cli import main

EXAMPLE = Path(__file__).parents[2] / "docs/examples/my_adapter.py"
FAULTY = """
import my_adapter

class SIS(my_adapter.SIS):
    def potential(self, x, y):
        return 1.01 * super().potential(x, y)

class Faulty:
    name = "<b>&[/x]\\x01"
    def profile(self, kind, **parameters):
        return SIS(**parameters) if kind == "sis" else None
"""
FEW = ("--only", "identity.gradient[sis]", "--only", "identity.curl", "--jobs", "1")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    shutil.copy(EXAMPLE, tmp_path)
    (tmp_path / "faulty.py").write_text(FAULTY)
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["lensval", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    return run


def known(*patterns, more=""):
    text = f'[[failure]]\nchecks = {list(patterns)}\nreason = "on <i>purpose"\n{more}'
    Path("known.toml").write_text(text)
    return "--known", "known.toml"


def test_the_adapter_of_the_manual_is_short_and_passes(run):
    assert len(EXAMPLE.read_text().splitlines()) < 40
    assert EXAMPLE.read_text() in (EXAMPLE.parents[1] / "checking-your-code.md").read_text()
    status, text = run("check", "--code", "my_adapter.py:MyCode", "--only", "[sis]")
    assert status == 0
    assert "my code 1.0: passed" in text


def test_a_failure_is_printed_stored_and_reproduced(run):
    files = "--json", "a/r.json", "--junit", "r.xml", "--out", "out"
    status, text = run("check", "--code", "faulty:Faulty", *FEW, *files)
    stored = json.loads(Path("a/r.json").read_text())
    (failure,) = [record for record in stored["checks"] if record["status"] == "fail"]
    assert (status, stored["passed"]) == (1, False)
    assert (failure["name"], failure["profile"]) == ("identity.gradient", "sis")
    assert (failure["error"], failure["tolerance"]) == (pytest.approx(0.01, rel=1e-3), 1e-5)
    assert failure["counterexample"] in text

    suite = ElementTree.parse("r.xml").find("testsuite")
    assert (suite.get("name"), suite.get("failures")) == ("lensval: <b>&[/x]?", "1")
    assert suite.find("testcase/failure").text == failure["counterexample"]
    assert "<b>" not in Path("out/report.html").read_text()

    replay = [sys.executable, "-c", failure["counterexample"]]
    assert (
        "AssertionError: alpha against"
        in subprocess.run(replay, capture_output=True).stderr.decode()
    )


@pytest.mark.parametrize(
    ("patterns", "more", "status", "stale"),
    [
        (["identity.gradient"], "", 0, []),
        (["identity[sis]"], "up_to = 0.02", 0, []),
        (["identity[sis]"], "up_to = 0.005", 1, []),
        (
            ["identity.gradient", "identity.curl[sis]", "typo"],
            "",
            0,
            ["identity.curl[sis]", "typo"],
        ),
        (["seam.axes"], "", 1, []),
    ],
)
def test_known_failures(run, patterns, more, status, stale):
    options = *known(*patterns, more=more), "--json", "r.json"
    got, text = run("check", "--code", "faulty:Faulty", *FEW, *options)
    assert (got, json.loads(Path("r.json").read_text())["stale"]) == (status, stale)
    assert text.count("Stale entry") == len(stale)


def test_an_entry_point_names_a_code(run, monkeypatch):
    Path("site/mine-1.dist-info").mkdir(parents=True)
    Path("site/mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    points = "[lensval.codes]\nmine = my_adapter:MyCode\n"
    Path("site/mine-1.dist-info/entry_points.txt").write_text(points)
    monkeypatch.syspath_prepend(Path("site").resolve())
    assert run("check", "--code", "mine", *FEW)[0] == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--code", "lenstronmy"], "Did you mean 'lenstronomy'?"),
        (["--code", "absent:Code"], "No module named 'absent'"),
        (["--code", "absent.py:Code"], "absent.py: no such file"),
        (["--code", "faulty:Absent"], "has no attribute 'Absent'"),
        (["--code", "pathlib:Path"], "needs a `name` and a method"),
        (["--python", "absent/python"], "is not a Python interpreter"),
        (["--only", "identity.kurl"], "The nearest is 'identity.curl'"),
        (["--known", "absent.toml"], "absent.toml: No such file"),
        (["--known", "known.toml"], "failure.0.reason"),
        (["--json", "."], "is a folder"),
        (["--junit", "faulty.py/r.xml"], "cannot write there"),
    ],
)
def test_bad_input_exits_with_2(run, arguments, message):
    Path("known.toml").write_text('[[failure]]\nchecks = ["seam"]\nreason = " "')
    status, text = run("check", *arguments)
    assert status == 2
    assert message in text


def test_a_scorecard_sets_codes_side_by_side(run):
    known("identity.gradient")
    Path("known.toml").rename("faulty:Faulty.toml")
    codes = "my_adapter:MyCode", f"faulty:Faulty={sys.executable}"
    assert run("scorecard", *codes, *FEW, "--known", ".", "--out", "out")[0] == 0
    page = Path("out/report.html").read_text()
    assert all(
        text in page for text in ("2 of 2", "1 of 2", "1.0e-02 known", "on &lt;i&gt;purpose")
    )
