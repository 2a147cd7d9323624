"""A mock's true parameters: fixed, on a grid, or drawn from the prior and selected."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import product

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray
from scipy.spatial.distance import pdist

from lensval import mass
from lensval.dynamics import Viewing
from lensval.imaging import Grid
from lensval.inference.priors import Marginal, Prior
from lensval.inference.quantiles import Quantiles
from lensval.io import InputError
from lensval.lensing import Images
from lensval.models import parameters
from lensval.models.derived import mean_convergences
from lensval.models.model import series_accuracy
from lensval.models.priors import joint_prior, stated_priors
from lensval.models.scenario import ZERO_BY_DEFAULT, Scenario
from lensval.models.settings import ModelSettings
from lensval.numerics.geometry import axis_ratio
from lensval.numerics.quadrature import Floats
from lensval.numerics.threads import map_batches

FAINTEST = 0.1  # the least |magnification| of an image that is observed
CLEARANCE = 4  # pixels between the images of a drawn lens, and from them to the edge
_BATCH, _MOST_BATCHES, _MOST_SOLVED = 256, 400, 5000


class Truths:
    """The distribution of a scenario's truths."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario, instrument = scenario, scenario.instrument
        self.grid = Grid((instrument.pixels,) * 2, instrument.pixel_scale)
        stated, drawn = stated_priors(scenario), scenario.matching(scenario.draw)
        if lacking := [name for name in drawn if name not in stated]:
            raise InputError(
                f"draw: the default prior of {lacking[0]} depends on the data; give one in [priors]"
            )
        fixed = dict.fromkeys(ZERO_BY_DEFAULT, 0.0) | scenario.truth
        fixed |= {name: points[0] for name, points in scenario.grid.items()}
        entries: dict[str, Marginal | float] = {
            name: stated[name] if name in drawn else fixed[name] for name in scenario.names
        }
        self.prior: Prior = joint_prior(scenario, entries)
        largest = dict(
            zip(self.prior.names, np.maximum(-self.prior.low, self.prior.high), strict=True)
        )
        largest |= {name: np.abs(points).max() for name, points in scenario.grid.items()}
        self.accuracy = series_accuracy(scenario.model, largest, tolerance=1e-8)

    def draw(self, seed: int, rng: np.random.Generator) -> tuple[dict[str, float], Images]:
        """One truth and its bright images. The seed, modulo their number, picks a grid point."""
        scenario = self.scenario
        point = list(product(*scenario.grid.values()))[seed % scenario.period]
        prior = self.prior.holding(dict(zip(scenario.grid, point, strict=True)))
        if not prior.free.any():
            return prior.fixed, self._expected_images(prior.fixed)
        for _, truth in zip(range(_MOST_SOLVED), self._candidates(prior, rng), strict=False):
            if images := self.selected_images(truth):
                return truth, images
        raise InputError(
            f"the prior hardly ever gives {len(scenario.images)} images in the frame with this "
            "einstein_radius; narrow the priors of the mass, source_x and source_y"
        )

    def admits(self, values: Mapping[str, Floats]) -> NDArray[np.bool_]:
        """Which of many sets of values have the Einstein radius asked for, and a possible shape."""
        rows = np.column_stack(np.broadcast_arrays(*(values[n] for n in self.prior.names)))
        possible = np.ones(len(rows), bool)
        if spectra := self.scenario.kinematics:
            shapes = axis_ratio(*rows[:, self.prior.index("e1", "e2")].T)
            possible = np.asarray(shapes >= Viewing(spectra.inclination).least_axis_ratio)
        if not (limits := self.scenario.einstein_radius):
            return possible
        within = partial(
            _enclosed, self.scenario.model, self.accuracy, self.prior.names, np.array(limits)
        )
        inner, outer = map_batches(within, rows, _BATCH).T
        return possible & (inner >= 1) & (outer <= 1)

    def selected_images(self, values: Mapping[str, float]) -> Images | None:
        """The bright images, if they are as many as the labels, apart, and clear of the edge."""
        images = self._bright_images(values)
        if len(images.x) != len(self.scenario.images):
            return None
        apart = pdist(np.transpose(images[:2])).min() >= CLEARANCE * self.grid.pixel_scale
        return images if apart and self.grid.contains(*images[:2], CLEARANCE).all() else None

    def _candidates(self, prior: Prior, rng: np.random.Generator) -> Iterator[dict[str, float]]:
        quantiles = Quantiles(prior)
        for _ in range(_MOST_BATCHES):
            rows = np.asarray(quantiles.parameters(rng.normal(size=(_BATCH, len(prior.names)))))
            for row in rows[self.admits(dict(zip(prior.names, rows.T, strict=True)))]:
                yield dict(zip(prior.names, row.tolist(), strict=True))

    def _bright_images(self, values: Mapping[str, float]) -> Images:
        row = np.array([values[name] for name in self.prior.names])
        images = jax.device_get(_solve(self.scenario.model, self.accuracy, self.prior.names, row))
        seen = (np.abs(images.magnification) > FAINTEST) & self.grid.contains(images.x, images.y)
        return Images(*(column[seen] for column in images))

    def _expected_images(self, truth: Mapping[str, float]) -> Images:
        lens = parameters.build_lens(self.scenario.model, truth, self.accuracy)
        for requirement, met in jax.tree.map(np.asarray, lens).requirements().items():
            if not np.all(met):
                raise InputError(f"truth: {requirement}")
        images, labels = self._bright_images(truth), self.scenario.images
        if len(images.x) != len(labels):
            raise InputError(
                f"the truth puts {len(images.x)} bright images in the frame, but `images` has "
                f"{len(labels)} labels; move the source, or change the labels and delays"
            )
        return images


@eqx.filter_jit
def _solve(
    settings: ModelSettings, accuracy: mass.Accuracy, names: tuple[str, ...], row: Floats
) -> Images:
    values = dict(zip(names, jnp.unstack(row), strict=True))
    lens = parameters.build_lens(settings, values, accuracy)
    return lens.images(values["source_x"], values["source_y"])


@eqx.filter_jit
def _enclosed(
    settings: ModelSettings,
    accuracy: mass.Accuracy,
    names: tuple[str, ...],
    radii: Floats,
    rows: Floats,
) -> Array:
    def one(row: Array) -> Array:
        values = dict(zip(names, jnp.unstack(row), strict=True))
        return jnp.sum(
            jnp.stack(list(mean_convergences(settings, values, accuracy, radii).values())), 0
        )

    return jax.lax.map(one, rows, batch_size=32)
