"""What a code under test provides. docs/checking-your-code.md defines each quantity.

Only `Code` and `Profile` are required. A check that needs anything else says "unsupported" where
that method is absent or raises NotImplementedError.
"""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Parameters = dict[str, Any]
Components = list[tuple[str, Parameters]]


class Profile(Protocol):
    """A mass distribution. `x` and `y` are one-dimensional float64 arrays, in arcsec."""

    def potential(self, x: Array, y: Array) -> Any:
        """psi in arcsec^2, up to a constant."""

    def deflection(self, x: Array, y: Array) -> Any:
        """(alpha_x, alpha_y) in arcsec."""

    def convergence(self, x: Array, y: Array) -> Any:
        """kappa."""

    def hessian(self, x: Array, y: Array) -> Any:
        """(psi_xx, psi_xy, psi_yy)."""


class Code(Protocol):
    name: str

    def profile(self, kind: str, **parameters: Any) -> Profile | None:
        """The profile, or None if the code lacks this kind or this part of its range."""


class CodeError(Exception):
    """The code under test raised an exception, crashed, hung or broke the protocol."""

    code: object = None  # which one, if it runs in a process of its own


class Crash(CodeError):
    """The code's process died or was stopped for hanging."""
