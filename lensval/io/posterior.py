"""Posterior draws, and the netCDF file that stores them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy.special import softmax

from lensval.io.results import FORMAT, atomic

POSTERIOR = "posterior.nc"
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Posterior:
    """Scalar quantities by name. Every array has the axes (chain, draw).

    Markov chains come with `diverging`, and independent importance draws with `log_weights`.
    """

    draws: dict[str, Floats]
    log_weights: Floats | None = None
    diverging: NDArray[np.bool_] | None = None

    @property
    def weights(self) -> Floats:
        """One for each draw of all chains, summing to 1."""
        equal = np.zeros_like(next(iter(self.draws.values())))
        return softmax(equal if self.log_weights is None else self.log_weights).ravel()

    def quantile(self, name: str, levels: float | list[float]) -> Floats:
        values = self.draws[name].ravel()
        return np.array(np.quantile(values, levels, weights=self.weights, method="inverted_cdf"))

    def mean(self, name: str) -> float:
        return float(self.weights @ self.draws[name].ravel())

    def std(self, name: str) -> float:
        return float(np.sqrt(self.weights @ (self.draws[name].ravel() - self.mean(name)) ** 2))

    def resampled(self, count: int) -> dict[str, Floats]:
        """Draws of equal weight, by systematic resampling."""
        chosen = np.searchsorted(np.cumsum(self.weights), (np.arange(count) + 0.5) / count)
        return {name: values.ravel()[chosen] for name, values in self.draws.items()}


def write_posterior(path: Path, posterior: Posterior) -> None:
    """Write the groups that ArviZ reads.

    `posterior` always holds draws of equal weight. Importance draws are resampled into it, as many
    as their effective number, and kept whole in `weighted` with their `log_weight`.
    """
    if posterior.log_weights is None:
        groups = {"posterior": posterior.draws}
    else:
        equal = posterior.resampled(round(1 / np.sum(posterior.weights**2)))
        groups = {
            "posterior": {name: values[None] for name, values in equal.items()},
            "weighted": posterior.draws | {"log_weight": posterior.log_weights},
        }
    datasets = {group: _dataset(arrays) for group, arrays in groups.items()}
    if posterior.diverging is not None:
        datasets["sample_stats"] = _dataset({"diverging": posterior.diverging})
    tree = xr.DataTree.from_dict({"/": xr.Dataset(attrs={"format": FORMAT})} | datasets)
    with atomic(path) as partial:
        tree.to_netcdf(partial, engine="h5netcdf")


def read_posterior(path: Path) -> Posterior:
    with xr.open_datatree(path, engine="h5netcdf") as tree:
        group = tree["weighted" if "weighted" in tree else "posterior"]
        draws = {str(name): array.to_numpy() for name, array in group.data_vars.items()}
        diverging = tree["sample_stats/diverging"].to_numpy() if "sample_stats" in tree else None
    log_weights = draws.pop("log_weight", None)
    return Posterior(draws, log_weights, diverging)


def _dataset(arrays: dict[str, NDArray]) -> xr.Dataset:
    dataset = xr.Dataset({name: (("chain", "draw"), np.asarray(a)) for name, a in arrays.items()})
    return dataset.assign_coords({axis: np.arange(size) for axis, size in dataset.sizes.items()})
