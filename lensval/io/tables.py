"""Users' tables, as text (CSV, ECSV and the like) or FITS, and lensval's own CSV files."""

import csv
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lensval.io import InputError
from lensval.io.results import atomic

_FORMATS = {".fits": "fits", ".fit": "fits", ".fts": "fits", ".ecsv": "ascii.ecsv"}
_MISSING = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-", "--"}
_HEADER_WITHIN = 1000  # lines

_Rows = dict[str, list[str]]  # cells, by the place that a message gives for their row


@dataclass(frozen=True)
class Table:
    """The wanted columns of a file, as text. `places` says where each row is, such as "line 7"."""

    path: Path
    places: list[str]
    columns: dict[str, list[str]]
    units: dict[str, Any]  # of the columns for which the file states one

    def numbers(self, names: Sequence[str], **units: str) -> dict[str, NDArray[np.float64]]:
        """These columns as numbers, in any `units`. Empty cells and absent columns are NaN."""
        cells = {name: self.columns.get(name, [""] * len(self.places)) for name in names}
        # Beside decimal points, the comma of 1,234 could as well separate thousands.
        decimal_comma = not any("." in cell for column in cells.values() for cell in column)

        def number(name: str, place: str, cell: str) -> float:
            if cell.lower() in _MISSING:
                return np.nan
            plain = cell.replace("\N{MINUS SIGN}", "-")
            try:
                return float(plain.replace(",", ".") if decimal_comma else plain)
            except ValueError:
                raise InputError(
                    f"{self.path}, {place}: {name} is {cell!r}. Write a plain number, with no unit "
                    "or thousands separator, and one kind of decimal mark throughout the file."
                ) from None

        return {
            name: self._factor(name, units)
            * np.array([number(name, *row) for row in zip(self.places, column, strict=True)])
            for name, column in cells.items()
        }

    def _factor(self, name: str, units: Mapping[str, str]) -> float:
        try:
            return self.units[name].to(units[name]) if name in self.units and name in units else 1.0
        except ValueError:
            raise InputError(
                f"{self.path}: {name} is in {self.units[name]}; give it in {units[name]}"
            ) from None


def read_table(
    path: Path, required: Collection[str], optional: Collection[str] = (), *, max_rows: int
) -> Table:
    """Read the named columns, whatever their order or letter case. Others are ignored."""
    formats = [_FORMATS[suffix] for suffix in map(str.lower, path.suffixes) if suffix in _FORMATS]
    try:
        header, rows, units = (
            _read_typed(path, formats[-1])
            if formats
            else (*_read_text(path, [*required, *optional]), {})
        )
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV in UTF-8.") from None
    except (OSError, ValueError, TypeError, csv.Error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from error

    keys = [_key(cell) for cell in header]
    # H_0 is H0 and weights is weight. An optional column would otherwise be lost in silence.
    absent = {_key(name) for name in (*required, *optional)} - set(keys)
    spellings = {key.replace("_", "") + ending: key for key in absent for ending in ("", "s")}
    keys = [spellings.get(key.replace("_", ""), key) for key in keys]
    if missing := [name for name in required if _key(name) not in keys]:
        near = get_close_matches(_key(missing[0]), set(keys) - {*map(_key, required)}, 1, 0.7)
        hint = f"Should {near[0]!r} be {missing[0]!r}?" if near else "Add them to the header."
        raise InputError(f"{path} lacks these columns: {', '.join(missing)}. {hint}")
    wanted = [name for name in (*required, *optional) if _key(name) in keys]
    if repeated := [name for name in wanted if keys.count(_key(name)) > 1]:
        raise InputError(f"{path} has more than one column named {repeated[0]}. Keep one.")
    if not 0 < len(rows) <= max_rows:
        raise InputError(f"{path} has {len(rows):,} rows. It must have 1 to {max_rows:,}.")
    for place, cells in rows.items():
        if len(cells) < len(header) or any(cells[len(header) :]):
            raise InputError(
                f"{path}, {place}: {len(cells)} cells under a header of {len(header)}. Is the file "
                "cut short, or does a cell hold the separator? Start a line of notes with #."
            )
    indices = {name: keys.index(_key(name)) for name in wanted}
    columns = {name: [cells[i] for cells in rows.values()] for name, i in indices.items()}
    return Table(
        path, list(rows), columns, {n: units[i] for n, i in indices.items() if units.get(i)}
    )


def write_table(path: Path, columns: Mapping[str, Iterable[Any]]) -> None:
    """Write CSV. NaN is an empty cell, and text that a spreadsheet would run stays text."""

    def cell(value: Any) -> Any:
        if isinstance(value, str):
            return "'" + value if value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
        return "" if value != value else value

    with atomic(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        rows = [columns, *zip(*columns.values(), strict=True)]
        csv.writer(file, lineterminator="\n").writerows(map(cell, row) for row in rows)


def _key(name: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", name.lower()))


def _read_typed(path: Path, format_: str) -> tuple[list[str], _Rows, dict[int, Any]]:
    import astropy.table

    if format_ == "fits":
        table = astropy.table.Table.read(path, format=format_, character_as_bytes=False)
    else:
        table = astropy.table.Table.read(path.read_text(encoding="utf-8-sig"), format=format_)
    columns = (map(str.strip, map(str, column.tolist())) for column in table.itercols())
    rows = {f"row {i}": list(cells) for i, cells in enumerate(zip(*columns, strict=True), 1)}
    return table.colnames, rows, dict(enumerate(column.unit for column in table.itercols()))


def _read_text(path: Path, wanted: Collection[str]) -> tuple[list[str], _Rows]:
    """The header is the line with most of the wanted names; a comment only wins outright."""
    lines = [line.strip(" ") for line in path.read_text(encoding="utf-8-sig").split("\n")]

    def likeness(index: int) -> tuple[int, bool]:
        words = f"_{_key(lines[index])}_"
        return sum(f"_{_key(name)}_" in words for name in wanted), lines[index][:1] != "#"

    start = max(range(min(len(lines), _HEADER_WITHIN)), key=likeness)
    if not likeness(start)[0]:
        return [], {}
    lines[start] = lines[start].lstrip("# ")
    sniffer = csv.Sniffer()
    sniffer.preferred = [",", ";", "\t", "|", " "]
    separator = sniffer.sniff(lines[start], "".join(sniffer.preferred)).delimiter
    lines = [line.expandtabs() for line in lines] if separator == " " else lines
    reader = csv.reader(
        ("\n" if re.match("#(?!N/A)", line) else line + "\n" for line in lines[start:]),
        delimiter=separator,
        skipinitialspace=True,
        strict=True,
    )
    header, rows = next(reader), {}
    while not header[-1].strip():
        header.pop()
    for row in reader:
        if any(cells := [cell.strip() for cell in row]):
            rows[f"line {start + reader.line_num}"] = cells
    return header, rows
