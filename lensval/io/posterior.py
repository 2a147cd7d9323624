"""Posterior draws, and the netCDF file that stores them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy.special import softmax

from lensval.io.results import FORMAT, atomic, refuse_newer

POSTERIOR = "posterior.nc"
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Posterior:
    """Scalar quantities by name. Every array has the axes (chain, draw).

    Markov chains come with `diverging`. Importance draws come with `log_weights`, and a "chain" is
    an independent run; `beneath` holds the diagnostics of any other draws that these rest on.
    `profiles` have a third axis, along `radii`.
    """

    draws: dict[str, Floats]
    log_weights: Floats | None = None
    diverging: NDArray[np.bool_] | None = None
    beneath: dict[str, Any] | None = None
    profiles: dict[str, Floats] = field(default_factory=dict)
    radii: Floats | None = None
    units: dict[str, str] = field(default_factory=dict)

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
        """Draws and profiles of equal weight, by systematic resampling."""
        chosen = np.searchsorted(np.cumsum(self.weights), (np.arange(count) + 0.5) / count)
        return {name: np.concatenate(a)[chosen] for name, a in (self.draws | self.profiles).items()}


def write_posterior(path: Path, posterior: Posterior) -> None:
    """Write the groups that ArviZ reads.

    `posterior` always holds draws of equal weight. Importance draws are resampled into it, as many
    as their effective number, and kept whole in `weighted` with their `log_weight`.
    """
    if posterior.log_weights is None:
        groups = {"posterior": posterior.draws | posterior.profiles}
    else:
        equal = posterior.resampled(round(1 / np.sum(posterior.weights**2)))
        groups = {
            "posterior": {name: values[None] for name, values in equal.items()},
            "weighted": posterior.draws
            | posterior.profiles
            | {"log_weight": posterior.log_weights},
        }
    datasets = {group: _dataset(arrays, posterior) for group, arrays in groups.items()}
    if posterior.diverging is not None:
        datasets["sample_stats"] = _dataset({"diverging": posterior.diverging}, posterior)
    tree = xr.DataTree.from_dict({"/": xr.Dataset(attrs={"format": FORMAT})} | datasets)
    with atomic(path) as partial:
        tree.to_netcdf(partial, engine="h5netcdf")


def read_posterior(path: Path) -> Posterior:
    with xr.open_datatree(path, engine="h5netcdf") as tree:
        refuse_newer(path, tree.attrs["format"])
        group = tree["weighted" if "weighted" in tree else "posterior"]
        arrays = {str(name): array.load() for name, array in group.data_vars.items()}
        radii = group["radius"].to_numpy() if "radius" in group.coords else None
        diverging = tree["sample_stats/diverging"].to_numpy() if "sample_stats" in tree else None
    draws, profiles = ({n: a.to_numpy() for n, a in arrays.items() if a.ndim == d} for d in (2, 3))
    units = {name: array.attrs["units"] for name, array in arrays.items() if "units" in array.attrs}
    return Posterior(draws, draws.pop("log_weight", None), diverging, None, profiles, radii, units)


def _dataset(arrays: dict[str, NDArray], posterior: Posterior) -> xr.Dataset:
    units = {name: {"units": unit} for name, unit in posterior.units.items()}
    axes = "chain", "draw", "radius"
    dataset = xr.Dataset(
        {n: (axes[: a.ndim], np.asarray(a), units.get(n)) for n, a in arrays.items()}
    )
    coordinates: dict[str, Any] = {axis: np.arange(dataset.sizes[axis]) for axis in axes[:2]}
    if "radius" in dataset.sizes:
        coordinates["radius"] = "radius", posterior.radii, {"units": "arcsec"}
    return dataset.assign_coords(coordinates)
