"""Validation and benchmarks for time-delay lens modelling."""

import os
from importlib import import_module
from typing import Any

from lensval.numerics import backend

# An adapter may import its base class from here, which must not change the code under test.
if backend.PLAIN not in os.environ:
    backend.configure()

__all__ = ["Lens", "mass"]


def __getattr__(name: str) -> Any:
    """Import the physics on first use, so that the command line starts without JAX."""
    if name == "Lens":
        return import_module("lensval.lensing").Lens
    if name == "mass":
        return import_module("lensval.mass")
    raise AttributeError(f"module 'lensval' has no attribute {name!r}")
