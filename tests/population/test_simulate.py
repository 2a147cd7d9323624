import numpy as np
import pytest
from astropy import constants, units
from astropy.cosmology import FlatLambdaCDM
from scipy import stats

from lensval import Lens, mass
from lensval.io import InputError
from lensval.io.config import parse
from lensval.population.recipe import PAPER_TRUTH, Recipe, Survey
from lensval.population.simulate import simulate


def test_seed_zero_is_the_authors_sample(paper_mock, outside_data):
    ours = vars(paper_mock.catalogue) | paper_mock.lenses
    for file in ("catalogue.csv", "truth.csv"):
        theirs = np.genfromtxt(outside_data / "population" / file, delimiter=",", names=True)
        for name in theirs.dtype.names[1:]:
            tolerance = {"atol": 2e-3} if name.startswith("log") else {"rtol": 2e-3}
            np.testing.assert_allclose(ours[name], theirs[name], **tolerance, err_msg=name)


def test_seed_zero_has_the_papers_printed_truth_and_delays(paper_mock):
    np.testing.assert_allclose(paper_mock.truth, PAPER_TRUTH, atol=0.015)
    delays = np.percentile(paper_mock.lenses["dt_true_days"], [0, 50, 100])
    assert list(delays.round()) == [2, 55, 469]


def test_lenses_at_their_own_redshifts_obey_the_two_dimensional_lens_equation():
    """The distances are astropy's, and the profiles are evaluated without any table."""
    survey = Survey(haloes="model", max_asymmetry=1, z_lens=(0.1, 1), z_source=(1.2, 4))
    seen, true, _ = simulate(survey, 5, PAPER_TRUTH._replace(H0=60))
    distance = FlatLambdaCDM(70, 0.3).angular_diameter_distance
    for i in range(4):
        near, far = distance(seen.z_lens[i]), distance(seen.z_source[i])
        reduced = near * far / (far - near * (1 + seen.z_lens[i]) / (1 + seen.z_source[i]))
        area, kpc = units.arcsec.to("rad") ** 2, near.to_value("kpc") * units.arcsec.to("rad")
        critical = (constants.c**2 / (4 * constants.G) * reduced * area).to_value("Msun")

        def strength(profile, log_mass, radius, critical=critical):
            return 10**log_mass / critical / (radius * profile.deflection(radius, 0.0)[0])

        stars = {"R_sersic": seen.re_kpc[i] / kpc, "n_sersic": 4}
        halo = {"r_s": 100 / kpc, "gamma_in": true["gamma_dm"][i]}
        k_eff = strength(
            mass.Sersic(1, **stars), true["log_mstar_true"][i], 1e3 * stars["R_sersic"]
        )
        kappa_s = strength(mass.GNFW(1, **halo), true["log_mdm5"][i], 5 / kpc)
        lens = Lens([mass.Sersic(k_eff, **stars), mass.GNFW(kappa_s, **halo)])

        x, y = np.array([seen.theta1_arcsec[i], seen.theta2_arcsec[i]]), np.zeros(2)
        source = true["beta_arcsec"][i]
        np.testing.assert_allclose(lens.ray_shoot(x, y)[0], source, atol=1e-5)
        stretch = 1 - lens.hessian(x, y)[0]
        assert stretch[1] / stretch[0] == pytest.approx(true["rmur_true"][i], abs=1e-4)
        days = ((1 + seen.z_lens[i]) * reduced / constants.c * area).to_value("day") * 70 / 60
        delay = days * np.diff(lens.fermat_potential(x, y, source, 0.0))[0]
        assert delay == pytest.approx(true["dt_true_days"][i], rel=1e-4)


def test_the_asymmetry_cut_and_constant_delay_errors():
    seen, true, _ = simulate(Survey(max_asymmetry=0.2, delay_errors="constant"), 1)
    outer, inner = seen.theta1_arcsec, seen.theta2_arcsec
    assert 0.19 < np.max((outer + inner) / (outer - inner)) <= 0.2
    noise = (seen.dt_obs_days - true["dt_true_days"]) / 5
    assert stats.kstest(noise, "norm").pvalue > 1e-3  # the false-alarm rate


def test_matched_haloes_are_paired_with_the_contracted_ones(paper_mock):
    matched = simulate(Survey(haloes="matched"), 0)
    change = matched.lenses["dt_true_days"] / paper_mock.lenses["dt_true_days"] - 1
    assert matched.truth == paper_mock.truth
    assert 1e-3 < abs(change).max() < 0.1


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"survey": {"lenses": 10**6}}, "survey.lenses: .* 20000"),
        ({"survey": {"z_lens": [0.2, 2]}}, "behind every lens"),
        ({"survey": {"halo_correlation": 0.5}}, 'only to haloes = "model"'),
        ({"truth": {"sigma_DM": 0.1}}, "truth.sigma_DM applies only"),
        ({"truth": {"h0": 70}}, "did you mean 'H0'"),
        ({"prior": {"H0": [80, 60]}}, "low below high"),
        ({"prior": {"H0": [72, 80]}}, "the true H0, 70, lies outside"),
        ({"prior": {"sigma_DM": [0, 0.1]}}, "between 0.02 and 0.5"),
    ],
)
def test_bad_settings_are_named(table, message):
    with pytest.raises(InputError, match=message):
        parse(Recipe, table, "settings.toml")
