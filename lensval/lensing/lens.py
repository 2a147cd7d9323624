"""A single lens plane."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from lensval.lensing.solver import MAX_IMAGES, solve
from lensval.mass import Profile, Sheet
from lensval.mass.profile import compiled
from lensval.numerics.arrays import floats, is_traced, parameter


class Images(NamedTuple):
    """The images of a point source, in order of arrival."""

    x: Array
    y: Array
    magnification: Array
    fermat_potential: Array


class Lens(Profile):
    """psi = strength * (sum of the profiles' potentials)."""

    profiles: Sequence[Profile] = eqx.field(converter=tuple)
    strength: Array = parameter(default=1.0, kw_only=True)

    @compiled
    def ray_shoot(self, x: Array, y: Array) -> tuple[Array, Array]:
        """beta = theta - alpha(theta), in arcsec."""
        alpha_x, alpha_y = self._deflection(x, y)
        return x - alpha_x, y - alpha_y

    @compiled
    def magnification(self, x: Array, y: Array) -> Array:
        """mu = 1 / det(1 - Hessian). It is negative at a saddle point."""
        xx, xy, yy = self._hessian(x, y)
        return 1 / ((1 - xx) * (1 - yy) - xy**2)

    @compiled
    def fermat_potential(self, x: Array, y: Array, beta_x: Array, beta_y: Array) -> Array:
        """phi = |theta - beta|^2 / 2 - psi(theta), in arcsec^2."""
        return ((x - beta_x) ** 2 + (y - beta_y) ** 2) / 2 - self._potential(x, y)

    def images(self, beta_x: ArrayLike, beta_y: ArrayLike) -> Images:
        """Every image of one source, differentiable in the source and the lens.

        The search spans 1e-9" to 1000" from each centre. Under jit, vmap and grad the number of
        images cannot set a shape, so the arrays have `MAX_IMAGES` entries and end in NaN.
        """
        images = self._padded_images(beta_x, beta_y)
        if is_traced(images):
            return images
        count = np.isfinite(images.x).sum()
        if count == MAX_IMAGES:
            raise ValueError(f"there are {MAX_IMAGES} or more images, or an Einstein ring")
        return Images(*(jnp.asarray(np.asarray(column)[:count]) for column in images))

    @compiled
    def _padded_images(self, beta_x: Array, beta_y: Array) -> Images:
        x, y, found = solve(self.ray_shoot, self.centers(), beta_x, beta_y)
        images = Images(x, y, self.magnification(x, y), self.fermat_potential(x, y, beta_x, beta_y))
        order = jnp.argsort(jnp.where(found, images.fermat_potential, jnp.inf))
        return Images(*(jnp.where(found, column, jnp.nan)[order] for column in images))

    def mass_sheet_transform(self, lam: ArrayLike) -> Lens:
        """kappa -> lam kappa + 1 - lam. A source at lam beta keeps its images; delays gain lam."""
        return Lens([replace(self, strength=self.strength * lam), Sheet(1 - floats(lam))])

    def with_external_convergence(self, kappa_ext: ArrayLike) -> Lens:
        """kappa -> kappa + kappa_ext: a uniform sheet about the origin, with no rescaling."""
        return Lens([self, Sheet(floats(kappa_ext))])

    def requirements(self) -> dict[str, Any]:
        return {
            f"{type(profile).__name__} (profile {i}): {message}": met
            for i, profile in enumerate(self.profiles)
            for message, met in profile.requirements().items()
        }

    def specialised(self) -> Self:
        return replace(self, profiles=tuple(profile.specialised() for profile in self.profiles))

    def centers(self) -> Array:
        return jnp.concatenate([super().centers(), *(p.centers() for p in self.profiles)])

    def _summed(self, part: Callable[[Profile], Any]) -> Any:
        return jax.tree.map(lambda *parts: self.strength * sum(parts), *map(part, self.profiles))

    def _potential(self, x: Array, y: Array) -> Array:
        return self._summed(lambda profile: profile._potential(x, y))

    def _deflection(self, x: Array, y: Array) -> tuple[Array, Array]:
        return self._summed(lambda profile: profile._deflection(x, y))

    def _convergence(self, x: Array, y: Array) -> Array:
        return self._summed(lambda profile: profile._convergence(x, y))

    def _hessian(self, x: Array, y: Array) -> tuple[Array, Array, Array]:
        return self._summed(lambda profile: profile._hessian(x, y))
