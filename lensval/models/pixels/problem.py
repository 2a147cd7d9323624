"""One mass model on one observation: its prior and likelihood, and fits made from them."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import equinox as eqx
import jax
import numpy as np

from lensval.inference.priors import Prior
from lensval.io.posterior import Posterior
from lensval.mass.accuracy import MAX_RADIAL_RANGE, Accuracy
from lensval.models import parameters
from lensval.models.fit import Fit, judge_residuals
from lensval.models.model import LensModel
from lensval.models.observation import Observation
from lensval.models.pixels import features
from lensval.models.pixels.arcs import MARKERS, Arcs
from lensval.models.pixels.chains import Sampled
from lensval.models.pixels.lattice import Lattice
from lensval.models.pixels.model import LinearRays, PixelModel, State, on_arcs
from lensval.models.priors import build_prior
from lensval.models.scene import marker_spread
from lensval.models.settings import FitConfig
from lensval.numerics.quadrature import Floats

MAX_RAY_ERROR = 1e-4  # arcsec, from the lattice, at the best fit
_CENTRE_MARGIN, _SHAPE_MARGIN = 0.15, 1.5  # arcsec that a halo may move; its factor on the radii


class Problem:
    def __init__(
        self,
        config: FitConfig,
        observation: Observation,
        arcs: Arcs,
        accuracy: Accuracy | None = None,
    ) -> None:
        self.config, self.observation, self.arcs = config, observation, arcs
        self.prior = build_prior(config, observation)
        self.lens = on_arcs(LensModel(config, observation, self.prior, accuracy), arcs)

    @property
    def judged(self) -> list[str]:
        """The free parameters of the mass and the cosmology."""
        names = *parameters.mass_names(self.config.model), *parameters.COSMOLOGY
        return [name for name in names if name in self.prior.marginals]

    def under(self, config: FitConfig) -> Problem:
        return Problem(config, self.observation, self.arcs, self.lens.scene.accuracy)

    def add_kinematics(self, values: Mapping[str, float]) -> None:
        if self.observation.spectra:
            self.lens = self.lens.with_kinematics(self.observation.spectra, values)

    def model(
        self,
        values: Mapping[str, float],
        held: Collection[str] = (),
        corrects_psf: bool = False,
        linear: LinearRays | None = None,
        prior: Prior | None = None,
    ) -> PixelModel:
        """The parameters `held` keep their `values`. A `prior` fixes more with no recompiling."""
        free = [name for name in self.prior.marginals if name not in held]
        lens = self.lens if linear else self._near(values)
        return PixelModel(
            lens,
            self.observation,
            self.arcs,
            prior or self.prior,
            values,
            free,
            corrects_psf,
            linear,
        )

    def rays(self, values: Mapping[str, float]) -> Floats:
        return np.stack(features.trace(self.lens, features.vector(self.prior, values)).rays)

    def fit_of_chain(self, model: PixelModel, sampled: Sampled, state: State) -> Fit:
        """Its best fit is the draw nearest the quasars, since a mean can lie off a curved ridge."""
        draws = sampled.posterior.draws
        best = np.argmin(draws.get("points_chi_square", -draws["log_likelihood"]))
        values = state.values | {n: float(draws[n].flat[best]) for n in model.free if n in draws}
        held = {name: values[name] for name in self.prior.marginals if name not in draws}
        latents = sampled.mean.white.size + sampled.mean.correction.size
        details = {"diagnostics": sampled.diagnostics, "latents": latents}
        theta = features.vector(self.prior, values)
        return self.fit(self.prior.holding(held), theta, sampled.posterior, sampled.maps, details)

    def fit(
        self,
        prior: Prior,
        theta: Floats,
        posterior: Posterior,
        maps: dict[str, Any],
        details: dict[str, Any],
    ) -> Fit:
        lens, scene = self.lens, self.lens.scene
        points = judge_residuals(np.asarray(lens.point_residuals(features.trace(lens, theta))))
        whole = parameters.build_lens(scene.settings, lens.values(theta), scene.accuracy)
        traced = np.array(whole.ray_shoot(*scene.rays.xy))
        *_, spread = marker_spread(*traced[:, :MARKERS])
        interpolated = jax.jit(jax.vmap(Lattice.__call__, (None, 0)))(
            Lattice(scene.camera.rays, self.arcs), traced
        )
        exact = whole.ray_shoot(*np.asarray(scene.sub_pixels)[:, self.arcs.places])
        error, found = float(np.abs(np.subtract(interpolated, exact)).max()), details["diagnostics"]
        found |= {"ray_error": error, "converged": found["converged"] and error <= MAX_RAY_ERROR}
        mask = np.zeros(scene.camera.rays.shape[1:])
        mask.flat[self.arcs.places] = 1
        finer = scene.camera.supersampling
        maps = maps | {"arc_mask": mask[::finer, ::finer]}
        reach = float(spread * self.arcs.cell * (self.arcs.size - 1) / 2)
        details = details | {"source_reach": reach, "source_pixels": int(self.arcs.size)}
        return Fit(
            self.config, self.observation, lens, prior, theta, posterior, points, maps, details
        )

    def _near(self, values: Mapping[str, float]) -> LensModel:
        """With the faster halo that serves while its centre stays clear of the rays."""
        x, y = np.asarray(self.lens.scene.rays.xy)
        radii = np.hypot(x - values["center_x"], y - values["center_y"])
        if self.config.model.mass == "epl" or radii.min() < 1.5 * _CENTRE_MARGIN:
            return self.lens
        ratio = _SHAPE_MARGIN * (radii.max() + _CENTRE_MARGIN) / (radii.min() - _CENTRE_MARGIN)
        if ratio > MAX_RADIAL_RANGE:
            return self.lens
        accuracy = replace(
            self.lens.scene.accuracy, radial_range=2 ** float(np.ceil(np.log2(ratio)))
        )
        return eqx.tree_at(
            lambda lens: lens.scene, self.lens, replace(self.lens.scene, accuracy=accuracy)
        )
