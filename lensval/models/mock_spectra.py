"""Mock stellar kinematics."""

from typing import Any

import numpy as np

from lensval.models.data_files import Kinematics, Spectrograph
from lensval.models.observation import Spectra
from lensval.models.scenario import MockKinematics
from lensval.models.spectra import spectra_of
from lensval.numerics.quadrature import Floats

_SECTORS = 4  # in half a turn; a bin is a sector and the one opposite


def blank_spectra(settings: MockKinematics) -> Spectra:
    """The bins, before anything is measured in them."""
    return spectra_of(*_record(settings, np.ones(_SECTORS * settings.rings)))


def observe_spectra(
    settings: MockKinematics, vrms: Floats, rng: np.random.Generator
) -> tuple[Kinematics, dict[str, Any] | None]:
    """What a configuration says of noisy measurements of `vrms`, and their table of spaxels."""
    shared = 1 + settings.shared_error * rng.normal()
    return _record(settings, np.abs(rng.normal(shared * vrms, settings.error or 0)))


def _record(settings: MockKinematics, vrms: Floats) -> tuple[Kinematics, dict[str, Any] | None]:
    shared = settings.model_dump(include=set(Spectrograph.model_fields))
    if settings.rings == 1:
        measured = {"vrms": vrms[0], "error": settings.error} if settings.error else {}
        return Kinematics(**shared, **measured, aperture=settings.aperture), None
    reach = int(settings.aperture / settings.spaxel)
    axis = settings.spaxel * np.arange(-reach, reach + 1)
    z = np.add.outer(axis, 1j * axis)
    z = z[abs(z) < settings.aperture]
    ring = (abs(z) / settings.aperture * settings.rings).astype(int)
    sector = np.round(np.angle(z) / np.pi * _SECTORS).astype(int) % _SECTORS
    bins = np.unique((ring > 0) * (_SECTORS * ring + sector), return_inverse=True)[1]
    errors = np.full(len(z), settings.error)
    table = {"x": z.real, "y": z.imag, "bin": bins, "vrms": vrms[bins], "error": errors}
    return Kinematics(**shared, table="kinematics.csv", spaxel=settings.spaxel), table
