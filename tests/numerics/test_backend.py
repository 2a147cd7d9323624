import os
import subprocess
import sys

import pytest

PROBE = """
x = jax.numpy.ones((300, 300))
compiled = jax.jit(lambda x: ((x @ x - x) ** 2).sum()).lower(x).compile()
print(x.dtype, "ynn" in compiled.as_text().lower())
"""


def probe(preamble):
    """The default dtype in a fresh interpreter, and whether XLA used the faulty fusions."""
    env = {k: v for k, v in os.environ.items() if k not in ("XLA_FLAGS", "JAX_ENABLE_X64")}
    command = [sys.executable, "-c", preamble + PROBE]
    return subprocess.check_output(command, env=env | {"JAX_PLATFORMS": "cpu"}, text=True).split()


def test_the_probe_sees_the_fusions_without_lensval():
    assert probe("import jax; jax.config.update('jax_enable_x64', True)") == ["float64", "True"]


@pytest.mark.parametrize(
    "preamble",
    [
        "import lensval, jax",
        "import jax, lensval",
        "import jax; jax.numpy.ones(3).sum().block_until_ready(); import lensval",
    ],
)
def test_float64_and_no_fusions_however_lensval_is_entered(preamble):
    assert probe(preamble) == ["float64", "False"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits memory maps")
def test_making_room_releases_the_maps_of_compiled_code():
    script = """
import lensval, jax, pathlib
from lensval.numerics import process
def maps(): return len(pathlib.Path("/proc/self/maps").read_text().splitlines())
sine = jax.jit(jax.numpy.sin)
for size in range(1, 60): sine(jax.numpy.ones(size))
before = maps()
process.make_room()
assert maps() >= before
process._MANY_MAPS = 0
process.make_room()
assert maps() < before - 100
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_code_under_test_keeps_its_own_jax_though_it_imports_our_base_class():
    plain = (
        "import os; os.environ['LENSVAL_PLAIN_JAX'] = '1'; import jax, lensval.adapters.autodiff"
    )
    assert probe(plain)[0] == "float32"
    assert probe(plain + ", lensval.adapters.reference") == ["float64", "False"]
