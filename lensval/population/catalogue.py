"""A catalogue of doubles: what was observed, and the checks that it must pass."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lensval.io import InputError
from lensval.io.tables import read_table, write_table
from lensval.numerics.quadrature import Floats

MAX_LENSES = 20_000
DELAY_COLUMNS = ("dt_obs_days", "dt_frac_err", "dt_err_days")
RANGES = {
    "z_lens": (0.05, 5),
    "z_source": (0.01, 20),
    "theta1_arcsec": (-30, 30),
    "theta2_arcsec": (-30, 30),
    "rmur_obs": (-100, 100),
    "rmur_err": (1e-4, 100),
    "log_mstar_obs": (8, 14),
    "log_mstar_err": (1e-3, 10),
    "re_kpc": (0.1, 300),
}
_UNITS = {"re_kpc": "kpc", "dt_frac_err": "", "dt_obs_days": "day", "dt_err_days": "day"}
_UNITS |= {"theta1_arcsec": "arcsec", "theta2_arcsec": "arcsec"}
_LISTED = 5


@dataclass(frozen=True)
class Catalogue:
    """One entry for each lens. The columns are described in docs/population.md.

    A lens with a delay has one kind of delay error and NaN for the other; one without has NaN.
    """

    lens_id: list[str]
    z_lens: Floats
    z_source: Floats
    theta1_arcsec: Floats
    theta2_arcsec: Floats
    rmur_obs: Floats
    rmur_err: Floats
    dt_obs_days: Floats
    dt_frac_err: Floats
    dt_err_days: Floats
    log_mstar_obs: Floats
    log_mstar_err: Floats
    re_kpc: Floats

    def __len__(self) -> int:
        return len(self.lens_id)

    @property
    def has_delay(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.dt_obs_days)

    def write(self, path: Path) -> None:
        """Write CSV, without the delay columns that no lens uses."""
        unused = [name for name in DELAY_COLUMNS if np.isnan(getattr(self, name)).all()]
        used = [field.name for field in fields(self) if field.name not in unused]
        write_table(path, {name: getattr(self, name) for name in used})


def read_catalogue(path: Path) -> Catalogue:
    table = read_table(path, RANGES, ("lens_id", *DELAY_COLUMNS), max_rows=MAX_LENSES)
    names = table.columns.get("lens_id", [""] * len(table.places))
    names = [name or place for name, place in zip(names, table.places, strict=True)]
    catalogue = Catalogue(lens_id=names, **table.numbers([*RANGES, *DELAY_COLUMNS], **_UNITS))
    if "dt_obs_days" not in table.columns and set(DELAY_COLUMNS) & set(table.columns):
        raise InputError(f"{path} has delay errors but no delays. Name their column dt_obs_days.")
    for faulty, fault in _faults(catalogue):
        if faulty.any():
            rows = [f"{table.places[i]} (lens {names[i]!r})" for i in np.flatnonzero(faulty)]
            raise InputError(f"{path}, {first_few(rows)}: {fault}")
    return catalogue


def first_few(items: list[str], separator: str = ", ") -> str:
    more = [f"and {len(items) - _LISTED} more"] if len(items) > _LISTED else []
    return separator.join(items[:_LISTED] + more)


def _faults(lenses: Catalogue) -> Iterator[tuple[NDArray[np.bool_], str]]:
    for name, (low, high) in RANGES.items():
        values = getattr(lenses, name)
        yield np.isnan(values), f"{name} is empty. Fill it in, or remove the row."
        yield (values < low) | (values > high), f"{name} must be between {low:g} and {high:g}."
    _, name_index, uses = np.unique(lenses.lens_id, return_inverse=True, return_counts=True)
    yield uses[name_index] > 1, "a lens_id is repeated. List each lens once."
    yield lenses.z_source <= lenses.z_lens, "z_source must exceed z_lens. Are they swapped?"

    outer, inner = lenses.theta1_arcsec, lenses.theta2_arcsec
    rule = "theta1_arcsec is the outer image and positive; theta2_arcsec is the inner and negative."
    yield outer * inner > 0, f"the image positions have the same sign. {rule}"
    yield abs(outer) < abs(inner), f"the image positions are swapped. {rule}"
    yield outer < 0, f"the signs of the image positions are swapped. {rule}"
    yield outer == -inner, "the images are equally far out, which makes a ring and not a double."
    yield inner > -1e-3, "the inner image must be at least 0.001 arcsec from the centre."

    errors = np.array([lenses.dt_frac_err, lenses.dt_err_days])
    for faulty, fault in (
        (np.isinf(lenses.dt_obs_days), "dt_obs_days must be finite, or empty for no delay."),
        (np.isnan(errors).sum(axis=0) != 1, "a delay needs one of dt_frac_err and dt_err_days."),
        (((errors <= 0) | np.isinf(errors)).any(axis=0), "a delay's error must be above zero."),
        (lenses.dt_frac_err >= 1, "dt_frac_err must be below 1: write 10 % as 0.1."),
    ):
        yield faulty & lenses.has_delay, fault
