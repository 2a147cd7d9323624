"""What every mass profile offers, and how it refuses what it cannot do."""

from abc import abstractmethod
from collections.abc import Callable
from functools import lru_cache, partial, wraps
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from lensval.numerics.arrays import Module, floats, is_traced


def compiled[Result](method: Callable[..., Result]) -> Callable[..., Result]:
    """Compile a method of a profile whose arguments are coordinates, and guard its range.

    Outside the range it raises ValueError or, where values are unknown (under jit, vmap or grad),
    returns NaN.
    """

    @partial(jax.jit, static_argnums=0)
    def guarded(structure: Any, leaves: list[Array], *coordinates: ArrayLike) -> Result:
        profile = structure.unflatten(leaves)
        valid = jnp.array([jnp.all(met) for met in profile.requirements().values()], bool).all()
        result = method(profile, *jnp.broadcast_arrays(*map(floats, coordinates)))
        return jax.tree.map(lambda values: values * jnp.where(valid, 1, jnp.nan), result)

    @wraps(method)
    def call(profile: Profile, *coordinates: Any) -> Result:
        leaves = jax.tree.leaves(profile)
        structure = (
            jax.tree.structure(profile.specialised()) if is_traced(leaves) else _checked(profile)
        )
        return guarded(structure, leaves, *(c if is_traced(c) else _host(c) for c in coordinates))

    return call


@lru_cache(maxsize=16)  # This takes as long as 40,000 deflections.
def _checked(profile: Profile) -> Any:
    """The tree structure of the specialised profile, if it meets its requirements."""
    structure: Any = jax.tree.structure(profile.specialised())
    known = structure.unflatten(map(np.asarray, jax.tree.leaves(profile)))
    for requirement, met in known.requirements().items():
        if not np.all(met):
            raise ValueError(requirement)
    return structure


def _host(values: Any) -> ArrayLike:
    return values if isinstance(values, Array) else np.asarray(values, float)


class Profile(Module):
    """A lens mass distribution. Coordinates are in arcsec and broadcast against each other."""

    @compiled
    def potential(self, x: Array, y: Array) -> Array:
        """psi, in arcsec^2."""
        return self._potential(x, y)

    @compiled
    def deflection(self, x: Array, y: Array) -> tuple[Array, Array]:
        """(alpha_x, alpha_y) = grad psi, in arcsec."""
        return self._deflection(x, y)

    @compiled
    def convergence(self, x: Array, y: Array) -> Array:
        """kappa = laplacian(psi) / 2."""
        return self._convergence(x, y)

    @compiled
    def hessian(self, x: Array, y: Array) -> tuple[Array, Array, Array]:
        """(psi_xx, psi_xy, psi_yy)."""
        return self._hessian(x, y)

    def requirements(self) -> dict[str, Any]:
        """The conditions on the parameters, as {message: whether it is met}."""
        return {}

    def specialised(self) -> Self:
        """The same profile, with its accuracy settings fitted to whatever is known of its shape."""
        return self

    def centers(self) -> Array:
        """Where the mass is concentrated, as x + i y: the places that can hide small images."""
        return jnp.zeros(0, complex)

    @abstractmethod
    def _potential(self, x: Array, y: Array) -> Array: ...

    @abstractmethod
    def _deflection(self, x: Array, y: Array) -> tuple[Array, Array]: ...

    @abstractmethod
    def _convergence(self, x: Array, y: Array) -> Array: ...

    def _hessian(self, x: Array, y: Array) -> tuple[Array, Array, Array]:
        _, change = jax.linearize(self._deflection, x, y)
        one, zero = jnp.ones_like(x), jnp.zeros_like(x)
        return *change(one, zero), change(zero, one)[1]
