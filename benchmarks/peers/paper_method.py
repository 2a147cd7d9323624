"""The composite gradient as Li et al. 2026 compute it: 25 Gaussians by Faddeeva, on every ray.

It has only the image's term. The source is read bilinearly, and sub-pixels are averaged.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.ndimage import map_coordinates
from jax.scipy.signal import fftconvolve
from jax.scipy.special import wofz

from lensval import mass
from lensval.bench import likelihoods
from lensval.models import parameters
from lensval.models.pixels.source import positive_field

SOURCE_PIXELS = 74


def gaussian_deflection(x, y, total, sigma, e1, e2, center_x, center_y):
    """alpha_x + i alpha_y of an elliptical Gaussian (Shajib 2019), which is singular if round."""
    ellipticity, turn = jnp.hypot(e1, e2), jnp.exp(0.5j * jnp.arctan2(e2, e1))
    q, z = (1 - ellipticity) / (1 + ellipticity), (x - center_x + 1j * (y - center_y)) / turn
    # Evaluated in the upper half plane, where the Faddeeva function is bounded.
    u, v, scale = z.real, jnp.abs(z.imag), jnp.sqrt(q / (2 * (1 - q**2))) / sigma
    inside = jnp.exp(-(q * u**2 + v**2 / q) / (2 * sigma**2))
    field = wofz(scale * (u + 1j * v)) - inside * wofz(scale * (q * u + 1j * v / q))
    return total * scale / np.sqrt(np.pi) * (field.imag + 1j * jnp.sign(z.imag) * field.real) * turn


def deflection(settings, values, x, y):
    stars, halo, *rest = parameters.build_parts(settings, values, mass.Accuracy()).values()
    widths = values["r_s"] * mass.PAPER_EXPANSION.widths
    columns = [
        jnp.append(stars.masses, halo.gaussian_masses(widths)),
        jnp.append(stars.sigma, widths),
    ]
    columns += [
        jnp.append(getattr(stars, n), jnp.full(len(widths), values[n])) for n in parameters.SHAPE
    ]
    total = jax.vmap(lambda *row: gaussian_deflection(x, y, *row))(*columns).sum(axis=0)
    return total + sum(jax.lax.complex(*part.deflection(x, y)) for part in rest)


def build(batch=None):
    """A call that takes the gradient or a batch of them, and its deflections' worst error."""
    config, observation, _, truth, _ = likelihoods.mock("composite", 150)
    settings, (x, y) = config.model, observation.grid.coordinates(2)
    arcs = (np.hypot(x, y) > likelihoods.ANNULUS[0]) & (np.hypot(x, y) < likelihoods.ANNULUS[1])
    free = {name: truth[name] for name in parameters.mass_names(settings)}
    free |= {"source_log_n": 0.0, "source_log_rho": 2.0, "source_log_power": 6.0}

    @jax.value_and_grad
    def chi_square(point):
        values, white = truth | point[0], point[1]
        beta = x + 1j * y - deflection(settings, values, x, y)
        axes = jnp.stack([beta.imag, beta.real])
        low, high = axes[:, arcs].min(axis=1), axes[:, arcs].max(axis=1)
        places = (axes - (low + high)[:, None, None] / 2) / (0.8 * jnp.max(high - low)) + 0.5
        sky = arcs * map_coordinates(
            positive_field(values, white, "softplus"), list(places * (SOURCE_PIXELS - 1)), 1
        )
        image = fftconvolve(sky.reshape(150, 2, 150, 2).mean(axis=(1, 3)), observation.psf, "same")
        return jnp.sum(((image - observation.image) / observation.sigma) ** 2)

    point = jax.tree.map(
        jnp.asarray, (free, np.random.default_rng(0).normal(size=(SOURCE_PIXELS,) * 2))
    )
    call = jax.jit(jax.vmap(chi_square) if batch else chi_square)
    if batch:
        point = jax.tree.map(lambda leaf: jnp.stack([leaf] * batch), point)
    some = x[arcs][::97], y[arcs][::97]
    exact = jax.lax.complex(
        *parameters.build_lens(settings, truth, mass.Accuracy()).deflection(*some)
    )
    found = jax.jit(lambda x, y: deflection(settings, truth, x, y))(*some)
    return lambda: jax.block_until_ready(call(point)), float(jnp.max(abs(found / exact - 1)))
