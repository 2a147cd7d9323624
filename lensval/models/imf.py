"""What a lens's light implies for its stellar mass, under each initial mass function."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lensval.io import InputError
from lensval.models.parameters import Values
from lensval.models.settings import Analysis, Band

# Solar masses per nJy in NIRCam F115W at z = 0.6575, over ages of 3-7 Gyr (Li et al. 2026, 4.3.2).
_WFI2033_REDSHIFT = 0.6575
_WFI2033 = {"Chabrier": (1.66e6, 2.73e6, 4.02e6), "Salpeter": (3.08e6, 5.07e6, 7.49e6)}
_NANOJANSKY = 31.4  # its AB magnitude


def mass_to_flux(analysis: Analysis, zero_point: float | None) -> Mapping[str, Band]:
    """Each IMF's least, median and greatest solar masses per nJy."""
    table = analysis.mass_to_flux or {}
    if table and zero_point is None:
        raise InputError("mass_to_flux needs data.zero_point, the AB magnitude of a unit of flux")
    if not isinstance(table, str):
        return table
    if abs(analysis.model.z_lens - _WFI2033_REDSHIFT) > 0.01:
        raise InputError(
            f'mass_to_flux = "{table}" holds only at z_lens = {_WFI2033_REDSHIFT}; give a table, '
            "as in mass_to_flux = { Chabrier = [1.7e6, 2.7e6, 4.0e6] }"
        )
    return _WFI2033


def imf_bands(
    analysis: Analysis, zero_point: float | None, values: Values
) -> dict[str, Any] | None:
    """The lens's flux in nJy, and each IMF's band of stellar masses."""
    if not (table := mass_to_flux(analysis, zero_point)) or zero_point is None:
        return None
    counts = sum(float(value) for name, value in values.items() if name.startswith("light_flux"))
    flux = counts * 10 ** (0.4 * (_NANOJANSKY - zero_point))
    return {"flux": flux, "bands": {name: flux * np.sort(band) for name, band in table.items()}}
