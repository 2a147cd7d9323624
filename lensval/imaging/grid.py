"""Where the pixels are."""

from dataclasses import dataclass

import numpy as np

from lensval.numerics.quadrature import Floats


@dataclass(frozen=True)
class Grid:
    """`shape` is (rows, columns). x runs along columns and y along rows, from the centre."""

    shape: tuple[int, int]
    pixel_scale: float

    def axes(self, supersampling: int = 1) -> tuple[Floats, Floats]:
        """The centres of the (sub-)pixels in x and in y, in arcsec."""
        rows, columns = (size * supersampling for size in self.shape)
        step = self.pixel_scale / supersampling
        x, y = (step * (np.arange(size) - (size - 1) / 2) for size in (columns, rows))
        return x, y

    def coordinates(self, supersampling: int = 1) -> tuple[Floats, Floats]:
        """x and y of every (sub-)pixel, each shaped like the image."""
        x, y = np.meshgrid(*self.axes(supersampling))
        return x, y
