"""One adapter for each lens code, and `load`, which starts any code in a process of its own.

The adapters of other codes run in those codes' environments. So they import nothing of
lensval but, relatively, each other.
"""

import os
import shutil
import sys
from difflib import get_close_matches
from importlib.metadata import entry_points
from pathlib import Path

from lensval.io import InputError
from lensval.numerics.backend import plain_environment
from lensval.protocol import CodeError, worker
from lensval.protocol.remote import Remote

BUILT_IN = {
    "reference": "lensval.adapters.reference:Reference",
    "lenstronomy": f"{worker.ADAPTERS}.lenstronomy:Lenstronomy",
    "herculens": f"{worker.ADAPTERS}.herculens:Herculens",
    "jaxtronomy": f"{worker.ADAPTERS}.jaxtronomy:JAXtronomy",
    "pyautolens": f"{worker.ADAPTERS}.pyautolens:PyAutoLens",
}
TIMEOUT = 60.0


def load(
    code: str, python: str | None = None, precision: str = "float64", timeout: float | None = None
) -> Remote:
    """Start a code: a built-in name, an entry point of "lensval.codes", "module:Class" or
    "path/to/file.py:Class". `timeout` is the seconds that one call may take.
    """
    names = {point.name.lower(): point.value for point in entry_points(group="lensval.codes")}
    names |= BUILT_IN
    module, _, name = names.get(code.lower(), code).rpartition(":")
    if not module or not name:
        nearest = get_close_matches(code.lower(), names, n=1)
        raise InputError(
            f"Unknown code {code!r}. {f'Did you mean {nearest[0]!r}? ' if nearest else ''}"
            f"Give one of {', '.join(names)}, or module:Class, or file.py:Class."
        )
    paths = [Path.cwd()]
    if module.endswith(".py"):
        if not (file := Path(module)).is_file():
            raise InputError(f"{file}: no such file.")
        module, paths = file.stem, [file.resolve().parent, *paths]
    if python is not None and shutil.which(python) is None:
        raise InputError(f"{python} is not a Python interpreter. Give a path like venv/bin/python.")

    jax = plain_environment() | {"JAX_ENABLE_X64": str(int(precision == "float64"))}
    options = [f", python={python!r}"] * bool(python) + [f", {precision=}"] * (
        precision != "float64"
    )
    try:
        return Remote(
            f"{module}:{name}",
            python=python or sys.executable,
            paths=paths,
            environment={"OMP_NUM_THREADS": "1", **os.environ, **jax},
            timeout=timeout or TIMEOUT,
            source=f"load({code!r}{''.join(options)})",
        )
    except (CodeError, NotImplementedError, OSError) as error:
        raise InputError(
            f"Cannot load {code}: {error}\nInstall what it needs, or name an environment that has "
            "it with --python."
        ) from error
