"""Serves one code to `remote.Remote`, in the code's own interpreter.

This file runs as a script, and needs only NumPy and Python 3.9 or later.
"""

from __future__ import annotations

import gc
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from itertools import count
from multiprocessing.connection import Connection
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

# The built-in adapters load under this name, since importing lensval would reconfigure JAX.
ADAPTERS = "lensval_adapters"
# Methods whose results stay in this process, behind a handle.
FACTORIES = {
    "load",
    "profile",
    "expanded_gnfw",
    "lens",
    "mass_sheet_transform",
    "with_external_convergence",
}


def call(target: Any, method: str, *args: Any, **kwargs: Any) -> Any:
    """Call a method of the code, which must leave the arrays that it is given unchanged."""
    if not hasattr(target, method):
        raise NotImplementedError(f"{type(target).__name__} has no method {method}")
    lent = [arg.copy() if isinstance(arg, np.ndarray) else arg for arg in args]
    result = getattr(target, method)(*lent, **kwargs)
    for index, arg in enumerate(args):
        if isinstance(arg, np.ndarray) and arg.tobytes() != lent[index].tobytes():
            raise RuntimeError(f"{method} overwrote an array that it was given")
    return result


def pack(value: Any) -> Any:
    """Built-in types only, since NumPy's pickles do not load across its versions."""
    if isinstance(value, dict):
        return {key: pack(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [pack(item) for item in value]
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        return (array.dtype.str, array.shape, array.tobytes()) if array.ndim else array.item()
    if value is None or type(value) in (bool, int, float, str):
        return value
    raise TypeError(f"expected numbers or arrays, not {type(value).__name__}")


def unpack(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: unpack(item) for key, item in value.items()}
    if isinstance(value, list):
        return [unpack(item) for item in value]
    if isinstance(value, tuple):
        dtype, shape, data = value
        return np.frombuffer(data, dtype).reshape(shape).copy()
    return value


def explain(error: BaseException) -> str:
    """The exception, and the line that raised it."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({Path(frame.filename).name}:{frame.lineno})"


class Loader:
    """The object behind handle 0."""

    def load(self, target: str, paths: list[str]) -> Any:
        sys.path[:1] = paths
        adapters = sys.modules[ADAPTERS] = ModuleType(ADAPTERS)
        adapters.__path__ = [str(Path(__file__).parents[1] / "adapters")]
        module, _, name = target.partition(":")
        code = getattr(import_module(module), name)()
        if not isinstance(getattr(code, "name", None), str) or not hasattr(code, "profile"):
            raise TypeError(f"{name} needs a `name` and a method `profile(kind, **parameters)`")
        return code

    def describe(self) -> list[str]:
        return [OBJECTS[1].name, str(getattr(OBJECTS[1], "version", ""))]


OBJECTS: dict[int, Any] = {0: Loader()}


def serve(connection: Connection) -> None:
    handles = count(1)
    while True:
        handle, method, args, kwargs, dropped = connection.recv()
        for unused in dropped:
            del OBJECTS[unused]
        try:
            result = call(OBJECTS[handle], method, *unpack(args), **unpack(kwargs))
            if result is not None and method in FACTORIES:
                reply: tuple[str, Any] = ("handle", next(handles))
                OBJECTS[reply[1]] = result
            else:
                reply = ("value", pack(result))
        except NotImplementedError as error:
            reply = ("absent", str(error))
        except Exception as error:
            reply = ("raised", explain(error))
        connection.send(reply)


if __name__ == "__main__":
    gc.set_threshold(100_000)  # codes that trace and compile make many short-lived objects
    with suppress(EOFError, BrokenPipeError, KeyboardInterrupt):
        serve(Connection(int(sys.argv[1])))
