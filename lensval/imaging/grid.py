"""Where the pixels are."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lensval.numerics.quadrature import Floats

Orientation = tuple[tuple[float, float], tuple[float, float]]
UPRIGHT: Orientation = ((1.0, 0.0), (0.0, 1.0))


@dataclass(frozen=True)
class Grid:
    """`shape` is (rows, columns), and the origin is the array's centre.

    `orientation` is the orthogonal matrix that takes offsets along columns and rows to x and y.
    """

    shape: tuple[int, int]
    pixel_scale: float
    orientation: Orientation = UPRIGHT

    def axes(self, supersampling: int = 1) -> tuple[Floats, Floats]:
        """The centres of the (sub-)pixels along columns and along rows, in arcsec."""
        rows, columns = (size * supersampling for size in self.shape)
        step = self.pixel_scale / supersampling
        x, y = (step * (np.arange(size) - (size - 1) / 2) for size in (columns, rows))
        return x, y

    def coordinates(self, supersampling: int = 1) -> tuple[Floats, Floats]:
        """x and y of every (sub-)pixel, each shaped like the image."""
        x, y = np.tensordot(self.orientation, np.meshgrid(*self.axes(supersampling)), 1)
        return x, y

    def offsets(self, x: Any, y: Any) -> tuple[Any, Any]:
        """How far a position is from the centre along columns and along rows, in pixels."""
        (a, b), (c, d) = self.orientation
        return (a * x + c * y) / self.pixel_scale, (b * x + d * y) / self.pixel_scale

    def contains(self, x: Any, y: Any, margin: float = 0) -> Any:
        """Whether a position is at least `margin` pixels inside the outermost pixels' centres."""
        (across, up), (rows, columns) = np.abs(self.offsets(x, y)), self.shape
        return (across + margin <= (columns - 1) / 2) & (up + margin <= (rows - 1) / 2)
