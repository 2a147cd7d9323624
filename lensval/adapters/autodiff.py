"""The optional methods `jacobian` and `deflections`, for any code written in JAX."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

Values = dict[str, Any]
Build = Callable[..., Any]


class JaxCode:
    """A subclass gives `translate`, and gains `profile` and the two optional methods."""

    def translate(self, kind: str, parameters: Values) -> "tuple[Build, Values] | None":
        """A function that makes the profile, also from traced keywords, and those keywords.

        Return the same function each time, since it is compiled. None means no such kind.
        """
        raise NotImplementedError

    def profile(self, kind: str, **parameters: Any) -> Any:
        found = self.translate(kind, parameters)
        return found and found[0](**found[1])

    def jacobian(self, kind: str, parameters: Values, x: Any, y: Any, mode: str) -> Any:
        found = self.translate(kind, parameters)
        if found is None:
            return None
        scalars = {name: value for name, value in found[1].items() if np.ndim(value) == 0}
        return _jacobian(found[0], mode, scalars, found[1], x, y)

    def deflections(self, kind: str, cases: list[Values], x: Any, y: Any, how: str) -> Any:
        found = [pair for parameters in cases if (pair := self.translate(kind, parameters))]
        if len(found) < len(cases) or (how == "gpu" and jax.default_backend() != "gpu"):
            return None
        (build, _), each = found[0], [values for _, values in found]
        if how == "vmap":
            return _vectorised(build, jax.tree.map(lambda *v: np.array(v), *each), x, y)
        with jax.default_device(None if how == "jit" else jax.devices(how)[0]):
            return [_deflection(build, values, x, y) for values in each]


@partial(jax.jit, static_argnums=0)
def _deflection(build: Build, values: Values, x: Any, y: Any) -> Any:
    return jnp.asarray(build(**values).deflection(x, y))


@partial(jax.jit, static_argnums=0)
def _vectorised(build: Build, values: Values, x: Any, y: Any) -> Any:
    return jax.vmap(lambda one: _deflection(build, one, x, y))(values)


@partial(jax.jit, static_argnums=(0, 1))
def _jacobian(build: Build, mode: str, varied: Values, values: Values, x: Any, y: Any) -> Any:
    def fields(varied: Values) -> Any:
        profile = build(**{**values, **varied})
        return jnp.stack([profile.potential(x, y), *profile.deflection(x, y)])

    return (jax.jacfwd if mode == "forward" else jax.jacrev)(fields)(varied)
