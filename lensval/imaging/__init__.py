"""From the sky to pixels: grid, PSF, rendering and noise."""

from lensval.imaging.camera import Camera
from lensval.imaging.grid import Grid
from lensval.imaging.noise import Noise, gaussian_log_likelihood
from lensval.imaging.pupil import telescope_psf

__all__ = ["Camera", "Grid", "Noise", "gaussian_log_likelihood", "telescope_psf"]
