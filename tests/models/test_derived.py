"""Masses and kinematics of the paper's lens, against integrals, lenstronomy and the paper."""

import json

import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from lenstronomy.Cosmo.lens_cosmo import LensCosmo
from scipy.integrate import quad

from lensval import mass
from lensval.checks import oracle
from lensval.cosmology import FlatLCDM
from lensval.io import InputError
from lensval.models import kinematics, parameters
from lensval.models.derived import halo_masses
from lensval.models.halo_relations import behroozi_2013, moster_2013
from lensval.models.imf import imf_bands
from lensval.models.mock_spectra import blank_spectra
from lensval.models.runs import run_simulate
from lensval.models.scenario import MockKinematics, read_scenario
from lensval.reporting import write_report

PAPER = read_scenario("wfi2033-medians")
TRUTH, Z = PAPER.truth, (PAPER.model.z_lens, PAPER.model.z_source)
COSMOS = LensCosmo(*Z, FlatLambdaCDM(TRUTH["H0"], TRUTH["Omega_m"]))


def masses(**changes):
    found = halo_masses(PAPER.model, {name: np.array([v]) for name, v in (TRUTH | changes).items()})
    return {name: value[0] for name, value in found.items()}


@pytest.mark.parametrize(("gamma_in", "r_s"), [(0.6, 20.0), (1.0, 5.0), (1.32, 9.21), (2.0, 2.0)])
def test_a_halo_holds_its_mass_and_its_overdensity_by_direct_integration(gamma_in, r_s):
    found, kpc = masses(gamma_in=gamma_in, r_s=r_s), 1e3 * COSMOS.arcsec2phys_lens(1.0)
    inside = quad(
        lambda x: x ** (2 - gamma_in) * (1 + x) ** (gamma_in - 3),
        0,
        found["concentration"],
        epsrel=1e-11,
    )[0]
    integral = 4 * np.pi * TRUTH["kappa_s"] * COSMOS.sigma_crit_angle * r_s**2 * inside
    critical = COSMOS.background.cosmo.critical_density(Z[0]).to_value("Msun / kpc3")
    assert found["M200"] == pytest.approx(
        200 * critical * 4 / 3 * np.pi * (found["concentration"] * r_s * kpc) ** 3, rel=1e-6
    )
    # lenstronomy's constants differ from astropy's in the fourth digit, so use its units too.
    assert found["M200"] == pytest.approx(integral, rel=1e-3)
    surface = float(FlatLCDM(TRUTH["H0"], TRUTH["Omega_m"]).critical_surface_density(*Z))
    assert found["M200"] == pytest.approx(integral * surface / COSMOS.sigma_crit_angle, rel=1e-6)
    assert found["M200"] < found["Mvir"] < 1.3 * found["M200"]


def test_an_nfw_halo_has_the_mass_that_lenstronomy_gives_it():
    alpha = 4 * 0.1 * TRUTH["r_s"] * (1 - np.log(2))
    _, _, concentration, _, m200 = COSMOS.nfw_angle2physical(TRUTH["r_s"], alpha)
    found = masses(gamma_in=1.0, kappa_s=0.1)
    assert (found["M200"], found["concentration"]) == pytest.approx(
        (m200, float(concentration)), rel=2e-3
    )


def test_the_papers_medians_give_its_masses_and_dispersion(tmp_path):
    (tmp_path / "s.toml").write_text(
        'extends = "wfi2033-medians"\ninstrument = { supersampling = 1 }'
    )
    run_simulate(str(tmp_path / "s.toml"), 0, tmp_path / "mock", False)
    derived = json.loads((tmp_path / "mock" / "summary.json").read_text())["derived"]
    assert derived["stellar_mass"] == pytest.approx(2.03e11, rel=0.01)
    assert derived["M200"] == pytest.approx(7.52e12, rel=0.1)
    assert derived["vrms"] == pytest.approx(207, abs=9)  # three of the paper's sigma
    assert "Beside Li et al." in write_report(tmp_path / "mock").read_text()

    # The mean convergence within the Einstein radius is 1, by quadrature of each density.
    stars, halo = parameters.build_galaxy(PAPER.model, TRUTH, mass.Accuracy()).values()
    turns = np.exp(2j * np.pi * np.arange(32) / 32)
    circle = (
        complex(*parameters.light_center(PAPER.model, TRUTH)) + derived["einstein_radius"] * turns
    )

    def enclosed(kind, profile):
        keywords = {k: np.asarray(v)[()] for k, v in vars(profile).items() if k != "accuracy"}
        alpha_x, alpha_y = oracle.fields(kind, keywords, circle.real, circle.imag).deflection
        return np.mean(alpha_x * turns.real + alpha_y * turns.imag) / derived["einstein_radius"]

    lit, dark = enclosed("stellarmge", stars), enclosed("gnfw", halo)
    assert lit + dark + TRUTH["kappa_ext"] == pytest.approx(1, abs=2e-4)
    assert derived["dark_matter_fraction"] == pytest.approx(dark / (lit + dark), abs=2e-4)


@pytest.fixture(scope="module")
def response():
    return kinematics.tabulate(PAPER.model, TRUTH, blank_spectra(PAPER.kinematics), 0.5)


def test_a_sheet_pulls_on_no_star_and_a_mass_sheet_transform_scales_the_dispersion(response):
    def vrms(**changes):
        return float(kinematics.predict_vrms(PAPER.model, TRUTH | changes, response)[0])

    assert vrms(kappa_ext=0.0, H0=90.0) == pytest.approx(vrms(), rel=1e-12)
    scaled = {name: 0.8 * TRUTH[name] for name in ("upsilon", "kappa_s")}
    assert vrms(**scaled) == pytest.approx(np.sqrt(0.8) * vrms(), rel=1e-12)


def test_all_the_light_in_an_isothermal_sphere_has_its_dispersion():
    """sigma^2 = 2/3 s^2 for any round tracer, with theta_E = 4 pi s^2 D_ls / (c^2 D_s)."""
    settings = PAPER.model.revised(mass="epl")
    values = (
        TRUTH
        | {n: 0.0 for n in TRUTH if "e1" in n or "e2" in n}
        | {"theta_E": 1.0, "gamma": 2.0, "anisotropy": 0.0}
    )
    table = kinematics.tabulate(
        settings, values, blank_spectra(MockKinematics(aperture=5, seeing=1)), 0.5
    )
    expected = np.sqrt(2 / 3) * COSMOS.sis_theta_E2sigma_v(1.0)
    assert kinematics.predict_vrms(settings, values, table)[0] == pytest.approx(expected, rel=2e-3)


def test_an_inclination_too_low_for_the_stars_is_bad_input():
    spectra = blank_spectra(MockKinematics(aperture=1, seeing=1, inclination=20))
    with pytest.raises(InputError, match=r"kinematics.inclination.*between 4\d and 90"):
        kinematics.tabulate(PAPER.model, TRUTH, spectra, 0.5)


def test_the_imf_bands_are_the_flux_times_the_papers_ratios():
    found = imf_bands(PAPER, PAPER.instrument.zero_point, TRUTH)
    assert found["flux"] == pytest.approx(70_600, rel=0.002)
    assert found["bands"]["Salpeter"][1] == pytest.approx(70_600 * 5.07e6, rel=0.002)
    elsewhere = PAPER.model_copy(update={"model": PAPER.model.revised(z_lens=0.3)})
    with pytest.raises(InputError, match="holds only at z_lens"):
        imf_bands(elsewhere, 28.0, TRUTH)


def test_the_halo_relations_pass_through_their_published_pivots():
    assert moster_2013(np.array([10**11.59]), 0.0)[0] == pytest.approx(0.0351 * 10**11.59)
    assert behroozi_2013(np.array([10**11.514]), 0.0)[0] == pytest.approx(10 ** (11.514 - 1.777))
    assert behroozi_2013(np.array([1e13]), 0.66) == pytest.approx(
        moster_2013(np.array([1e13]), 0.66), rel=0.3
    )
