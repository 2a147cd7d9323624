"""A code in its own process: what it may do to a check, and not to the run."""

import sys
import sysconfig
import venv
from pathlib import Path

import numpy as np
import pytest

from lensval.adapters import load
from lensval.checks import run_checks

SHEET = """
import os, sys, time
import numpy as np

class Sheet:
    def __init__(self, kappa): self.kappa = kappa
    def potential(self, x, y): {potential}
    def deflection(self, x, y):
        print("chatter on stdout must do no harm")
        return self.kappa * x, self.kappa * y
    def convergence(self, x, y): return self.kappa
    def hessian(self, x, y): return self.kappa, 0, self.kappa

class Code:
    name = "sheets"
    version = [name for name in ("jax", "lensval") if name in sys.modules]
    def profile(self, kind, **parameters): return Sheet(**parameters) if kind == "sheet" else None
"""
RIGHT = "return self.kappa * (x**2 + y**2) / 2"


def adapter(folder, potential):
    (folder / "sheets.py").write_text(SHEET.format(potential=potential))
    return f"{folder}/sheets.py:Code"


@pytest.mark.parametrize(
    ("potential", "status", "message"),
    [
        ("os.abort()", "error", "the process died in potential"),
        ("sys.exit('goodbye')", "error", "goodbye"),
        ("time.sleep(1000)", "error", "no answer within 2 s"),
        ("1 / 0", "error", "ZeroDivisionError: division by zero (sheets.py:7)"),
        ("raise NotImplementedError", "error", "potential is required"),
        ("return None", "error", "must return real numbers of shape (64,)"),
        ("return x[:3]", "error", "must return real numbers of shape (64,)"),
        ("return x + 1j", "error", "must return real numbers"),
        ("return object()", "error", "expected numbers or arrays"),
        ("x *= 2; return x", "error", "overwrote an array"),
        ("return 0 * x + 1e30", "fail", "got 0, expected"),
        ("return x * np.nan", "fail", "got nan"),
    ],
)
def test_a_bad_method_costs_only_its_own_check(tmp_path, potential, status, message):
    wanted = ["accuracy.potential[sheet]", "identity.hessian[sheet]"]
    with load(adapter(tmp_path, potential), timeout=2) as code:
        bad, good = run_checks(code, wanted, effort=0.1)
    assert (bad.status, good.status) == (status, "pass")
    assert message in bad.counterexample


def test_a_method_that_always_hangs_is_given_up(tmp_path):
    with load(adapter(tmp_path, "time.sleep(1000)"), timeout=1) as code:
        records = run_checks(code, ["symmetry[sheet]", "seam[sheet]"])
    assert ["not called again" in r.counterexample for r in records] == [False] * 3 + [True] * 2


def test_a_constant_in_the_potential_is_no_fault(tmp_path):
    with load(adapter(tmp_path, RIGHT + " + 1e3")) as code:
        records = run_checks(code, ["[sheet]"], effort=0.1, jobs=2)
    assert {record.status for record in records} == {"pass"}


def test_an_environment_needs_only_numpy(tmp_path):
    venv.create(tmp_path / "venv", symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": tmp_path / "venv"}))
    for folder in Path(np.__file__).parents[1].glob("numpy*"):
        (packages / folder.name).symlink_to(folder)
    python = str(tmp_path / "venv/bin/python")
    assert python != sys.executable
    with load(adapter(tmp_path, RIGHT), python) as code:
        assert code.version == "[]"
        assert [r.status for r in run_checks(code, ["seam.grid[sheet]"])] == ["pass"]
