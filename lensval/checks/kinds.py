"""The kinds of profile, the ranges over which they are checked, and the points used."""

from typing import NamedTuple

import numpy as np
from scipy.special import cosdg, sindg

from lensval.checks.cases import Case, Range, Space
from lensval.protocol import Array, Parameters

# Nearly every call has this many points, so that a code which compiles does so once.
POINTS = 64
RADII = (0.01, 10.0)

PATTERN: Space = {"pattern": Range(0, 999, 0, corner=False, decimals=0)}
CENTRE: Space = {name: Range(-2, 2, 0, corner=False) for name in ("center_x", "center_y")}
# Axis ratios between 0.9999 and 1 belong to the check seam.round.
SHAPE: Space = {"q": Range(0.3, 1, 1, decimals=4), "phi": Range(-90, 90, 0, corner=False), **CENTRE}
FLATTENED: Space = {"q": Range(0.3, 0.95, 0.5, decimals=4)}
# One narrow range, for checks that are not about the shape, since a code may compile for each.
ONE_SHAPE: Space = {"q": Range(0.7, 0.9, 0.8, decimals=4)}
THETA_E: Space = {"theta_E": Range(0.1, 5, 1, log=True)}
HALO: Space = {"kappa_s": Range(0.01, 2, 1, log=True), "r_s": Range(2, 20, 10)}


class Kind(NamedTuple):
    """`amplitudes` scale the density; `length` is the profile's own scale, if it has one."""

    space: Space
    amplitudes: tuple[str, ...]
    length: str | None = None


GNFW = Kind({**HALO, "gamma_in": Range(0.2, 2, 1), **SHAPE}, ("kappa_s",), "r_s")
KINDS = {
    "epl": Kind({**THETA_E, "gamma": Range(1.2, 2.8, 2), **SHAPE}, ("theta_E",), "theta_E"),
    "sis": Kind({**THETA_E, **CENTRE}, ("theta_E",), "theta_E"),
    "shear": Kind(
        {"gamma1": Range(-0.5, 0.5, 0.1), "gamma2": Range(-0.5, 0.5, 0)}, ("gamma1", "gamma2")
    ),
    "sheet": Kind({"kappa": Range(-0.5, 0.9, 0.1)}, ("kappa",)),
    "gaussian": Kind(
        {"mass": Range(0.01, 50, 1, log=True), "sigma": Range(0.01, 10, 1, log=True), **SHAPE},
        ("mass",),
        "sigma",
    ),
    "sersic": Kind(
        {
            "k_eff": Range(0.01, 3, 1, log=True),
            "R_sersic": Range(0.1, 5, 1, log=True),
            "n_sersic": Range(0.5, 6, 4),
            **SHAPE,
        },
        ("k_eff",),
        "R_sersic",
    ),
    "stellarmge": Kind(
        {
            "upsilon": Range(0.1, 5, 1, log=True),
            "ml_gradient": Range(-0.6, 0.6, 0),
            "sigma": Range(0.2, 3, 1, log=True),
            **SHAPE,
        },
        ("upsilon",),
        "sigma",
    ),
    "nfw": Kind({**HALO, **SHAPE}, ("kappa_s",), "r_s"),
    "gnfw": GNFW,
    "gnfwmge": GNFW._replace(space={**GNFW.space, **ONE_SHAPE}),
}
ALL = tuple(KINDS)
# A gNFW made of Gaussians is an approximation: the checks expansion.* measure it instead.
EXACT = tuple(kind for kind in ALL if kind != "gnfwmge")
CENTRED = tuple(kind for kind in EXACT if "center_x" in KINDS[kind].space)
ELLIPTICAL = tuple(kind for kind in EXACT if "q" in KINDS[kind].space)


def ellipticity(q: float | Array, phi: float | Array) -> Parameters:
    """e1 + i e2 = (1 - q) / (1 + q) exp(2 i phi), with phi in degrees so that zeros are exact."""
    e = (1 - q) / (1 + q)
    return {"e1": e * cosdg(2 * phi) + 0.0, "e2": e * sindg(2 * phi) + 0.0}


def parameters(kind: str, case: Case) -> Parameters:
    """The keywords of `Code.profile` for a case."""
    values: Parameters = {name: float(case[name]) for name in KINDS[kind].space}
    if "q" not in values:
        return values
    q, phi = values.pop("q"), values.pop("phi")
    if kind != "stellarmge":
        return values | {name: float(e) for name, e in ellipticity(q, phi).items()}
    return {
        **values,
        "flux": np.array([1.0, 3.0, 8.0]),
        "sigma": values["sigma"] * np.array([0.1, 0.4, 1.0]),
        "center_x": values["center_x"] + np.array([0.007, -0.003, 0.0]),
        "center_y": values["center_y"] + np.array([-0.004, 0.006, 0.0]),
        **ellipticity(np.array([(1 + q) / 2, q, q]), phi + np.array([50.0, -20.0, 0.0])),
    }


def scaled(kind: str, values: Parameters, factor: float) -> Parameters:
    """The parameters that multiply the density by `factor`."""
    if kind == "epl":
        factor **= 1 / (values["gamma"] - 1)
    return values | {name: values[name] * factor for name in KINDS[kind].amplitudes}


def spiral(pattern: float, count: int = POINTS, radii: tuple[float, float] = RADII) -> Array:
    """Offsets (dx, dy), outwards, even in log radius and in angle. Each `pattern` differs."""
    jitter, turn = np.random.default_rng(int(pattern)).random(2)
    steps = np.arange(count)
    share = (steps + jitter) / count
    if count >= POINTS:
        share[[0, -1]] = 4e-4, 1 - 4e-4  # the ends of the range, with room for the rounding below
    radius = radii[0] ** (1 - share) * radii[1] ** share
    angle = 2 * np.pi * (turn + steps * (np.sqrt(5) - 1) / 2)
    # Short decimals keep a counterexample readable.
    unit = 10 ** (3 - np.floor(np.log10(radius)))
    return np.round(radius * np.array([np.cos(angle), np.sin(angle)]) * unit) / unit
