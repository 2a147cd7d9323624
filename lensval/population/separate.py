"""H0 from each lens alone under flat priors, and from their product (section 5.4 of the paper).

This is the shortcut that the hierarchical fit replaces: it is precise, and biased by its priors.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import CubicSpline

from lensval.numerics.quadrature import gauss_legendre
from lensval.population.catalogue import Catalogue
from lensval.population.families import Families, tabulate
from lensval.population.likelihood import Observed
from lensval.stats import CENTRAL_68

# The bounds of the flat priors (Equation 26).
LOG_SPS_MASS, LOG_ALPHA, LOG_HALO_MASS, SLOPE = (10, 13), (0.0, 0.2), (10, 12), (0.2, 1.8)

_SHOWN = 10  # lenses whose own posteriors are kept


def separate_posteriors(catalogue: Catalogue, h0_range: tuple[float, float]) -> dict[str, Any]:
    """The product's median and central 68 %, and densities on a grid of H0, for a flat prior."""
    h0 = np.linspace(*h0_range, 81)
    likelihoods = _likelihoods(tabulate(catalogue, SLOPE), Observed.of(catalogue), h0)
    likelihoods = np.maximum(np.asarray(likelihoods)[:, catalogue.has_delay], 1e-300)
    densities = likelihoods / np.trapezoid(likelihoods, h0, axis=0)

    fine = np.linspace(*h0_range, 8001)
    log_product = CubicSpline(h0, np.log(densities).sum(axis=1))(fine)
    cumulative = cumulative_trapezoid(np.exp(log_product - log_product.max()), initial=0)
    quantiles = np.interp(CENTRAL_68, cumulative / cumulative[-1], fine)
    return dict(zip(("lower", "median", "upper"), quantiles, strict=True)) | {
        "H0": h0,
        "log_product": np.log(densities).sum(axis=1),
        "first_lenses": densities[:, :_SHOWN].T.round(6),
    }


@jax.jit
def _likelihoods(families: Families, seen: Observed, h0: jax.Array) -> jax.Array:
    """Equation 25 for each H0 and lens, but for a factor that does not depend on H0."""
    fractions, lengths = (values[:, None] for values in gauss_legendre(96))

    def add_slope(total: jax.Array, node: Any) -> tuple[jax.Array, None]:
        slope = jnp.full_like(seen.ratio, SLOPE[0] + np.ptp(SLOPE) * node[0])
        log_whole = families.halo(slope).log_mass
        span = jnp.clip(log_whole, *LOG_HALO_MASS) - LOG_HALO_MASS[0]
        share = jnp.minimum(10 ** (LOG_HALO_MASS[0] + span * fractions - log_whole), 1 - 1e-9)
        models = families.models(slope, jnp.log(share / (1 - share)))
        least, most = (jnp.clip(models.log_stars - a, *LOG_SPS_MASS) for a in LOG_ALPHA[::-1])
        low, high = ((edge - seen.log_mass) / seen.log_mass_error for edge in (least, most))
        ratio = jnp.exp(-(((seen.ratio - models.ratio) / seen.ratio_error) ** 2) / 2)
        area = node[1] * span * lengths / (1 - share)
        weight = area * models.weight * ratio * (ndtr(high) - ndtr(low))

        def at(h0: jax.Array) -> jax.Array:
            residual, error = seen.delay_residual(models, h0)
            return jnp.sum(weight * jnp.exp(-(residual**2) / 2) / error, axis=0)

        return total + jax.lax.map(at, h0), None

    return jax.lax.scan(add_slope, jnp.zeros((h0.size, seen.ratio.size)), gauss_legendre(48))[0]
