"""Priors: how a configuration states them, and the joint prior that samplers see."""

from collections.abc import Collection, Mapping
from typing import Any, Self

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array
from jax.scipy.special import ndtr, ndtri
from jax.typing import ArrayLike
from numpy.typing import NDArray
from pydantic import PositiveFloat, model_validator

from lensval.io.config import Table
from lensval.numerics.quadrature import Floats

# Normal priors are cut this many widths from the mode, so that every prior has bounds.
_TAIL = 8


class SplitNormal(dist.Distribution):
    """exp(-(x - mode)^2 / (2 s^2)) on [low, high], with s = `lower` or `upper` on either side."""

    pytree_data_fields = ("mode", "lower", "upper", "low", "high")
    mode: Any = None

    def __init__(self, mode: Any, lower: Any, upper: Any, low: Any, high: Any) -> None:
        self.mode, self.lower, self.upper, self.low, self.high = mode, lower, upper, low, high
        super().__init__(validate_args=False)

    @property
    def support(self) -> Any:
        return dist.constraints.interval(self.low, self.high)

    def _area(self, x: ArrayLike) -> Array:
        """The unnormalised mass between the mode and x, negative below the mode."""
        width = jnp.where(x < self.mode, self.lower, self.upper)
        return width * (ndtr((x - self.mode) / width) - 0.5)

    def log_prob(self, value: Any, intermediates: Any = None) -> Array:
        mass = np.sqrt(2 * np.pi) * (self._area(self.high) - self._area(self.low))
        return -(split_residual(value, self.mode, self.lower, self.upper) ** 2) / 2 - jnp.log(mass)

    def cdf(self, value: Any) -> Array:
        least = self._area(self.low)
        return (self._area(value) - least) / (self._area(self.high) - least)

    def icdf(self, q: Any) -> Array:
        area = (1 - q) * self._area(self.low) + q * self._area(self.high)
        width = jnp.where(area < 0, self.lower, self.upper)
        return self.mode + width * ndtri(area / width + 0.5)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Array:
        return self.icdf(dist.Uniform().sample(key, sample_shape))


def split_residual(value: Array, mode: ArrayLike, lower: ArrayLike, upper: ArrayLike) -> Array:
    """(value - mode) / width, whose -square/2 is the log of a split normal, up to a constant."""
    return (value - mode) / jnp.where(value < mode, lower, upper)


class Marginal(Table):
    """The prior of one parameter: exactly one of the four kinds. `bounds` cuts a normal one."""

    uniform: tuple[float, float] | None = None
    log_uniform: tuple[PositiveFloat, PositiveFloat] | None = None
    normal: tuple[float, PositiveFloat] | None = None
    split_normal: tuple[float, PositiveFloat, PositiveFloat] | None = None
    bounds: tuple[float, float] | None = None

    @model_validator(mode="after")
    def _is_one_proper_prior(self) -> Self:
        kinds = [self.uniform, self.log_uniform, self.normal, self.split_normal]
        if kinds.count(None) != 3:
            raise ValueError("give exactly one of uniform, log_uniform, normal and split_normal")
        if self.bounds and not self.bell:
            raise ValueError("bounds apply to normal and split_normal alone")
        if self.limits[0] >= self.limits[1]:
            raise ValueError("the lower bound must be below the upper, and a normal's mass between")
        return self

    @property
    def bell(self) -> tuple[float, float, float] | None:
        return (*self.normal, self.normal[1]) if self.normal else self.split_normal

    @property
    def limits(self) -> tuple[float, float]:
        low, high = self.uniform or self.log_uniform or self.bounds or (-np.inf, np.inf)
        mode, lower, upper = self.bell or (0, np.inf, np.inf)
        return max(low, mode - _TAIL * lower), min(high, mode + _TAIL * upper)

    @property
    def envelope(self) -> tuple[float, float]:
        """The mean and width of a normal that, cut to the limits, covers this prior."""
        low, high = self.limits
        mode, *widths = self.bell or ((low + high) / 2, (high - low) / 2)
        return mode, max(widths)

    @property
    def distribution(self) -> Any:
        if self.bell:
            return SplitNormal(*self.bell, *self.limits)
        return (dist.Uniform if self.uniform else dist.LogUniform)(*self.limits)

    @property
    def half_width(self) -> float:
        """Half of the central 68 % interval."""
        return float(np.ptp(self.distribution.icdf(ndtr(jnp.array([-1.0, 1.0]))))) / 2


class Prior:
    """Named parameters in a fixed order, each with a `Marginal` or held at a number.

    `correlated` is (first, second, correlation) for one pair with uncut normal marginals.
    `mean` and `whiten` describe the normal envelope: whiten @ (theta - mean) is standard normal.
    """

    def __init__(
        self,
        entries: Mapping[str, Marginal | float],
        correlated: tuple[str, str, float] | None = None,
    ) -> None:
        self.names = tuple(entries)
        self.marginals = {n: e for n, e in entries.items() if isinstance(e, Marginal)}
        self.fixed = {n: e for n, e in entries.items() if not isinstance(e, Marginal)}
        self.correlated = correlated
        self.free = np.isin(self.names, list(self.marginals))
        rows = [
            (*entry.limits, *entry.envelope) if isinstance(entry, Marginal) else (entry,) * 3 + (1,)
            for entry in entries.values()
        ]
        self.low, self.high, self.mean, self.width = np.array(rows, float).T
        correlation = np.eye(len(entries))
        if correlated:
            i, j = self.index(*correlated[:2])
            correlation[i, j] = correlation[j, i] = correlated[2]
        self.mixing = np.linalg.cholesky(correlation)
        self.whiten = np.linalg.inv(self.mixing) / self.width

    def holding(self, values: Mapping[str, Marginal | float]) -> Prior:
        """This prior with some more parameters held at `values`, or given other marginals."""
        entries: dict[str, Marginal | float] = {**self.marginals, **self.fixed, **values}
        pair = None if self.correlated and values.keys() & self.correlated[:2] else self.correlated
        return Prior({name: entries[name] for name in self.names}, pair)

    def only(self, names: Collection[str]) -> Prior:
        """The prior of these parameters alone."""
        entries: dict[str, Marginal | float] = {**self.marginals, **self.fixed}
        pair = (
            self.correlated if self.correlated and set(self.correlated[:2]) <= set(names) else None
        )
        return Prior({name: entries[name] for name in self.names if name in names}, pair)

    def index(self, *names: str) -> list[int]:
        return [self.names.index(name) for name in names]

    def named(self, theta: Floats) -> dict[str, Floats]:
        """The free parameters by name, from the last axis of theta."""
        return {name: theta[..., i] for i, name in enumerate(self.names) if self.free[i]}

    def mask(self, *names: str) -> NDArray[np.bool_]:
        """Which parameters are among `names`."""
        return np.isin(self.names, names)

    def sample(self) -> Array:
        """The parameter vector, as NumPyro sample sites with the parameters' names."""
        values: dict[str, Any] = dict(self.fixed)
        first, second, rho = self.correlated or ("", "", 0.0)
        for name in sorted(self.marginals, key=lambda name: name == second):
            distribution = self.marginals[name].distribution
            if name == second:
                (i, j), spread = self.index(first, second), np.sqrt(1 - rho**2)
                shift = rho * self.width[j] / self.width[i] * (values[first] - self.mean[i])
                distribution = dist.Normal(self.mean[j] + shift, spread * self.width[j])
            values[name] = numpyro.sample(name, distribution)
        return jnp.stack(jnp.broadcast_arrays(*(values[name] for name in self.names)), axis=-1)

    def log_prob(self, theta: Floats) -> Floats:
        """The log density of each row of theta, which must lie within the limits."""
        given = numpyro.handlers.substitute(
            self.sample, dict(zip(self.names, theta.T, strict=True))
        )
        sites = numpyro.handlers.trace(given).get_trace().values()
        return np.sum([site["fn"].log_prob(site["value"]) for site in sites], axis=0)
