"""What a lens model predicts: where rays land, when the quasar's images arrive, and the image."""

from collections.abc import Callable
from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from lensval import light, mass
from lensval.cosmology import FlatLCDM
from lensval.dynamics import Response
from lensval.imaging import Camera
from lensval.lensing import Lens, time_delays
from lensval.models import parameters
from lensval.models.kinematics import predict_vrms
from lensval.models.parameters import Values
from lensval.models.rays import Rays, is_rigid, rigid_amplitudes
from lensval.models.settings import ModelSettings
from lensval.numerics.arrays import Module, stored

_PROBE = 1e-5  # arcsec between the rays whose difference gives the Jacobian at a quasar image
Pair = tuple[Array, Array]


class Trace(NamedTuple):
    """All that the mass does to the data.

    Source-plane positions are in a frame that a mass-sheet transform leaves alone: the one in which
    the host is round and of unit size or, for rays with markers, the markers have unit spread.
    """

    rays: Pair
    misses: Array  # (images, 2): from the quasar to where each image's ray lands
    jacobians: Array  # (images, 2, 2): of that position with respect to the image's
    fermat: Array  # (images,): the Fermat potential, in arcsec^2
    arrivals: Array  # (images,): days after the first label
    vrms: Array  # (bins,): km/s


class Prediction(NamedTuple):
    trace: Trace
    lens_light: Array  # (rays,)
    image: Array


class Scene(Module):
    """Predictions from a mapping of parameter names to values.

    `known_light` has every parameter of the lens light if none is free, and otherwise none.
    """

    settings: ModelSettings = eqx.field(static=True)
    labels: tuple[str, ...] = eqx.field(static=True)
    accuracy: mass.Accuracy = eqx.field(static=True)
    camera: Camera
    rays: Rays
    known_light: dict[str, Array]
    jeans: Response | None = None

    @property
    def direct_light_names(self) -> tuple[str, ...]:
        """The parameters of all light but the host's, which is seen through the lens."""
        quasars = parameters.quasar_names(self.labels)
        return *parameters.lens_light_names(self.settings), *quasars, *parameters.BACKGROUND

    @property
    def sub_pixels(self) -> Array:
        """x and y of every sub-pixel: (2, sub-pixels)."""
        return self.camera.rays.reshape(2, -1)

    def quasars(self, values: Values) -> tuple[Array, Array, Array]:
        x, y, flux = (
            jnp.array([values[f"{name}_{label}"] for label in self.labels])
            for name in ("x", "y", "flux")
        )
        return x, y, flux

    def lens_light(self, values: Values, xy: Array) -> Array:
        return parameters.build_lens_light(self.settings, values).brightness(*xy)

    def host(self, values: Values, traced: Pair) -> Array:
        """The Sersic host's brightness, from each ray's place in its frame."""
        flux = 2 * jnp.pi * values["host_brightness"]
        return light.Sersic(flux, jnp.ones(()), values["host_n_sersic"]).brightness(*traced)

    def trace(self, values: Values, rays: Rays) -> Trace:
        """Trace the quasar images and `rays`."""
        settings, known = self.settings, bool(self.known_light)
        parts = parameters.build_parts(settings, values, self.accuracy)
        rigid, flexible = (
            Lens([part for name, part in parts.items() if is_rigid(name, known) == wanted])
            for wanted in (True, False)
        )
        x, y, _ = self.quasars(values)
        # Three rays for each quasar image go in front: a sum, which XLA vectorises, not a join.
        count = 3 * len(x)
        steps = _PROBE * np.repeat(np.eye(3)[1:], len(x), axis=1)
        probes = jnp.tile(jnp.stack([x, y]), 3) + steps
        joined = (
            jnp.pad(few, (0, len(many))) + jnp.pad(many, (count, 0))
            for few, many in zip(probes, rays.xy, strict=True)
        )
        landed = stored(flexible.ray_shoot(*stored(tuple(joined))))
        probed = jnp.stack([part[:count] for part in landed])
        probed -= jnp.stack(rigid.deflection(*probes)) if rigid.profiles else 0
        fixed = jnp.tensordot(rigid_amplitudes(settings, values, known), rays.fields, 1)
        beta_x, beta_y = (part[count:] - alpha for part, alpha in zip(landed, fixed, strict=True))

        if rays.markers:
            frame = marker_frame(beta_x[: rays.markers], beta_y[: rays.markers])
        else:
            frame = parameters.build_host(values).standardise
        at, along_x, along_y = jnp.stack(stored(frame(*stored(probed))), axis=-1).reshape(3, -1, 2)
        source = values["source_x"], values["source_y"]
        sources = source if settings.common_source else probed[:, : len(x)]
        fermat = Lens(list(parts.values())).fermat_potential(x, y, *sources)
        cosmology = FlatLCDM(values["H0"], values["Omega_m"])
        distance = cosmology.time_delay_distance(settings.z_lens, settings.z_source)
        return Trace(
            rays=stored(frame(beta_x, beta_y)),
            misses=at - jnp.stack(frame(*source)),
            jacobians=jnp.stack([along_x - at, along_y - at], axis=-1) / _PROBE,
            fermat=fermat,
            arrivals=time_delays(fermat, distance),
            vrms=predict_vrms(settings, values, self.jeans) if self.jeans else jnp.zeros(0),
        )

    def trace_points(self, values: Values) -> Trace:
        """Trace the quasar images, and no more rays than the source's frame needs."""
        count = max(self.rays.markers, 1)
        few = Rays(self.rays.xy[:, :count], self.rays.fields[..., :count], self.rays.markers)
        return self.trace(values, few)

    def render(self, values: Values, sky: Array) -> Array:
        """The image, from the quasars, the background and the brightness at each sub-pixel."""
        level, slope_x, slope_y = (values[name] for name in parameters.BACKGROUND)
        (a, b), (c, d) = self.camera.grid.orientation
        across, up = self.camera.grid.axes()
        tilt = (a * slope_x + c * slope_y) * across + (b * slope_x + d * slope_y) * up[:, None]
        return self.camera.render(sky, self.quasars(values)) + level + tilt

    def predict(self, values: Values) -> Prediction:
        """With a Sersic host."""
        trace, lens_light = self.trace(values, self.rays), self.lens_light(values, self.sub_pixels)
        image = self.render(values, self.host(values, trace.rays) + lens_light)
        return Prediction(trace, lens_light, image)


def marker_spread(x: Array, y: Array) -> tuple[Array, Array, Array]:
    """The mean x and y of these source-plane points, and their rms radius."""
    return x.mean(), y.mean(), jnp.sqrt(x.var() + y.var())


def marker_frame(x: Array, y: Array) -> Callable[[Array, Array], Pair]:
    """The map that gives these source-plane points a mean of 0 and an rms radius of 1."""
    origin_x, origin_y, unit = marker_spread(x, y)
    return lambda x, y: ((x - origin_x) * (1 / unit), (y - origin_y) * (1 / unit))
