"""Critical curves and caustics."""

from typing import NamedTuple

import numpy as np
from contourpy import contour_generator

from lensval.lensing.lens import Lens
from lensval.numerics.quadrature import Floats


class CriticalCurve(NamedTuple):
    """Points where the magnification diverges, and the caustic that they trace to, in arcsec."""

    x: Floats
    y: Floats
    caustic_x: Floats
    caustic_y: Floats


def critical_curves(lens: Lens, radius: float = 5.0, step: float = 0.02) -> list[CriticalCurve]:
    """The curves within `radius` of the origin in x and y that a grid of `step` resolves.

    The longest comes first. Its points lie on the grid's lines, where bisection places them.
    """
    axis = step * (np.arange(-round(radius / step), round(radius / step)) + 0.5)
    inverse = 1 / np.asarray(lens.magnification(axis, axis[:, None]))
    contours = contour_generator(axis, axis, np.sign(inverse)).lines(0)
    lines = sorted(map(np.asarray, contours), key=lambda line: -len(line))
    if not lines:
        return []
    points = np.concatenate(lines).T
    # A contour of the sign crosses each grid edge at its middle, which tells the edge's direction.
    reach = np.where(np.abs(points / step - np.round(points / step)) < 0.25, step / 2, 0)
    reach *= np.sign(lens.magnification(*(points + reach)))
    for _ in range(40):
        reach /= 2
        points = points - reach * np.sign(lens.magnification(*points))
    columns = np.vstack([points, *lens.ray_shoot(*points)])
    ends = np.cumsum([len(line) for line in lines])[:-1]
    return [CriticalCurve(*part) for part in np.split(columns, ends, axis=1)]
