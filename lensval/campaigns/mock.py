"""One mock of a campaign: its seed, its fit, and the record that is kept of it."""

from collections.abc import Callable
from time import perf_counter

import numpy as np

from lensval.campaigns.scenario import Recovery, Scenario
from lensval.campaigns.store import Estimate, Record
from lensval.io import InputError
from lensval.numerics.process import make_room
from lensval.stats import CENTRAL_68
from lensval.stats.ranks import rank


def mock_seeds(campaign_seed: int, index: int, period: int = 1) -> tuple[int, int]:
    """The mock's seed, which is its index modulo `period`, and one that breaks ties in ranks."""
    sequence = np.random.SeedSequence(campaign_seed, spawn_key=(index,))
    seed, tie_breaker = map(int, sequence.generate_state(2))
    return (
        max(seed // period - 1, 0) * period + index % period if period > 1 else seed
    ), tie_breaker


def run_mock(scenario: Scenario, campaign_seed: int, index: int) -> Record:
    make_room()
    seeds = mock_seeds(campaign_seed, index, scenario.period)
    return record_recovery(index, *seeds, lambda: scenario.recover(seeds[0]))


def record_recovery(
    index: int, seed: int, tie_breaker: int, recover: Callable[[], Recovery]
) -> Record:
    """A fit that fails or raises is a result. Bad input and a lack of disk or memory are not."""
    start = perf_counter()
    try:
        recovery = recover()
        estimates = _estimates(recovery, np.random.default_rng(tie_breaker))
        notes = {name: value for name, value in recovery.notes.items() if np.isfinite(value)}
        outcome = {
            "problem": recovery.problem,
            "ess": recovery.ess,
            "estimates": estimates,
            "notes": notes,
        }
    except InputError, OSError, MemoryError:
        raise
    except Exception as error:
        if "RESOURCE_EXHAUSTED" in str(error):  # XLA's own way of running out of memory.
            raise OSError(f"out of memory in mock {index}") from error
        outcome = {"problem": f"{type(error).__name__}: {error}"}
    identity = {"index": index, "seed": seed, "seconds": perf_counter() - start}
    return Record.model_validate(identity | outcome)


def _estimates(recovery: Recovery, random: np.random.Generator) -> dict[str, Estimate]:
    estimates = {}
    for name, truth in recovery.truth.items():
        draws = np.asarray(recovery.draws[name], float)
        lower, median, upper = np.quantile(draws, CENTRAL_68)
        if not (np.isfinite(draws).all() and np.isfinite(truth) and lower < upper):
            raise ArithmeticError(f"the draws of {name} are stuck, or a value is not finite")
        prior_deviation = recovery.prior_deviation.get(name)
        estimates[name] = Estimate(
            truth=truth,
            median=median,
            lower=lower,
            upper=upper,
            rank=rank(truth, draws, random),
            contraction=prior_deviation and prior_deviation / draws.std(),
        )
    return estimates
