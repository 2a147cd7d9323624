"""Mock samples of doubles (section 3 of the paper)."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr
from scipy.stats import truncnorm

from lensval.numerics.quadrature import Floats
from lensval.population import model
from lensval.population.catalogue import Catalogue
from lensval.population.contraction import contracted_halo_mass
from lensval.population.distances import scales
from lensval.population.model import Population
from lensval.population.profiles import (
    APERTURE,
    HALO_SLOPES,
    RoundLenses,
    fermat_difference,
    halo_mass,
    stellar_mass,
)
from lensval.population.recipe import PAPER_TRUTH, Survey


class Mock(NamedTuple):
    catalogue: Catalogue
    lenses: dict[str, Floats]  # the true values for each lens
    truth: Population  # for contracted or matched haloes, the relations fitted to `lenses`


def simulate(survey: Survey, seed: int, truth: Population = PAPER_TRUTH) -> Mock:
    """Draw and observe a sample. Only haloes from the model use the halo parameters of `truth`.

    The generator and the order of its draws are the paper's, so seed 0 gives the paper's sample.
    The draws do not depend on the settings, so two surveys of one seed and size are paired.
    """
    random, count = np.random.RandomState(seed), survey.lenses
    source_area = random.rand(count)
    mass_z, size_z, halo_z, slope_z, mass_noise, ratio_noise, delay_noise = random.randn(7, count)
    z_lens = random.uniform(*survey.z_lens, count)
    z_source = random.uniform(*survey.z_source, count)
    kpc, surface_density, density, days = scales(z_lens, z_source)

    log_sps = model.LOG_MASS_MEAN + model.LOG_MASS_SCATTER * mass_z
    log_size = model.SIZE_SCATTER * size_z - model.size_excess(log_sps, 0.0)
    stars, size = 10 ** (log_sps + truth.log_alpha_sps_paper), 10**log_size
    true = {"log_mstar_sps": log_sps, "log_mstar_true": np.log10(stars)}
    if survey.haloes == "model":
        rho = survey.halo_correlation
        slope_z = rho * halo_z + np.sqrt(1 - rho**2) * slope_z
        log_halo, slope = _draw_haloes(truth, log_sps, log_size, halo_z, slope_z)
    else:
        true["log_m200"] = 13.0 + 1.5 * (log_sps - model.PIVOT) + 0.2 * halo_z
        halo = contracted_halo_mass(10 ** true["log_m200"], stars, size, density)
        log_halo, slope = _nearest_gnfw(RoundLenses(halo))
        truth = _fit_relations(truth, log_sps, log_size, log_halo, slope)
    if survey.haloes != "contracted":
        halo = 10**log_halo * halo_mass(slope)
    lenses = RoundLenses(stars * stellar_mass(size) + halo, surface_density)

    innermost = lenses.radial_critical_radius()
    if (asymmetry := survey.max_asymmetry) < 1:
        innermost = lenses.solve(ratio=(1 + asymmetry) / (1 - asymmetry))
    source_limit = lenses.deflection(innermost) - innermost
    source = source_limit * np.sqrt(source_area)
    outer, inner = lenses.solve(-source), lenses.solve(source)
    ratio = lenses.stretch(inner) / lenses.stretch(outer)
    fermat = fermat_difference(outer, inner, source, lenses.potential(np.array([outer, inner])))
    delay = days * fermat * model.REFERENCE_H0 / truth.H0
    true |= {
        "log_mdm5": log_halo,
        "gamma_dm": slope,
        "beta_arcsec": source / kpc,
        "dt_true_days": delay,
        "rmur_true": ratio,
        "theta_e_arcsec": lenses.solve() / kpc,
        "beta_max_arcsec": source_limit / kpc,
    }

    relative = np.full(count, survey.dt_frac_err if survey.delay_errors == "relative" else np.nan)
    constant = np.full(count, survey.dt_err_days if survey.delay_errors == "constant" else np.nan)
    catalogue = Catalogue(
        lens_id=[str(index) for index in range(count)],
        z_lens=z_lens,
        z_source=z_source,
        theta1_arcsec=outer / kpc,
        theta2_arcsec=-inner / kpc,
        rmur_obs=ratio + survey.rmur_err * ratio_noise,
        rmur_err=np.full(count, survey.rmur_err),
        dt_obs_days=delay + np.fmax(relative * delay, constant) * delay_noise,
        dt_frac_err=relative,
        dt_err_days=constant,
        log_mstar_obs=log_sps + survey.log_mstar_err * mass_noise,
        log_mstar_err=np.full(count, survey.log_mstar_err),
        re_kpc=size,
    )
    return Mock(catalogue, true, truth)


def _draw_haloes(
    truth: Population, log_sps: Floats, log_size: Floats, halo_z: Floats, slope_z: Floats
) -> tuple[Floats, Floats]:
    """log M_DM5 and gamma, from standard normal deviates."""
    mean_halo, mean_slope = truth.halo_means(log_sps, log_size)
    low, high = ((edge - mean_slope) / truth.sigma_gamma for edge in model.SLOPE_RANGE)
    slope = truncnorm.ppf(ndtr(slope_z), low, high, mean_slope, truth.sigma_gamma)
    return mean_halo + truth.sigma_DM * halo_z, slope


def _nearest_gnfw(haloes: RoundLenses) -> tuple[Floats, Floats]:
    """log M_DM5, and the gamma whose gNFW of that mass best fits Sigma from 1 to 30 kpc."""
    radii = np.geomspace(1, 30, 101)[:, None]
    mass = APERTURE * haloes.deflection(np.array(APERTURE))
    inverse_density = mass / haloes.convergence(radii)
    slopes = np.linspace(*HALO_SLOPES, 401)
    gnfw = RoundLenses(halo_mass(slopes)).convergence(radii).T
    # The sum of (gnfw / density - 1)^2 but for a constant, then a parabola through its minimum.
    misfit = gnfw**2 @ inverse_density**2 - 2 * gnfw @ inverse_density
    best = misfit.argmin(axis=0).clip(1, slopes.size - 2)
    below, at, above = np.take_along_axis(misfit, best + np.array([[-1], [0], [1]]), axis=0)
    shift = (below - above) / (2 * (below - 2 * at + above))
    return np.log10(mass), slopes[best] + shift.clip(-1, 1) * (slopes[1] - slopes[0])


def _fit_relations(
    truth: Population, log_sps: Floats, log_size: Floats, log_halo: Floats, slope: Floats
) -> Population:
    """Least squares of log M_DM5 and gamma on (1, m, d), and the scatter about each."""
    terms = [np.ones_like(log_sps), log_sps - model.PIVOT, model.size_excess(log_sps, log_size)]
    design, values = np.transpose(terms), np.transpose([log_halo, slope])
    relations = np.linalg.lstsq(design, values)[0]
    scatters = np.std(values - design @ relations, axis=0)
    halo, gamma = np.vstack([relations, scatters]).T
    return Population._make([truth.H0, *halo, *gamma, truth.log_alpha_sps_paper])
