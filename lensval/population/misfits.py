"""Naming the lenses that the model cannot explain, before a fit and after it."""

import jax
import numpy as np
from scipy.stats import chi2

from lensval.numerics.quadrature import Floats
from lensval.population import model
from lensval.population.catalogue import Catalogue
from lensval.population.likelihood import RULES, Likelihood, Residuals
from lensval.population.model import Population

IMPOSSIBLE = 6.0  # standard deviations: one good lens in 200 million is refused
FALSE_ALARM_RATE = 1e-3  # of `outliers`, for a whole catalogue

_TERMS = {
    "stellar_mass": "log_mstar_obs",
    "size": "re_kpc",
    "mass_function": "the stellar mass that the images need",
    "halo_mass": "the halo mass that the images need",
    "halo_slope": "the halo slope that the data need",
    "ratio": "rmur_obs",
    "delay": "dt_obs_days",
}


def impossible(catalogue: Catalogue, likelihood: Likelihood, h0: tuple[float, float]) -> list[str]:
    """A sentence for each value that no model of its lens comes near, for any H0 in this range."""
    families, seen = jax.tree.map(np.asarray, (likelihood.families, likelihood.observed))
    # The extremes lie where the lens is all stars or all halo.
    stars, haloes = families.stars, families.halo(np.linspace(*model.SLOPE_RANGE, 30)[:, None])
    ratios = np.vstack([part.inner_stretch / part.outer_stretch for part in (stars, haloes)])
    delays = np.vstack([stars.delay, haloes.delay]) * model.REFERENCE_H0
    delays = np.array([delays.min(axis=0) / h0[1], delays.max(axis=0) / h0[0]])
    delay_errors = delays * seen.relative_delay_error + seen.constant_delay_error
    mass_error = np.hypot(model.LOG_MASS_SCATTER, seen.log_mass_error)
    usual_size = -model.size_excess(seen.log_mass, 0.0)
    size_error = np.hypot(model.SIZE_SCATTER, model.SIZE_SLOPE * seen.log_mass_error)

    def reach(low: Floats | float, high: Floats | float, error: Floats) -> Floats:
        below, above = np.broadcast_to(IMPOSSIBLE * error, (2, len(catalogue)))
        return np.array([low - below, high + above])

    limits = [
        ("rmur_obs", reach(ratios.min(axis=0).clip(0), ratios.max(axis=0), seen.ratio_error)),
        ("dt_obs_days", reach(delays[0], delays[1], delay_errors)),
        ("log_mstar_obs", reach(model.LOG_MASS_MEAN, model.LOG_MASS_MEAN, mass_error)),
        ("log_mstar_obs", reach(-np.inf, stars.log_mass, seen.log_mass_error)),
        ("re_kpc", 10 ** reach(usual_size, usual_size, size_error)),
    ]
    sentences: dict[int, str] = {}
    for name, (low, high) in limits:
        values = getattr(catalogue, name)
        for i in np.flatnonzero((values < low) | (values > high)):
            limit = f"at least {low[i]:.4g}" if values[i] < low[i] else f"at most {high[i]:.4g}"
            sentence = f"lens {catalogue.lens_id[i]!r} has {name} = {values[i]:.4g}"
            sentences.setdefault(int(i), f"{sentence}, where the model allows {limit}")
    return list(sentences.values())


def best_models(likelihood: Likelihood, population: Population) -> tuple[dict[str, Floats], Floats]:
    """Each lens's most likely model in this population, and that model's `Residuals`."""
    careful = Likelihood(likelihood.families, likelihood.observed, RULES[-1])
    return jax.tree.map(np.array, _best_models(careful, population))


@jax.jit
def _best_models(likelihood: Likelihood, population: Population) -> tuple[dict, jax.Array]:
    slope, share = likelihood.peak(population).within_range()
    models = likelihood.families.models(slope, share)
    residuals = jax.numpy.array(likelihood.residuals(population, slope, models))
    best = {"log_mstar_true": models.log_stars, "log_mdm5": models.log_halo, "gamma_dm": slope}
    return best | {"chi_square": (residuals**2).sum(axis=0)}, residuals


def outliers(catalogue: Catalogue, residuals: Floats) -> list[str]:
    """A sentence for each lens whose chi-square is too large, the worst first.

    Two parameters are fitted to seven terms, or to six without a delay.
    """
    chi_square, freedom = (residuals**2).sum(axis=0), 4 + catalogue.has_delay
    likely = chi2.sf(chi_square, freedom) > FALSE_ALARM_RATE / len(catalogue)
    worst, terms = abs(residuals).argmax(axis=0), [_TERMS[term] for term in Residuals._fields]
    return [
        f"lens {catalogue.lens_id[i]!r} has chi-square {chi_square[i]:.0f} for {freedom[i]} "
        f"degrees of freedom; {terms[worst[i]]} is {residuals[worst[i], i]:+.1f} sigma off"
        for i in np.argsort(-chi_square)
        if not likely[i]
    ]
