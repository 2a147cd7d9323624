import csv

import numpy as np
import pytest
from astropy.table import MaskedColumn, Table

from lensval.io import InputError
from lensval.io.tables import read_table, write_table

CLEAN = "name,z_lens,mass,delay\nA 1,0.4,-11.5,\nB,0.25,1200,3e1\n"
EXPECTED = {"z_lens": [0.4, 0.25], "mass": [-11.5, 1200], "delay": [np.nan, 30]}


def read(path):
    table = read_table(path, ["z_lens", "mass"], ["name", "delay"], max_rows=5)
    return table.columns["name"], table.numbers(list(EXPECTED))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("z_lens", "zlens").replace("delay", "delays"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("-", "\N{MINUS SIGN}").replace("\n", ",,\n"),
        "Lenses and their mass, 2025\n\n# z_lens, mass and delay\n" + CLEAN + ",,,\n\n# end\n",
        'Delay,Z Lens,notes,MASS,Name\nNaN,"0,4","one,\ntwo","-11,5",A 1\n30,"0,25",,1200,B',
        '# name  z_lens  mass  delay\n"A 1"   0.4  -11.5  nan\n  B  0.25  1200  30  \n',
    ],
)
def test_text_as_people_save_it(tmp_path, text):
    (path := tmp_path / "table.csv").write_bytes(text.encode())
    np.testing.assert_equal(read(path), (["A 1", "B"], EXPECTED))


@pytest.mark.parametrize("name", ["table.ecsv", "table.fits", "table.fits.gz"])
def test_astropy_formats(tmp_path, name):
    columns = EXPECTED | {"name": ["A 1", "B"], "delay": MaskedColumn([0, 30], mask=[1, 0])}
    Table(columns).write(tmp_path / name)
    np.testing.assert_equal(read(tmp_path / name), (["A 1", "B"], EXPECTED))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("1200", '"1,200"').encode(), "line 3: mass is '1,200'"),
        (CLEAN.replace("0.4", "0,4").replace("5,\n", "5,1\n").encode(), "line 2: 5 cells"),
        (CLEAN.replace("0.25", "0.25 deg").encode(), "line 3: z_lens is '0.25 deg'"),
        (CLEAN[:-10].encode(), "line 3: 2 cells under a header of 4"),
        (CLEAN.replace("z_lens", "z_len").encode(), "Should 'z_len' be 'z_lens'"),
        (CLEAN.replace("delay", "Mass").encode(), "more than one column named mass"),
        (CLEAN.replace("B", '"B').encode(), "unexpected end of data"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.encode() + b"C,1,1,1\n" * 4, "has 6 rows"),
        (b"z_lens,mass\n", "has 0 rows"),
        (b"", "lacks these columns: z_lens, mass"),
    ],
)
def test_faults_are_named(tmp_path, content, message):
    (path := tmp_path / "table.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(path)


def test_missing_and_truncated_files(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read(tmp_path / "absent.csv")
    Table({name: np.arange(3.0) for name in EXPECTED}).write(path := tmp_path / "cut.fits")
    path.write_bytes(path.read_bytes()[: 2 * 2880 + 20])
    with pytest.warns(match="truncated"), pytest.raises(InputError, match=r"cut\.fits"):
        read(path)


def test_written_numbers_are_exact_and_text_stays_text(tmp_path):
    columns = {"name": ["=1+1", 'a,"b"'], "value": np.array([-1 / 3, np.nan])}
    write_table(path := tmp_path / "out.csv", columns)
    rows = list(csv.reader(path.read_text().splitlines()))
    assert rows == [["name", "value"], ["'=1+1", repr(-1 / 3)], ['a,"b"', ""]]


@pytest.mark.parametrize("name", ["t.ecsv", "t.fits"])
def test_stated_units_are_converted_or_refused(tmp_path, name):
    Table({"x": [250.0], "v": [3.0]}, units={"x": "mas", "v": "kg"}).write(tmp_path / name)
    table = read_table(tmp_path / name, ["x", "v"], max_rows=5)
    assert table.numbers(["x"], x="arcsec")["x"] == pytest.approx([0.25])
    with pytest.raises(InputError, match="v is in kg; give it in km/s"):
        table.numbers(["v"], v="km/s")


def test_a_title_with_a_columns_name_and_a_missing_first_cell_lose_nothing(tmp_path):
    (tmp_path / "t.csv").write_text("Draws for each mock\nH0 mock\n70\t1\n#N/A\t2\n")
    found = read_table(tmp_path / "t.csv", ["mock"], ["H0"], max_rows=5).numbers(["mock", "H0"])
    np.testing.assert_array_equal([found["mock"], found["H0"]], [[1, 2], [70, np.nan]])
