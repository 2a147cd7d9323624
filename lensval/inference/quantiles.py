"""A prior as a map from independent standard normals."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import ndtr, ndtri

from lensval.inference.priors import Prior, SplitNormal
from lensval.numerics.quadrature import Floats

_EDGE = 1e-9  # of the prior's mass, within which a value on a bound is moved


class Quantiles(eqx.Module):
    """Each parameter at the quantile of its own normal. A fixed one ignores it."""

    mixing: Array
    unmixing: Array
    is_bell: Array
    is_log: Array
    bells: Array  # (5, parameters): the arguments of SplitNormal
    start: Array
    span: Array

    def __init__(self, prior: Prior) -> None:
        marginals = [prior.marginals.get(name) for name in prior.names]
        is_log = np.array([bool(m and m.log_uniform) for m in marginals])
        bells = [(*m.bell, *m.limits) if m and m.bell else (0, 1, 1, -1, 1) for m in marginals]
        start, stop = (np.log(end, out=end.copy(), where=is_log) for end in (prior.low, prior.high))
        self.mixing, self.is_log = jnp.asarray(prior.mixing), jnp.asarray(is_log)
        self.unmixing = jnp.asarray(np.linalg.inv(prior.mixing))
        self.is_bell = jnp.asarray([bool(m and m.bell) for m in marginals])
        self.bells = jnp.asarray(np.array(bells, float).T)
        self.start, self.span = jnp.asarray(start), jnp.asarray(stop - start)

    @eqx.filter_jit
    def parameters(self, normals: Array | Floats) -> Array:
        levels = ndtr(normals @ self.mixing.T)
        even = self.start + self.span * levels
        even = jnp.where(self.is_log, jnp.exp(even * self.is_log), even)
        return jnp.where(self.is_bell, SplitNormal(*self.bells).icdf(levels), even)

    def log_slope(self, normals: Array) -> Array:
        """ln |d parameters / d normals|, up to a constant."""
        slopes = jax.jvp(self.parameters, (normals,), (jnp.ones_like(normals),))[1]
        return jnp.sum(jnp.log(jnp.where(self.span > 0, jnp.abs(slopes), 1)))

    @property
    def bounds(self) -> tuple[Array, Array]:
        ends = self.start, self.start + self.span
        low, high = (jnp.where(self.is_log, jnp.exp(end * self.is_log), end) for end in ends)
        return low, high

    @eqx.filter_jit
    def normals(self, parameters: Array | Floats) -> Array:
        logs = jnp.log(jnp.where(self.is_log, parameters, 1))
        even = (jnp.where(self.is_log, logs, parameters) - self.start) / (
            self.span + (self.span == 0)
        )
        levels = jnp.where(self.is_bell, SplitNormal(*self.bells).cdf(parameters), even)
        levels = jnp.where(self.span > 0, jnp.clip(levels, _EDGE, 1 - _EDGE), 0.5)
        return self.unmixing @ ndtri(levels)
