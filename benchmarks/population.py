"""Time the population likelihood against plain NumPy, and against the number of lenses.

Run it as `python benchmarks/population.py`.
"""

import resource
import time
import timeit
from collections.abc import Callable
from functools import partial

import jax
import numpy as np
from scipy.special import ndtr

from lensval.population import model
from lensval.population.likelihood import Likelihood
from lensval.population.model import Population
from lensval.population.recipe import PAPER_TRUTH, Survey
from lensval.population.simulate import simulate
from lensval.population.target import log_likelihood

NODES_PER_LENS = 3130


class PrunedGrid:
    """The baseline: the paper's 140 x 201 grid in float32, without its negligible nodes.

    Its ln L lacks a constant. It serves relative delay errors, one for all lenses.
    """

    def __init__(self, likelihood: Likelihood):
        families, seen = likelihood.families, jax.device_get(likelihood.observed)
        slope = np.linspace(*model.SLOPE_RANGE, 140)[:, None, None]
        log_halo = np.linspace(10, 12, 201)[:, None]
        share = np.minimum(10 ** (log_halo - np.asarray(families.halo(slope).log_mass)), 1 - 1e-9)
        models = jax.device_get(families.models(slope, np.log(share / (1 - share))))
        edges = np.where(np.isin(slope, model.SLOPE_RANGE), 0.5, 1)
        log_weight = np.log(edges * models.weight / (1 - share) / models.delay)
        log_weight -= ((models.ratio - seen.ratio) / seen.ratio_error) ** 2 / 2
        loose = PAPER_TRUTH._replace(sigma_DM=0.1, sigma_gamma=0.2)
        misfit = sum(r**2 for r in likelihood.residuals(loose, slope, models)[:5]) / 2
        worth = np.asarray(log_weight - misfit).reshape(-1, seen.ratio.size)
        kept = np.argsort(-worth, axis=0)[:NODES_PER_LENS]
        self.slope, self.log_halo, self.log_stars, self.delay_ratio, self.log_weight = (
            np.take_along_axis(np.broadcast_to(values, share.shape).reshape(worth.shape), kept, 0)
            .astype(np.float32)
            for values in (slope, log_halo, models.log_stars, seen.delay / models.delay, log_weight)
        )  # fmt: skip
        self.log_mass, self.log_size = np.float32([seen.log_mass, seen.log_size])
        self.mass_error = float(seen.log_mass_error[0])
        self.delay_error = float(seen.relative_delay_error[0])

    def __call__(self, p: Population) -> float:
        log_sps = self.log_stars - p.log_alpha_sps_paper
        m, d = log_sps - model.PIVOT, model.size_excess(log_sps, self.log_size)
        mean_slope = p.mu_gamma0 + p.beta_gamma * m + p.xi_gamma * d
        chi2 = ((log_sps - model.LOG_MASS_MEAN) / model.LOG_MASS_SCATTER) ** 2
        chi2 += (d / model.SIZE_SCATTER) ** 2 + ((self.log_mass - log_sps) / self.mass_error) ** 2
        chi2 += ((self.log_halo - p.mu_DM0 - p.beta_DM * m - p.xi_DM * d) / p.sigma_DM) ** 2
        chi2 += ((self.slope - mean_slope) / p.sigma_gamma) ** 2
        chi2 += ((self.delay_ratio * (p.H0 / model.REFERENCE_H0) - 1) / self.delay_error) ** 2
        integrand = np.exp(self.log_weight - np.minimum(chi2 / 2, 60))  # subnormals are slow
        low, high = model.SLOPE_RANGE
        margin = np.minimum(mean_slope - low, high - mean_slope) / p.sigma_gamma
        near_edge = (margin < 4) & (chi2 < 60)
        integrand[near_edge] /= ndtr(margin[near_edge])
        scale = p.H0 / (p.sigma_DM * p.sigma_gamma)
        return float(np.log(scale * integrand.sum(axis=0, dtype=float)).sum())


def milliseconds(call: Callable[[], object]) -> str:
    call()
    wall, cpu = (
        np.median(timeit.repeat(call, timer=timer, number=10, repeat=7)) * 100
        for timer in (time.perf_counter, time.process_time)
    )
    return f"{wall:7.2f} ms ({cpu:.2f} ms of CPU)"


def main() -> None:
    gradient = jax.jit(jax.value_and_grad(log_likelihood, argnums=1))
    truth, other = PAPER_TRUTH, PAPER_TRUTH._replace(H0=67.5, mu_gamma0=1.38, sigma_gamma=0.08)

    def call(function: Callable, likelihood: Likelihood) -> object:
        return jax.block_until_ready(function(likelihood, np.array(truth)))

    for lenses in (100, 400, 1000, 4000):
        likelihood = Likelihood.of(simulate(Survey(lenses=lenses), 0).catalogue)
        print(f"{lenses} lenses")
        print("  ln L             ", milliseconds(partial(call, log_likelihood, likelihood)))
        print("  with its gradient", milliseconds(partial(call, gradient, likelihood)))
        if lenses == 100:
            baseline = PrunedGrid(likelihood)
            print("  plain NumPy ln L ", milliseconds(partial(baseline, truth)))
            ours = [log_likelihood(likelihood, np.array(point)) for point in (other, truth)]
            change = baseline(other) - baseline(truth)
            print(f"  a change in ln L: {ours[0] - ours[1]:.3f}; by NumPy, {change:.3f}")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB")


if __name__ == "__main__":
    main()
