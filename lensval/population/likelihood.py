"""The likelihood of a catalogue: Equation 24 of the paper."""

from functools import partial
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import erf

from lensval.population import model
from lensval.population.catalogue import Catalogue
from lensval.population.families import Families, Models, tabulate
from lensval.population.model import SLOPE_RANGE, Population
from lensval.population.quadrature import Peak, Rule, find_peak, nodes

# From fast to fine. A fit uses the first that the next confirms.
RULES = (Rule(3, 3, 2), Rule(6, 4, 3), Rule(11, 6, 4), Rule(21, 11, 6), Rule(41, 21, 10))


class Residuals(NamedTuple):
    """How far a model is from the data and the population, in standard deviations."""

    stellar_mass: jax.Array
    size: jax.Array
    mass_function: jax.Array
    halo_mass: jax.Array
    halo_slope: jax.Array
    ratio: jax.Array
    delay: jax.Array


class Observed(NamedTuple):
    log_mass: jax.Array
    log_mass_error: jax.Array
    log_size: jax.Array
    ratio: jax.Array
    ratio_error: jax.Array
    has_delay: jax.Array
    delay: jax.Array
    relative_delay_error: jax.Array
    constant_delay_error: jax.Array

    @classmethod
    def of(cls, lenses: Catalogue) -> Observed:
        def timed(values: np.ndarray, otherwise: float) -> np.ndarray:
            return np.where(lenses.has_delay, np.nan_to_num(values), otherwise)

        columns = (
            *(lenses.log_mstar_obs, lenses.log_mstar_err, np.log10(lenses.re_kpc)),
            *(lenses.rmur_obs, lenses.rmur_err, lenses.has_delay.astype(float)),
            *(timed(lenses.dt_obs_days, 0), timed(lenses.dt_frac_err, 0)),
            timed(lenses.dt_err_days, 1 / np.sqrt(2 * np.pi)),  # which makes its Gaussian 1
        )
        return cls(*map(jnp.asarray, columns))

    def delay_residual(self, models: Models, H0: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The residual and the error. A relative error is a fraction of the model's delay."""
        delay = models.delay * (model.REFERENCE_H0 / H0)
        error = self.relative_delay_error * delay + self.constant_delay_error
        return self.has_delay * (self.delay - delay) / error, error


class Likelihood(eqx.Module):
    """ln P(data | population), as a density in arcsec, days and dex."""

    families: Families
    observed: Observed
    rule: Rule = eqx.field(static=True)

    @classmethod
    def of(cls, catalogue: Catalogue, rule: Rule = RULES[1]) -> Likelihood:
        return cls(tabulate(catalogue), Observed.of(catalogue), rule)

    def __call__(self, population: Population) -> jax.Array:
        return self.per_lens(population).sum()

    def per_lens(self, population: Population) -> jax.Array:
        # The integral does not depend on where its nodes lie, so its gradient need not either.
        fixed = jax.lax.stop_gradient(population)
        peak = self.peak(fixed)
        # The data tell steep haloes apart better than shallow ones. So the more they narrow the
        # population's Gaussian, the longer is the tail to low gamma, if the range has room for one.
        room = jnp.clip((peak.slope - SLOPE_RANGE[0]) / (3 * peak.slope_width) - 1 / 3, 0, 1)
        skew = 0.75 * room * jnp.maximum(1 - (peak.slope_width / fixed.sigma_gamma) ** 2, 0)
        slope, share, area = nodes(partial(self._misfit, fixed), peak, skew, self.rule)
        models = self.families.models(slope, share)
        residuals = self.residuals(population, slope, models)
        inside, tail = _truncation(*self._slope_limits(population, slope, residuals))
        exponent = tail - sum(residual**2 for residual in residuals) / 2
        top = jax.lax.stop_gradient(jnp.max(exponent, axis=(0, 1)))
        _, delay_error = self.observed.delay_residual(models, population.H0)
        integrand = models.weight * jnp.exp(exponent - top) / (delay_error * inside)
        widths = (
            (np.sqrt(2 * np.pi) ** 7 * model.LOG_MASS_SCATTER * model.SIZE_SCATTER)
            * (self.observed.log_mass_error * self.observed.ratio_error)
            * (population.sigma_DM * population.sigma_gamma)
        )
        return top + jnp.log(jnp.sum(area * integrand, axis=(0, 1)) / widths)

    def residuals(self, population: Population, slope: jax.Array, models: Models) -> Residuals:
        seen, log_sps = self.observed, models.log_stars - population.log_alpha_sps_paper
        mean_halo, mean_slope = population.halo_means(log_sps, seen.log_size)
        return Residuals(
            stellar_mass=(seen.log_mass - log_sps) / seen.log_mass_error,
            size=model.size_excess(log_sps, seen.log_size) / model.SIZE_SCATTER,
            mass_function=(log_sps - model.LOG_MASS_MEAN) / model.LOG_MASS_SCATTER,
            halo_mass=(models.log_halo - mean_halo) / population.sigma_DM,
            halo_slope=(slope - mean_slope) / population.sigma_gamma,
            ratio=(seen.ratio - models.ratio) / seen.ratio_error,
            delay=seen.delay_residual(models, population.H0)[0],
        )

    def peak(self, population: Population) -> Peak:
        """Each lens's best model, sought from the average halo for its observed stars."""
        log_sps = self.observed.log_mass
        log_halo, slope = population.halo_means(log_sps, self.observed.log_size)
        slope = jnp.clip(slope, *SLOPE_RANGE)
        halo = log_halo - self.families.halo(slope).log_mass
        stars = log_sps + population.log_alpha_sps_paper - self.families.stars.log_mass
        share = jnp.clip(np.log(10) * (halo - stars), -3, 3)
        return find_peak(partial(self._misfit, population), slope, share, self.rule.steps)

    def _misfit(self, population: Population, slope: jax.Array, share: jax.Array) -> Residuals:
        """The residuals, with derivatives that allow for the truncation of gamma.

        Once the mean of gamma has left the range, the truncated Gaussian hardly moves with it.
        """
        residuals = self.residuals(population, slope, self.families.models(slope, share))
        low, high = self._slope_limits(population, slope, residuals)
        frozen = jnp.clip(0.5 - jnp.minimum(-low, high) / 4, 0, 1)
        held = jax.lax.stop_gradient(frozen) * (low - jax.lax.stop_gradient(low))
        return residuals._replace(halo_slope=residuals.halo_slope - held)

    @staticmethod
    def _slope_limits(
        population: Population, slope: jax.Array, residuals: Residuals
    ) -> list[jax.Array]:
        """The ends of gamma's range, in standard deviations from its mean."""
        return [
            residuals.halo_slope + (edge - slope) / population.sigma_gamma for edge in SLOPE_RANGE
        ]


def _truncation(low: jax.Array, high: jax.Array) -> tuple[jax.Array, jax.Array]:
    """(p, t) such that a unit Gaussian's mass between these limits is p exp(-t).

    Beyond six sigma, where erf runs out of digits, the tail goes as exp(-a^2 / 2) / (a + 1 / a).
    """
    outside = jnp.maximum(low, -high)
    near, far = jnp.minimum(outside, 6), jnp.maximum(outside, 6)
    mass = (erf((near + high - low) / np.sqrt(2)) - erf(near / np.sqrt(2))) / 2
    return mass * (6 + 1 / 6) * far / (far**2 + 1), (far**2 - 6**2) / 2
