"""The population model: its ten parameters, and what it takes as known."""

from typing import Any, NamedTuple

import numpy as np

REFERENCE_H0 = 70.0
OMEGA_M = 0.3

PIVOT = 11.5  # log M_sps at which the scaling relations are anchored
LOG_MASS_MEAN, LOG_MASS_SCATTER = 11.4, 0.3
LOG_SIZE_AT_PIVOT, SIZE_SLOPE, SIZE_SCATTER = 1.0, 0.8, 0.15
SLOPE_RANGE = (0.8, 2.19)  # the Gaussian in the halo's inner slope is truncated to this range


class Population(NamedTuple):
    """The parameters, as numbers or as arrays of draws.

    log M_DM5 ~ N(mu_DM0 + beta_DM m + xi_DM d, sigma_DM) and likewise the halo's inner slope gamma,
    where m = log M_sps - 11.5 and d is the excess of log R_e over the mass-size relation.

    At fixed angles a lensing mass goes as 1/h70 but a population-synthesis mass as 1/h70^2, so the
    mismatch that the paper samples is log_alpha_sps_paper = log(alpha_sps / h70).
    """

    H0: Any
    mu_DM0: Any
    beta_DM: Any
    xi_DM: Any
    sigma_DM: Any
    mu_gamma0: Any
    beta_gamma: Any
    xi_gamma: Any
    sigma_gamma: Any
    log_alpha_sps_paper: Any

    def halo_means(self, log_mass_sps: Any, log_size: Any) -> tuple[Any, Any]:
        """The means of log M_DM5 and of gamma, for galaxies of this mass and size."""
        m, d = log_mass_sps - PIVOT, size_excess(log_mass_sps, log_size)
        return (
            self.mu_DM0 + self.beta_DM * m + self.xi_DM * d,
            self.mu_gamma0 + self.beta_gamma * m + self.xi_gamma * d,
        )


def size_excess(log_mass_sps: Any, log_size: Any) -> Any:
    """d = log R_e - (1 + 0.8 (log M_sps - 11.5))."""
    return log_size - LOG_SIZE_AT_PIVOT - SIZE_SLOPE * (log_mass_sps - PIVOT)


NEED_H0 = ("H0", "log_alpha_sps")  # a sample without delays says nothing about these


def reported(population: Population) -> dict[str, Any]:
    """The parameters by name, with the physical log alpha_sps beside the paper's."""
    physical = population.log_alpha_sps_paper + np.log10(population.H0 / REFERENCE_H0)
    return population._asdict() | {"log_alpha_sps": physical}
