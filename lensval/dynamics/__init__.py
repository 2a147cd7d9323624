"""Stellar kinematics from the axisymmetric Jeans equations."""

from lensval.dynamics.bins import Bins
from lensval.dynamics.jeans import Gaussians, Viewing, check_inclination, vrms
from lensval.dynamics.response import Response

__all__ = ["Bins", "Gaussians", "Response", "Viewing", "check_inclination", "vrms"]
