"""Rays, images, magnifications, delays and the mass-sheet transform."""

from lensval.lensing.critical import CriticalCurve, critical_curves
from lensval.lensing.delays import time_delays
from lensval.lensing.lens import Images, Lens

__all__ = ["CriticalCurve", "Images", "Lens", "critical_curves", "time_delays"]
