"""Priors on the population: a box, times any number of Gaussians."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr
from pydantic import BaseModel, ConfigDict, field_validator, model_validator

from lensval.io import InputError
from lensval.io.config import parse, refuse_unknown
from lensval.io.posterior import POSTERIOR, read_posterior
from lensval.io.results import SUMMARY, read_summary
from lensval.numerics.quadrature import Floats
from lensval.population.model import PIVOT, SLOPE_RANGE, Population

NAMES = list(Population._fields)
# The bounds in the author's code. Those printed in the paper's Table 1 exclude its own result.
BOX = Population(
    H0=(20.0, 100.0),
    mu_DM0=(10.0, 12.0),
    beta_DM=(0.0, 3.0),
    xi_DM=(-1.0, 1.0),
    sigma_DM=(0.02, 0.5),
    mu_gamma0=SLOPE_RANGE,
    beta_gamma=(-1.0, 1.0),
    xi_gamma=(-3.0, 3.0),
    sigma_gamma=(0.02, 0.5),
    log_alpha_sps_paper=(0.0, 0.25),
)._asdict()
_SCATTERS = np.array([name.startswith("sigma") for name in NAMES])


class Gaussian(BaseModel):
    """A normal distribution of some of the parameters."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    names: list[str]
    mean: list[float]
    cov: list[list[float]]
    pivot_log_mstar_sps: float = PIVOT

    @field_validator("names")
    @classmethod
    def _are_parameters(cls, names: list[str]) -> list[str]:
        # In the paper's files, which hold H0 at 70, log_alpha_sps is the paper's quantity.
        names = [f"{name}_paper" if name == "log_alpha_sps" else name for name in names]
        refuse_unknown(names, NAMES, "parameter")
        if not 0 < len(set(names)) == len(names):
            raise ValueError("list at least one parameter, and each only once")
        return names

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        size = len(self.names)
        if {len(self.mean), len(self.cov), *map(len, self.cov)} != {size}:
            raise ValueError(f"for {size} names, mean needs {size} values and cov {size} x {size}")
        cov = np.array(self.cov)
        if abs(cov - cov.T).max() > 1e-6 * abs(cov).max() or np.linalg.eigvalsh(cov)[0] <= 0:
            raise ValueError("cov must be symmetric and positive definite")
        if self.pivot_log_mstar_sps != PIVOT:
            raise ValueError(f"the scaling relations must pivot at log M_sps = {PIVOT}")
        for name, mean in zip(self.names, self.mean, strict=True):
            if not BOX[name][0] <= mean <= BOX[name][1]:
                raise ValueError(f"the mean of {name}, {mean:g}, must lie within {BOX[name]}")
        return self


def h0_gaussian(mean: float, deviation: float) -> Gaussian:
    if not deviation > 0:
        raise InputError("the prior on H0 needs a standard deviation above zero")
    table = {"names": ["H0"], "mean": [mean], "cov": [[deviation**2]]}
    return parse(Gaussian, table, "the prior on H0")


def read_gaussian(path: Path) -> Gaussian:
    """From a JSON file with names, mean and cov, or the draws in the folder of an earlier fit."""
    if path.name in (SUMMARY, POSTERIOR):
        path = path.parent
    try:
        table = _moments(path) if path.is_dir() else json.loads(path.read_bytes())
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is neither a JSON prior nor a fit's folder: {error}") from error
    return parse(Gaussian, table, path)


def _moments(folder: Path) -> dict[str, list]:
    summary = read_summary(folder)
    if summary["kind"] != "population_fit" or not summary["passed"]:
        raise InputError(f"{folder} must hold a `lensval population fit` that passed")
    draws = read_posterior(folder / POSTERIOR).draws
    names = [name for name in NAMES if name in draws]
    values = np.array([draws[name].ravel() for name in names])
    return {"names": names, "mean": values.mean(axis=1).tolist(), "cov": np.cov(values).tolist()}


class Prior(NamedTuple):
    """A density over unbounded coordinates z. Phi(z) is the fraction of the way across the box.

    For the scatters that is in the logarithm, where a posterior piled against the floor is rounder.
    Their prior is flat all the same.
    """

    low: Floats
    high: Floats
    # The Gaussians are exp(-|whitening @ parameters - offset|^2 / 2).
    whitening: Floats
    offset: Floats

    @classmethod
    def of(
        cls, gaussians: Sequence[Gaussian] = (), bounds: Mapping[str, tuple[float, float]] = BOX
    ) -> Self:
        whitening, offset = np.zeros((0, len(NAMES))), np.zeros(0)
        for gaussian in gaussians:
            root = np.linalg.inv(np.linalg.cholesky(gaussian.cov))
            selection = np.eye(len(NAMES))[[NAMES.index(name) for name in gaussian.names]]
            whitening = np.vstack([whitening, root @ selection])
            offset = np.append(offset, root @ gaussian.mean)
        # Ten rows say the same as any number, and let every prior share one compiled sampler.
        padding = np.zeros((len(NAMES), len(NAMES) + 1))
        rows = np.vstack([np.column_stack([whitening, offset]), padding])
        square = np.linalg.qr(rows).R[: len(NAMES)]
        low, high = np.transpose([(BOX | dict(bounds))[name] for name in NAMES])
        return cls(low, high, square[:, :-1], square[:, -1])

    def parameters(self, z: jax.Array | Floats) -> jax.Array:
        fraction = ndtr(z)
        ratio = jnp.where(_SCATTERS, self.high, 1) / jnp.where(_SCATTERS, self.low, 1)
        linear = self.low + (self.high - self.low) * fraction
        return jnp.where(_SCATTERS, self.low * ratio**fraction, linear)

    def log_density(self, z: jax.Array | Floats) -> jax.Array:
        parameters = self.parameters(z)
        pulls = parameters @ self.whitening.T - self.offset
        return jnp.sum(jnp.log(jnp.where(_SCATTERS, parameters, 1)) - (pulls**2 + z**2) / 2, -1)
