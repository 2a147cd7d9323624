from dataclasses import asdict

import numpy as np
import pytest
from astropy import units
from astropy.table import Table

from lensval.io import InputError
from lensval.population.catalogue import read_catalogue


def test_lenses_may_differ_in_their_kind_of_delay(altered, tmp_path):
    for catalogue in (altered(dt_frac_err=np.nan, dt_err_days=2), altered(dt_obs_days=np.nan)):
        catalogue.write(path := tmp_path / "lenses.csv")
        np.testing.assert_equal(asdict(read_catalogue(path)), asdict(catalogue))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"theta1_arcsec": -0.5, "theta2_arcsec": 1.2}, "image positions are swapped"),
        ({"theta1_arcsec": 0.5, "theta2_arcsec": -1.2}, "image positions are swapped"),
        ({"theta1_arcsec": -1.2, "theta2_arcsec": 0.5}, "signs of the image positions"),
        ({"theta1_arcsec": 1.2, "theta2_arcsec": 0.5}, "same sign"),
        ({"theta1_arcsec": 1.0, "theta2_arcsec": -1.0}, "ring"),
        ({"theta2_arcsec": 0}, "from the centre"),
        ({"z_source": 0.3}, "z_source must exceed z_lens"),
        ({"rmur_err": -0.05}, "rmur_err must be between"),
        ({"log_mstar_obs": 2e11}, "log_mstar_obs must be between 8 and 14"),
        ({"re_kpc": np.nan}, "re_kpc is empty"),
        ({"dt_frac_err": 10}, "write 10 % as 0.1"),
        ({"dt_frac_err": 0}, "above zero"),
        ({"dt_frac_err": np.nan}, "needs one of"),
        ({"dt_err_days": 5}, "needs one of"),
        ({"dt_obs_days": np.inf}, "finite"),
    ],
)
def test_a_bad_row_is_named(altered, tmp_path, values, message):
    altered(**values).write(path := tmp_path / "lenses.csv")
    with pytest.raises(InputError, match=rf"lenses.csv, line 9 \(lens '7'\): .*{message}"):
        read_catalogue(path)


def test_a_lens_listed_twice_is_refused(altered, tmp_path):
    altered(lens_id="3").write(path := tmp_path / "lenses.csv")
    with pytest.raises(InputError, match=r"line 5 .*line 9 .*repeated"):
        read_catalogue(path)


def test_a_misnamed_delay_column_does_not_become_a_sample_without_delays(paper_mock, tmp_path):
    paper_mock.catalogue.write(path := tmp_path / "lenses.csv")
    path.write_text(path.read_text().replace("dt_obs_days", "delay"))
    with pytest.raises(InputError, match="dt_obs_days"):
        read_catalogue(path)


def test_a_tables_own_units_are_converted_or_refused(paper_mock, tmp_path):
    paper_mock.catalogue.write(tmp_path / "plain.csv")
    table = Table.read(tmp_path / "plain.csv")
    table["dt_obs_days"] = table["dt_obs_days"] * 24 * units.hour
    table["dt_frac_err"] = table["dt_frac_err"] * 100 * units.percent
    table.write(tmp_path / "hours.ecsv")
    found = read_catalogue(tmp_path / "hours.ecsv")
    np.testing.assert_allclose(found.dt_obs_days, paper_mock.catalogue.dt_obs_days)
    np.testing.assert_allclose(found.dt_frac_err, paper_mock.catalogue.dt_frac_err)
    table["re_kpc"].unit = units.arcsec
    table.write(tmp_path / "angles.ecsv")
    with pytest.raises(InputError, match="re_kpc is in arcsec"):
        read_catalogue(tmp_path / "angles.ecsv")
