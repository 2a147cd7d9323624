"""Can a lens model follow a mass-sheet transform? (Appendix A of the paper.)

A model that cannot breaks the degeneracy by assumption, and its H0 is more precise than it should
be. Near the Einstein radius the data see only psi', psi'' and psi''', so those must follow.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.optimize import brentq, least_squares

from lensval.numerics.quadrature import Floats
from lensval.population.distances import scales
from lensval.population.model import SLOPE_RANGE
from lensval.population.profiles import RoundLenses, halo_mass, stellar_mass

# The deflection of a round lens, given its parameters and an array of radii.
Deflection = Callable[[Floats, Floats], Floats]

SHEETS = np.linspace(0.9, 1.1, 41)
_STEPS = 0.02 * np.arange(-2, 3)


def local_shape(deflection: Deflection, parameters: Floats, radius: float) -> Floats:
    """(1 - psi' / R, 1 - psi'', R psi'''). A mass-sheet transform multiplies each by lambda."""
    values = np.asarray(deflection(parameters, radius * (1 + _STEPS))) / radius
    value, slope, half_curvature = np.polynomial.polynomial.polyfit(_STEPS, values, 4)[:3]
    return np.array([1 - value, 1 - slope, 2 * half_curvature])


def einstein_radius(deflection: Deflection, parameters: Floats) -> float:
    return brentq(lambda radius: deflection(parameters, np.array([radius]))[0] - radius, 0.05, 50)


def sheets_followed(
    deflection: Deflection,
    parameters: Sequence[float],
    bounds: Sequence[tuple[float, float]],
    tolerance: float = 1e-4,
) -> tuple[float, float]:
    """The range of lambda, within 0.9 to 1.1, whose transformed lens the model still contains.

    The parameters may move within their bounds, and must match `local_shape` to the tolerance.
    """
    start = np.array(parameters, float)
    radius = einstein_radius(deflection, start)
    shape = local_shape(deflection, start, radius)

    def mismatch(parameters: Floats, sheet: float) -> Floats:
        return local_shape(deflection, parameters, radius) - sheet * shape

    def last_followed(sheets: Floats) -> float:
        last, parameters = 1.0, start
        for sheet in sheets:
            best = least_squares(mismatch, parameters, bounds=np.transpose(bounds), args=(sheet,))
            if abs(best.fun).max() > tolerance:
                break
            last, parameters = float(sheet), best.x
        return round(last, 3)

    middle = SHEETS.size // 2
    return last_followed(SHEETS[middle::-1]), last_followed(SHEETS[middle:])


def power_law(parameters: Floats, radii: Floats) -> Floats:
    theta_E, gamma = parameters
    return theta_E * (radii / theta_E) ** (2 - gamma)


def check_example() -> dict[str, Any]:
    """The check on the paper's example, and on the power law of the same psi' and psi''.

    It passes if the model follows lambda of 0.9 to 1; more makes the far convergence negative.
    The shapes, which the report draws, are (1 - psi'', psi' psi''') at the Einstein radius.
    """
    kpc, surface_density, _, _ = scales(np.array([0.4]), np.array([1.5]))
    unit_stars = stellar_mass([7.0])

    def composite(parameters: Floats, radii: Floats) -> Floats:
        stars, halo, slope = parameters  # the masses in units of 1e11
        mass = 1e11 * (stars * unit_stars + halo * halo_mass([slope]))
        return RoundLenses(mass, surface_density).deflection(radii * kpc) / kpc

    example = [10**0.5, 1.0, 1.5]
    radius = einstein_radius(composite, np.array(example))

    def shape(deflection: Deflection, *parameters: float) -> Floats:
        """Of the lens rescaled to the example's Einstein radius."""
        offset, stretch, third = local_shape(deflection, np.array(parameters), radius)
        return np.array([1 - (1 - stretch) / (1 - offset), third / (1 - offset)])

    followed = sheets_followed(composite, example, [(0, np.inf), (0, np.inf), SLOPE_RANGE])
    nearest_power_law = [radius, 1 + shape(composite, *example)[0]]
    return {
        "passed": followed[0] <= SHEETS[0],
        "theta_E": radius,
        "followed": followed,
        "followed_by_power_law": sheets_followed(power_law, nearest_power_law, [(0, 9), (1, 3)]),
        "shape": shape(composite, *example),
        "stars": shape(composite, 1, 0, 1),
        "haloes": [shape(composite, 0, 1, slope) for slope in np.linspace(*SLOPE_RANGE, 15)],
        "power_laws": [shape(power_law, radius, gamma) for gamma in np.linspace(1.3, 2.5, 13)],
    }
