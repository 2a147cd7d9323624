"""The posterior of a lens with a pixel source and a corrected PSF."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lensval.imaging import gaussian_log_likelihood
from lensval.inference.priors import Prior
from lensval.inference.quantiles import Quantiles
from lensval.models import parameters
from lensval.models.model import LensModel
from lensval.models.observation import Observation
from lensval.models.pixels import source
from lensval.models.pixels.arcs import MARKERS, Arcs
from lensval.models.pixels.lattice import Lattice
from lensval.models.priors import LOG_SMOOTHNESS
from lensval.models.rays import prepare_rays
from lensval.models.scene import Pair, Scene, Trace
from lensval.numerics.arrays import Module, floats, stored
from lensval.numerics.quadrature import Floats

# Shifting the PSF is the same as shifting all else, so its core is held to this, in pixels.
_CENTRING = 0.01
_WALL = 0.2


class State(NamedTuple):
    """Parameters by name, the source's standard normal modes, and the PSF's log factors."""

    values: dict[str, float]
    white: Floats
    correction: Floats


class Latents(NamedTuple):
    """A state as independent standard normals. `correction` is empty if the PSF is fixed."""

    normals: Any
    white: Any
    correction: Any


class LinearRays(NamedTuple):
    """A ray map that is `origin` plus amplitudes times `modes`. Their prior is N(`tilt`, 1)."""

    origin: Array  # (2, rays)
    modes: Array  # (modes, 2 x rays)
    tilt: Array

    @classmethod
    def of(cls, origin: Any, modes: Any) -> Self:
        return cls(floats(origin), floats(modes), jnp.zeros(len(modes)))


class Picture(NamedTuple):
    values: dict[str, Array]
    trace: Trace | None
    rays: Pair
    source: Array
    psf: Array
    image: Array


class PixelModel(Module):
    """The parameters named in `free` are sampled, and the rest held at `held`.

    With `linear`, the rays come from its amplitudes, not from the mass, and only the image counts.
    """

    lens: LensModel
    free: tuple[str, ...] = eqx.field(static=True)
    corrects_psf: bool = eqx.field(static=True)
    favours_smooth: bool = eqx.field(static=True)  # as the default prior of ln n does
    quantiles: Quantiles
    held: dict[str, Array]
    places: Array
    lattice: Lattice
    lit: tuple[bool, ...] = eqx.field(static=True)  # the parts of the lens light that can change
    steady_light: Array  # and the rest, at every sub-pixel
    grid: source.SourceGrid
    unit: Array  # the sky's noise, as a surface brightness
    psf: Array
    wall: Array
    linear: LinearRays | None

    def __init__(
        self,
        lens: LensModel,
        observation: Observation,
        arcs: Arcs,
        prior: Prior,
        values: Mapping[str, float],
        free: Collection[str],
        corrects_psf: bool = False,
        linear: LinearRays | None = None,
    ) -> None:
        self.lens, self.corrects_psf, self.linear = on_arcs(lens, arcs), corrects_psf, linear
        sampled = prior.only(free)
        self.free, self.quantiles = sampled.names, Quantiles(sampled)
        self.favours_smooth = prior.marginals.get("source_log_n") == LOG_SMOOTHNESS
        given = {**values, **prior.fixed}
        self.held = {name: floats(given[name]) for name in prior.names if name not in self.free}
        self.places = jnp.asarray(arcs.places, jnp.int32)
        self.lattice = Lattice(lens.scene.camera.rays, arcs)
        self.lit = parameters.lit_parts(lens.scene.settings, self.free)
        self.steady_light = _lens_light(lens.scene, given, tuple(not lit for lit in self.lit))
        interpolation = lens.scene.settings.source_interpolation
        self.grid = source.SourceGrid(
            int(arcs.size), interpolation, floats(arcs.center), floats(arcs.cell)
        )
        self.unit = floats(observation.sky_noise / observation.pixel_scale**2)
        self.wall = jnp.zeros(())
        self.psf = floats(observation.psf / observation.psf.sum())

    @property
    def names(self) -> tuple[str, ...]:
        """Those of the `normals`."""
        return *self.free, *(
            f"mode_{i}" for i in range(len(self.linear.modes) if self.linear else 0)
        )

    def with_wall(self) -> PixelModel:
        """For a metric, which must foresee the curvature of a dark pixel that lights up."""
        return eqx.tree_at(lambda model: model.wall, self, jnp.asarray(_WALL))

    def tilted(self, tilt: Floats) -> PixelModel:
        return eqx.tree_at(lambda model: model.linear.tilt, self, floats(tilt))

    def latents(self, state: State) -> Latents:
        normals = self.quantiles.normals(np.array([state.values[name] for name in self.free]))
        amplitudes = [state.values.get(name, 0.0) for name in self.names[len(self.free) :]]
        correction = state.correction if self.corrects_psf else np.zeros((0, 0))
        return Latents(np.append(normals, amplitudes), state.white, correction)

    def state(self, latents: Latents, earlier: State) -> State:
        """`earlier` gives what this model does not sample."""
        values = {name: float(value) for name, value in _values(self, latents.normals).items()}
        correction = np.asarray(latents.correction) if self.corrects_psf else earlier.correction
        return State(earlier.values | values, np.asarray(latents.white), correction)

    def values(self, normals: Array) -> dict[str, Array]:
        count = len(self.free)
        sampled = (
            *jnp.unstack(self.quantiles.parameters(normals[:count])),
            *jnp.unstack(normals[count:]),
        )
        return self.held | self.lens.scene.known_light | dict(zip(self.names, sampled, strict=True))

    def picture(self, latents: Latents) -> Picture:
        scene, values, psf = self.lens.scene, self.values(latents.normals), self.psf
        if self.linear:
            moved = latents.normals[len(self.free) :] @ self.linear.modes
            trace, rays = None, jnp.unstack(self.linear.origin + moved.reshape(2, -1))
        else:
            trace = scene.trace(values, scene.rays)
            rays = trace.rays
        u, v = stored(tuple(map(self.lattice, rays)))
        if self.corrects_psf:
            psf = psf * jnp.exp(latents.correction)
            psf = psf / psf.sum()
            scene = replace(scene, camera=scene.camera.with_psf(psf))
        pixels = self.unit * source.positive_field(
            values, latents.white, scene.settings.source_link, self.wall
        )
        sky = (
            (self.steady_light + _lens_light(scene, values, self.lit))
            .at[self.places]
            .add(
                self.grid.read(pixels, u, v), mode="promise_in_bounds", wrap_negative_indices=False
            )
        )
        return Picture(values, trace, (u, v), pixels, psf, scene.render(values, sky))

    def __call__(self, latents: Latents) -> tuple[tuple[Array, ...], Array]:
        """Residuals, the pixels' first, and the rest of the log posterior."""
        values, trace, _, _, psf, image = self.picture(latents)
        points = jnp.zeros(0) if trace is None else self.lens.point_residuals(trace)
        pixels = (image - self.lens.image) * self.lens.inverse_sigma
        log_prior = self.favours_smooth * source.log_smoothness_prior(values)
        if self.linear:
            log_prior += latents.normals[len(self.free) :] @ self.linear.tilt
        return (pixels, points, self._drift(psf), *latents), log_prior

    def log_likelihood(self, picture: Picture) -> Array:
        if picture.trace is None:
            return gaussian_log_likelihood(picture.image, self.lens.image, self.lens.inverse_sigma)
        return self.lens.score(picture.trace, picture.image)

    def _drift(self, psf: Array) -> Array:
        """How far the corrected core has moved along each axis, in units of `_CENTRING`."""
        if not self.corrects_psf or min(psf.shape) < 2:
            return jnp.zeros(0)
        slopes = jnp.stack(jnp.gradient(self.psf)).reshape(2, -1)
        return slopes @ (psf - self.psf).ravel() / (_CENTRING * jnp.sum(slopes**2, axis=1))


def on_arcs(lens: LensModel, arcs: Arcs) -> LensModel:
    """The same model, tracing only the rays that the arcs' lattice needs."""
    if (scene := lens.scene).rays.markers:
        return lens
    xy = Lattice(scene.camera.rays, arcs).xy
    rays = prepare_rays(scene.settings, scene.known_light, scene.accuracy, xy)
    return eqx.tree_at(lambda model: model.scene.rays, lens, replace(rays, markers=MARKERS))


def _lens_light(scene: Scene, values: parameters.Values, parts: tuple[bool, ...]) -> Array:
    """That of these parts, at every sub-pixel."""
    if not any(parts):
        return jnp.zeros(scene.sub_pixels.shape[1])
    light = parameters.build_lens_light(scene.settings, values)
    if not all(parts):
        light = jax.tree.map(lambda column: column[np.array(parts)], light)
    return _brightness(light, scene.sub_pixels)


@jax.jit
def _brightness(light: Any, xy: Array) -> Array:
    return light.brightness(*xy)


_values = eqx.filter_jit(PixelModel.values)


@eqx.filter_jit
def describe(model: PixelModel, latents: Latents) -> tuple[dict[str, Array], dict[str, Array]]:
    """The sampled parameters and the log-likelihood; and the maps."""
    picture = model.picture(latents)
    scalars = {name: picture.values[name] for name in model.names}
    maps = {"source": picture.source, "psf": picture.psf, "model": picture.image}
    if picture.trace is not None:
        scalars["points_chi_square"] = jnp.sum(model.lens.point_residuals(picture.trace) ** 2)
    return scalars | {"log_likelihood": model.log_likelihood(picture)}, maps
