"""The parts of the sky whose light makes up each spectrum."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from lensval.numerics.quadrature import Floats, gauss_legendre


class Bins(NamedTuple):
    """Quadrature points, in arcsec from the galaxy's centre, and each bin's weights on them."""

    x: Floats
    y: Floats
    weights: Floats  # (bins, points)

    @classmethod
    def aperture(cls, radius: float) -> Self:
        """One circle about the centre."""
        radii, widths = gauss_legendre(6, radius * np.array([0, 0.1, 0.3, 1]))
        # Half a turn will do, as the galaxy is the same on opposite sides.
        points = np.outer(radii, np.exp(1j * np.pi * (np.arange(10) + 0.5) / 10)).ravel()
        return cls(points.real, points.imag, np.repeat(radii * widths, 10)[None])

    @classmethod
    def spaxels(cls, x: ArrayLike, y: ArrayLike, labels: ArrayLike, size: float) -> Self:
        """Squares along the x and y axes, with one bin for each label, in sorted order."""
        corners = size / np.sqrt(12) * np.array([1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j])
        points = np.add.outer(np.add(x, np.multiply(1j, y)), corners).ravel()
        members = np.unique(labels)[:, None] == np.repeat(labels, len(corners))
        return cls(points.real, points.imag, members.astype(float))

    def rotated(self, angle: float) -> Bins:
        """The same bins, in axes whose x lies at `angle` radians anticlockwise from this one's."""
        points = (self.x + 1j * self.y) * np.exp(-1j * angle)
        return Bins(points.real, points.imag, self.weights)
