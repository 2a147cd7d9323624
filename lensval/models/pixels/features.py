"""The imaging likelihood of a pixel source, as a Gaussian in the modes of the ray map.

Across the posterior the ray map stays in a small linear space. A chain samples its amplitudes with
the source, under a normal pseudo-prior. A Gaussian fitted to the draws, with that divided out,
then stands for the image under any prior and cosmology.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from arviz_stats.base import array_stats
from jax import Array
from scipy.stats import zscore

from lensval.inference import importance
from lensval.inference.diagnostics import MIN_ESS, diagnose
from lensval.inference.least_squares import least_squares
from lensval.inference.priors import Prior
from lensval.io.posterior import Posterior
from lensval.models.descent import BestFit
from lensval.models.model import LensModel
from lensval.models.parameters import lens_light_names, position_names
from lensval.models.pixels.arcs import MARKERS
from lensval.models.pixels.model import LinearRays
from lensval.models.sampling import adapt_runs, build_ridge
from lensval.models.scene import Scene, Trace
from lensval.models.surrogate import Surrogate
from lensval.numerics.quadrature import Floats
from lensval.numerics.threads import map_batches, stack_map

MODES = 24
_WIDENING = 3  # the pseudo-prior's width, over that of the models that made the modes
# Of the likelihood in any direction, in units of the chain's; and its error, at an ESS of 400.
_LEAST_PRECISION, _PRECISION_ERROR = 0.02, 0.3
_MATCH = 0.003  # of the markers' spread


class Basis(NamedTuple):
    """A linear ray map, and the matrix that reads its amplitudes off the markers."""

    origin: Floats
    modes: Floats
    reader: Floats  # (modes, 2 x markers)

    @property
    def rays(self) -> LinearRays:
        return LinearRays.of(self.origin, self.modes)

    def amplitudes(self, traced: Floats) -> Floats:
        return self.reader @ (traced - self.origin)[:, :MARKERS].ravel()

    def split(self, traced: Floats) -> tuple[Floats, Floats]:
        """The amplitudes, and the origin from which they give these rays exactly."""
        amplitudes = self.amplitudes(traced)
        return amplitudes, traced - (amplitudes @ self.modes).reshape(2, -1)


class Gaussian(NamedTuple):
    """Of the `feature_names`, under a pseudo-prior whose mean is `tilt`."""

    mean: Floats
    covariance: Floats
    tilt: Floats

    @classmethod
    def of_chain(cls, chain: Floats, ess: float, tilt: Floats) -> Self:
        """`chain` has the axes (feature, chain, sweep)."""
        rows, effective = chain.reshape(len(chain), -1), max(ess, 4 * len(chain))
        # The inverse of a sample's covariance is too large by this factor (Hartlap et al. 2007).
        widening = (effective - 1) / (effective - len(chain) - 2)
        return cls(rows.mean(axis=1), widening * np.cov(rows), tilt)

    def likelihood(self) -> tuple[Floats, Floats]:
        """R and t for which ln L = -|R features - t|^2 / 2, with the pseudo-prior divided out."""
        return self._likelihood()[:2]

    def misfit(self, places: Floats) -> tuple[Floats, int]:
        """The mean residuals of a posterior's features, and the degrees of freedom that it leaves.

        A precision that the chain has measured as almost zero may not be, so each is raised.
        """
        root, target, precisions = self._likelihood()
        weights = np.sqrt(precisions / np.minimum(precisions + _PRECISION_ERROR, 1))
        residuals = weights * (places.T @ root.T - target)
        return residuals.mean(axis=0), len(target) - int(residuals.var(axis=0).clip(max=1).sum())

    def _likelihood(self) -> tuple[Floats, Floats, Floats]:
        spread, count = np.linalg.cholesky(self.covariance), len(self.tilt)
        precisions, axes = np.linalg.eigh(np.eye(len(spread)) - spread[:count].T @ spread[:count])
        strengths = np.sqrt(np.maximum(precisions, _LEAST_PRECISION))
        root = (axes * strengths).T @ np.linalg.inv(spread)
        pull = spread[:count].T @ (self.mean[:count] - self.tilt)
        return root, root @ self.mean + axes.T @ pull / strengths, strengths**2


def trace(model: LensModel, theta: Floats) -> Trace:
    return jax.device_get(_trace(model, np.asarray(theta)))


@eqx.filter_jit
def _trace(model: LensModel, theta: Any) -> Trace:
    return model.scene.trace(model.values(theta), model.scene.rays)


def ray_maps(model: LensModel, thetas: Floats) -> Floats:
    return stack_map(lambda theta: np.stack(trace(model, theta).rays), thetas)


def find_basis(model: LensModel, thetas: Floats) -> Basis:
    """The principal components of these models' ray maps."""
    maps = ray_maps(model, thetas)
    origin = maps.mean(axis=0)
    maps -= origin
    scores, sizes, axes = np.linalg.svd(
        maps[..., :MARKERS].reshape(len(maps), -1), full_matrices=False
    )
    # A model with few free parameters has few modes.
    count, scale = min(MODES, np.sum(sizes > 1e-6 * sizes[0])), _WIDENING / np.sqrt(len(maps))
    modes = scale * scores[:, :count].T @ maps.reshape(len(maps), -1)
    return Basis(origin, modes, axes[:count] / (scale * sizes[:count, None]))


def feature_names(basis: Basis, scene: Scene, prior: Prior) -> list[str]:
    """The amplitudes; the quasars' positions, for the delays; and the lens light, for the stars."""
    shared = *position_names(scene.labels), *lens_light_names(scene.settings)
    modes = [f"mode_{i}" for i in range(len(basis.modes))]
    return modes + [name for name in shared if name in prior.marginals]


def diagnose_gaussian(aim: Floats, features: Posterior) -> dict[str, Any]:
    """A chain's diagnostics, with the ESS that a Gaussian fitted to it is worth to a mass model.

    Those spread about `aim`, `offset` standard deviations from the chain's mean. There the
    covariance's noise adds to the mean's: 1 / ESS = 1 / bulk + (1 + offset^2) / tail.
    """
    found = diagnose(features)
    rows = np.array([v.ravel() for n, v in features.draws.items() if n.startswith("mode_")])
    offset = distance(aim - rows.mean(axis=1), np.cov(rows))
    ess = 1 / (1 / found["ess"] + (1 + offset**2) / found["tail_ess"])
    return found | {
        "converged": found["converged"] and ess >= MIN_ESS,
        "ess": ess,
        "offset": offset,
    }


def worth(chain: Floats, places: Floats, quantities: Floats) -> float:
    """The least ESS that a Gaussian fitted to `chain` gives the posterior means of `quantities`.

    `chain` has the axes (feature, chain, sweep), and `places` has those features of the posterior's
    draws. In the chain's standard units, one of its draws u adds u.w + (u.w)^2 / 2 to the
    log-likelihood at w, and so moves a mean by that term's covariance with the quantity.
    """
    rows = chain.reshape(len(chain), -1)
    root, mean = np.linalg.cholesky(np.cov(rows)), rows.mean(axis=1, keepdims=True)
    u, w = (np.linalg.solve(root, each - mean) for each in (rows, places))
    scores = zscore(quantities, axis=1) / w.shape[1]
    moves = np.array([w @ s @ u + np.sum((w * s) @ w.T @ u * u, axis=0) / 2 for s in scores])
    return float(np.max(array_stats.mcse(moves.reshape(-1, *chain.shape[1:]))) ** -2)


def distance(offset: Floats, covariance: Floats) -> float:
    """In standard deviations."""
    return float(np.sqrt(offset @ np.linalg.solve(covariance, offset)))


def gaussian_surrogate(
    model: LensModel, prior: Prior, theta: Floats, basis: Basis, gaussian: Gaussian
) -> Surrogate:
    count, names = len(basis.modes), feature_names(basis, model.scene, prior)
    root, target = gaussian.likelihood()
    of_markers, of_theta = root[:, :count] @ basis.reader, np.zeros((len(root), len(theta)))
    of_theta[:, prior.index(*names[count:])] = root[:, count:]
    target += of_markers @ basis.origin[:, :MARKERS].ravel()
    return _on_markers(model, theta, np.hstack([of_markers, of_theta]), target)


def match(model: LensModel, prior: Prior, theta: Floats, rays: Floats) -> Floats:
    """The free mass of `prior` that best repeats another model's `rays`, and fits the quasars."""
    root = np.eye(2 * MARKERS, 2 * MARKERS + len(theta)) / _MATCH
    surrogate = _on_markers(model, theta, root, rays[:, :MARKERS].ravel() / _MATCH)
    moving = ~prior.mask(*model.scene.direct_light_names)
    rough = least_squares(lambda theta: surrogate.linearised(theta, "image"), theta, prior, moving)
    return least_squares(surrogate.linearised, rough.theta, prior, moving, steps=100).theta


def best_fit(surrogate: Surrogate, prior: Prior, theta: Floats) -> BestFit:
    return BestFit(least_squares(surrogate.linearised, theta, prior, steps=300), surrogate)


def sample_mass(best: BestFit, prior: Prior, ess: float, rng: np.random.Generator) -> Posterior:
    """Importance draws against the Gaussian, and the exact positions, delays and kinematics."""
    proposals, _ = adapt_runs(best, prior, rng)
    ridge = build_ridge(best.surrogate, prior, best.optimum.theta)
    exact = partial(map_batches, partial(_log_likelihoods, best.surrogate), size=32)
    return importance.sample(ridge, prior, proposals, exact, ess, rng).posterior(prior)


def vector(prior: Prior, values: Mapping[str, float]) -> Floats:
    return np.clip(
        [values.get(n, m) for n, m in zip(prior.names, prior.mean, strict=True)],
        prior.low,
        prior.high,
    )


def _on_markers(model: LensModel, theta: Floats, root: Floats, target: Floats) -> Surrogate:
    markers = model.scene.rays.subset(np.arange(MARKERS), MARKERS)
    return Surrogate(model, markers, jnp.zeros((2, 0)), root, target, trace(model, theta).jacobians)


@eqx.filter_jit
def _log_likelihoods(surrogate: Surrogate, rows: Floats) -> Array:
    def one(theta: Any) -> Array:
        image, traced = surrogate.parts(jnp.unstack(theta))
        return surrogate.model.point_score(traced) - image @ image / 2

    return jax.vmap(one)(rows)
