"""A PSF and its error map, from field stars (Li et al. 2026, section 4.2).

    PSF = start x exp(delta), renormalised

delta is a smooth function of radius, which lets a poor start find the wings, plus an independent
normal for each pixel. Each star has its own flux, position and background.
"""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array
from scipy import ndimage

from lensval.imaging import kernels
from lensval.imaging.camera import Camera
from lensval.imaging.grid import Grid
from lensval.inference.variational import variational_median
from lensval.numerics.quadrature import Floats

STEPS = 4000
_RADIAL_NODES = 12
# No two stars share a PSF to better than about this, so the brightest must not rule the fit.
_LIKENESS = 0.03
_LEAST_SCATTER = 0.02


class StarFit(NamedTuple):
    """`alpha` is the PSF's relative error. `stars` holds x, y (pixels), flux and background."""

    psf: Floats
    alpha: Floats
    stars: Floats
    models: Floats


class _Stars(eqx.Module):
    camera: Camera
    start: Array
    radial: Array  # (nodes, rows, columns)
    images: Array
    inverse_sigma: Array
    guesses: Array

    def psf(self, sites: Any) -> Array:
        delta = jnp.tensordot(sites["radial"], self.radial, 1) + sites["pixels"]
        return self.start * jnp.exp(delta) / jnp.sum(self.start * jnp.exp(delta))

    def stars(self, sites: Any) -> Array:
        """From offsets that are all of order one."""
        x, y, flux, noise = self.guesses.T
        dx, dy, log_gain, level = sites["stars"].T
        return jnp.stack([x + dx, y + dy, flux * jnp.exp(log_gain), noise * level], axis=1)

    def models(self, sites: Any) -> Array:
        camera = self.camera.with_psf(self.psf(sites))
        return jax.vmap(lambda s: camera.render(points=(s[0], s[1], s[2])) + s[3])(
            self.stars(sites)
        )

    def __call__(self) -> None:
        scatter = numpyro.sample("scatter", dist.LogUniform(_LEAST_SCATTER, 2.0))
        priors = {
            "radial": dist.Normal(0, 2).expand(self.radial.shape[:1]),
            "pixels": dist.Normal(0, scatter).expand(self.start.shape),
            "stars": dist.Normal(0, np.array([1, 1, 1, 10])).expand(self.guesses.shape),
        }
        sites = {name: numpyro.sample(name, prior.to_event()) for name, prior in priors.items()}
        misfit = (self.models(sites) - self.images) * self.inverse_sigma
        numpyro.factor("images", -jnp.sum(misfit**2) / 2)


def fit_stars(
    start: Floats, images: Floats, sigma: Floats, seed: int = 0, steps: int = STEPS
) -> StarFit:
    """`images` and `sigma` are (stars, rows, columns); a masked pixel has an infinite sigma.

    Each star must lie within a few pixels of its array's centre.
    """
    start, grid = kernels.filled(start / start.sum()), Grid(images.shape[1:], 1.0)
    camera, images = Camera(grid, start, 1), np.where(np.isfinite(sigma), images, 0)
    radius = np.log1p(np.hypot(*Grid(start.shape, 1.0).coordinates()))
    nodes = np.linspace(0, radius.max(), _RADIAL_NODES)
    radial = np.maximum(1 - np.abs(radius - nodes[:, None, None]) / nodes[1], 0)
    guesses = np.array([_guess(camera, *pair) for pair in zip(images, sigma, strict=True)])
    softened = np.hypot(sigma, _LIKENESS * images)
    model = _Stars(camera, *map(jnp.asarray, (start, radial, images, 1 / softened, guesses)))
    shapes = {"radial": _RADIAL_NODES, "pixels": start.shape, "stars": guesses.shape}
    first = {name: jnp.zeros(shape) for name, shape in shapes.items()} | {"scatter": jnp.array(0.3)}
    best = variational_median(model, first, jax.random.PRNGKey(seed), steps)
    psf, stars, models = (np.asarray(part(best)) for part in (model.psf, model.stars, model.models))
    alpha = error_map(
        images - models, models - stars[:, 3, None, None], sigma, stars[:, :2], psf.shape
    )
    return StarFit(psf, alpha, stars, models)


def error_map(
    residuals: Floats, models: Floats, sigma: Floats, positions: Floats, shape: tuple[int, ...]
) -> Floats:
    """alpha^2 = sum M^2 (R^2 - sigma^2) / sum M^4 (Eq 15), clipped at zero, on the PSF's pixels.

    The products are aligned and not the residuals, whose noise a shift would smooth.
    """
    used, sums = np.isfinite(sigma), np.zeros((2, *shape))
    excess = np.where(used, residuals**2 - np.where(used, sigma, 0) ** 2, 0)
    for i, (x, y) in enumerate(positions):
        offset = (np.array(sigma.shape[1:]) - shape) / 2 + [y, x]
        for total, term in zip(
            sums, (models[i] ** 2 * excess[i], used[i] * models[i] ** 4), strict=True
        ):
            total += ndimage.affine_transform(term, np.eye(2), offset, shape, order=1)
    return np.sqrt(
        np.maximum(np.divide(sums[0], sums[1], out=np.zeros(shape), where=sums[1] > 0), 0)
    )


def _guess(camera: Camera, image: Floats, sigma: Floats) -> tuple[float, float, float, float]:
    """The position, the flux and the sky's noise. A masked core is taken to be on the centre."""
    x, y = camera.grid.coordinates()
    near, used = np.hypot(x, y) < 4, np.isfinite(sigma)
    core = np.maximum(image - image[near].max() / 5, 0) * near
    whole = used[near].all() and core.any()
    at = [np.average(axis, weights=core) if whole else 0.0 for axis in (x, y)]
    unit = np.asarray(camera.render(points=(jnp.asarray(at[0]), jnp.asarray(at[1]), jnp.ones(()))))
    noise = float(np.median(sigma[used]))
    return at[0], at[1], max(image[used].sum() / unit[used].sum(), noise), noise
