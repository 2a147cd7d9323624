"""The settings of a mock population, as scenario files give them."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, field_validator, model_validator

from lensval.io.config import Table, refuse_unknown
from lensval.population.catalogue import MAX_LENSES, RANGES
from lensval.population.model import Population
from lensval.population.priors import BOX, NAMES

# The model fitted to the true haloes of the paper's sample (its Table 1).
PAPER_TRUTH = Population(70.0, 11.04, 0.57, -0.15, 0.05, 1.47, -0.39, -0.37, 0.06, 0.1)


def _as_range(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else (value, value)


Redshifts = Annotated[tuple[float, float], BeforeValidator(_as_range)]


class Survey(Table):
    """The defaults are the paper's. The keys are described in docs/population.md."""

    lenses: int = Field(default=100, ge=1, le=MAX_LENSES)
    haloes: Literal["contracted", "matched", "model"] = "contracted"
    halo_correlation: float = Field(default=0.0, gt=-1, lt=1)
    max_asymmetry: float = Field(default=0.5, ge=0.01, le=1)
    z_lens: Redshifts = (0.4, 0.4)
    z_source: Redshifts = (1.5, 1.5)
    delay_errors: Literal["relative", "constant", "no delays"] = "relative"
    dt_frac_err: float = Field(default=0.1, gt=0, lt=1)
    dt_err_days: float = Field(default=5.0, gt=0)
    rmur_err: float = Field(default=0.05, ge=RANGES["rmur_err"][0], le=1)
    log_mstar_err: float = Field(default=0.15, ge=RANGES["log_mstar_err"][0], le=0.5)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        near, far = RANGES["z_lens"][0], RANGES["z_source"][1]
        redshifts = [near, *self.z_lens, self.z_source[0] - 0.1 + 1e-9, self.z_source[1], far]
        if redshifts != sorted(redshifts) or self.z_source[0] > self.z_source[1]:
            raise ValueError(
                f"z_lens and z_source must each be a number or [low, high], within {near} to "
                f"{far}, with every source at least 0.1 behind every lens"
            )
        if self.z_lens[1] > RANGES["z_lens"][1]:
            raise ValueError(f"z_lens must be at most {RANGES['z_lens'][1]}")
        if self.halo_correlation and self.haloes != "model":
            raise ValueError('halo_correlation applies only to haloes = "model"')
        return self


class Recipe(Table):
    """A survey, its true parameters, and the bounds of the flat prior with which to fit it."""

    survey: Survey = Survey()
    truth: dict[str, float] = Field(default={})
    truth_from_prior: bool = False
    prior: dict[str, tuple[float, float]] = Field(default={})

    @field_validator("truth", "prior")
    @classmethod
    def _is_within_the_box(cls, table: dict[str, Any]) -> dict[str, Any]:
        refuse_unknown(table, NAMES, "parameter")
        for name, values in table.items():
            low, high = BOX[name]
            if np.ndim(values) and values[0] >= values[1]:
                raise ValueError(f"{name} must be [low, high], with low below high")
            if np.min(values) < low or np.max(values) > high:
                raise ValueError(f"{name} must lie between {low:g} and {high:g}")
        return table

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.truth and self.truth_from_prior:
            raise ValueError("give either [truth] or truth_from_prior = true")
        unused = set(self.truth) - {"H0", "log_alpha_sps_paper"}
        if unused and self.survey.haloes != "model":
            raise ValueError(f'truth.{min(unused)} applies only to survey.haloes = "model"')
        truth = self.draw_truth(0)._asdict()
        for name, (low, high) in self.prior.items():
            if not low <= truth[name] <= high:
                raise ValueError(f"the true {name}, {truth[name]:g}, lies outside prior.{name}")
        return self

    def draw_truth(self, seed: int) -> Population:
        if not self.truth_from_prior:
            return PAPER_TRUTH._replace(**self.truth)
        bounds = np.transpose([*(BOX | self.prior).values()])
        return Population(*np.random.default_rng([seed, 1]).uniform(*bounds).tolist())
