"""Measured kinematics, in one aperture or from a table of spaxels."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from lensval.dynamics import Bins, Viewing
from lensval.io import InputError
from lensval.io.tables import read_table
from lensval.models.data_files import Kinematics
from lensval.models.observation import Spectra

COLUMNS = ("x", "y", "bin", "vrms", "error")
MAX_SPAXELS = 10_000


def read_spectra(settings: Kinematics, folder: Path) -> Spectra:
    if not settings.table:
        return spectra_of(settings)
    table = read_table(folder / settings.table, COLUMNS, max_rows=MAX_SPAXELS)
    columns = table.numbers(COLUMNS, x="arcsec", y="arcsec", vrms="km/s", error="km/s")
    _, first, bins = np.unique(columns["bin"], return_index=True, return_inverse=True)
    measured = np.array([columns["vrms"], columns["error"]])
    for problem, rows in {
        "every cell must hold a number": ~np.isfinite(list(columns.values())).all(axis=0),
        "vrms and error must be positive": (measured <= 0).any(axis=0),
        "a bin's rows must share vrms and error": (measured != measured[:, first[bins]]).any(
            axis=0
        ),
    }.items():
        if rows.any():
            raise InputError(f"{table.path}, {table.places[rows.argmax()]}: {problem}")
    return spectra_of(settings, columns)


def spectra_of(settings: Kinematics, spaxels: Mapping[str, Any] | None = None) -> Spectra:
    """The measurements in one aperture, or in the bins of a table with the `COLUMNS`."""
    if spaxels and settings.spaxel:
        bins = Bins.spaxels(spaxels["x"], spaxels["y"], spaxels["bin"], settings.spaxel)
        first = np.unique(spaxels["bin"], return_index=True)[1]
        vrms, error = spaxels["vrms"][first], spaxels["error"][first]
    else:
        bins = Bins.aperture(settings.aperture or 0)
        vrms, error = (np.array([v] if v else []) for v in (settings.vrms, settings.error))
    return Spectra(
        bins, Viewing(settings.inclination, settings.seeing), vrms, error, settings.shared_error
    )
