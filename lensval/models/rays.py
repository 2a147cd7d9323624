"""Fixed rays, with the deflections of all mass whose shape is fixed worked out once."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lensval import mass
from lensval.models import parameters
from lensval.models.parameters import Values
from lensval.models.settings import ModelSettings


class Rays(eqx.Module):
    """`fields` holds a deflection for each of `rigid_amplitudes`, at an amplitude of 1.

    The first `markers` rays, if any, define the source plane's origin and unit of length.
    """

    xy: Array  # (2, rays)
    fields: Array  # (amplitudes, 2, rays)
    markers: int = eqx.field(static=True, default=0)

    def subset(self, indices: Any, markers: int = 0) -> Rays:
        xy, fields = (jnp.asarray(np.asarray(a)[..., indices]) for a in (self.xy, self.fields))
        return Rays(xy, fields, markers)


def is_rigid(part: str, light_is_known: bool) -> bool:
    return part.startswith("perturber") or (part == "stars" and light_is_known)


def rigid_amplitudes(settings: ModelSettings, values: Values, light_is_known: bool) -> Array:
    """The free perturbers' Einstein radii, and then the masses of the stars' Gaussians."""
    radii = jnp.array([values[name] for name in parameters.perturber_names(settings)], float)
    stars = parameters.build_galaxy(settings, values, mass.Accuracy()).get("stars")
    return jnp.append(radii, stars.masses) if stars and light_is_known else radii


@eqx.filter_jit
def prepare_rays(
    settings: ModelSettings, light: Values, accuracy: mass.Accuracy, xy: Array
) -> Rays:
    """`light` has every parameter of the lens light if that is known, and otherwise none."""
    leaders = [name for name, perturber in settings.perturbers.items() if not perturber.follows]
    fields = jnp.zeros((len(leaders), *xy.shape))
    for name, p in settings.perturbers.items():
        deflection = jnp.stack(parameters.build_perturber(p, 1.0).deflection(*xy))
        fields = fields.at[leaders.index(p.follows or name)].add(deflection)
    if light and settings.mass == "composite":
        gaussians = parameters.build_lens_light(settings, light)
        shapes = {name: getattr(gaussians, name) for name in ("sigma", *parameters.SHAPE)}
        stars = jax.lax.map(
            lambda shape: jnp.stack(
                mass.Gaussian(jnp.ones(()), **shape, accuracy=accuracy).deflection(*xy)
            ),
            shapes,
        )
        fields = jnp.concatenate([fields, stars])
    return Rays(xy, fields)
