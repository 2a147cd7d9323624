import shutil
import subprocess
import sys
from pathlib import Path

TESTS = """
import my_adapter
from lensval.pytest_plugin import conformance

class Doubled(my_adapter.MyCode):
    def profile(self, kind, theta_E=0, **centre):
        return super().profile(kind, theta_E=2 * theta_E, **centre)

test_named = conformance("my_adapter:MyCode", only=["seam.grid[sis]", "seam.grid[epl]"])
test_nothing = conformance(my_adapter.MyCode(), only=["seam.grid[epl]"])
test_object = conformance(Doubled(), only=["seam.*[sis]", "identity.curl[sis]"], known="known.toml")
"""
KNOWN = (
    '[[failure]]\nchecks = ["seam.axes", "seam.centre", "identity.curl[sis]"]\nreason = "doubled"'
)


def test_checks_become_passes_skips_failures_and_xfails(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "docs/examples/my_adapter.py", tmp_path)
    (tmp_path / "test_mine.py").write_text(TESTS)
    (tmp_path / "known.toml").write_text(KNOWN)
    command = [sys.executable, "-m", "pytest", "-q"]
    text = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "3 failed, 2 passed, 1 skipped, 2 xfailed" in text
    assert "FAILED test_mine.py::test_object[seam.grid-sis]" in text
    assert "nothing that matches 'identity.curl[sis]' fails" in text
