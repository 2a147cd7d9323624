"""What a campaign needs of a scenario, whatever it simulates."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from lensval.io.config import Table


class Recovery(NamedTuple):
    """One mock, injected and fitted. Every name in `truth` is scored, and needs `draws`.

    Where truths come from the prior, add the log-likelihood as a quantity: its ranks are what
    exposes a posterior that has ignored the data.
    """

    truth: Mapping[str, float]
    draws: Mapping[str, ArrayLike]
    prior_deviation: Mapping[str, float]  # for the parameters, whose contraction is scored
    ess: float | None  # the least effective sample size of any parameter
    problem: str | None  # why the fit cannot be trusted, if it cannot
    notes: Mapping[str, float] = {}  # figures of the fit, such as its chi^2


class Scenario(Table):
    """A recipe for mocks and their fits. A subclass fixes `kind`, by which files select it."""

    kind: str
    description: str = ""

    @property
    @abstractmethod
    def targets(self) -> list[str]:
        """The parameters that the page draws. All are scored."""

    @property
    @abstractmethod
    def calibrated(self) -> bool:
        """Whether mocks come from the fit's own prior and model, so that ranks must be uniform."""

    @property
    def period(self) -> int:
        """Mock i has a seed equal to i modulo this, so that mocks can take turns on a grid."""
        return 1

    def settings(self, seed: int) -> dict[str, Any]:
        """All that decides a campaign's mocks."""
        return {"seed": seed, "scenario": self.model_dump(mode="json", exclude_none=True)}

    @abstractmethod
    def recover(self, seed: int) -> Recovery:
        """Simulate and fit one mock. The result must depend on the seed alone."""
