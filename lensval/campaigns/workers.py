"""Running jobs on local processes, each of which lives on and so compiles only once."""

import multiprocessing
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from itertools import islice
from threading import Thread
from typing import TypeVar

from lensval.numerics.backend import cache_compilations

Result = TypeVar("Result")


def run_locally(
    job: Callable[[int], Result], indices: Sequence[int], workers: int | None
) -> Iterator[Result]:
    """Yield the results as they come. One worker is this process itself; None is one a core."""
    workers = min(workers or _cores(), len(indices))
    if workers <= 1:
        yield from map(job, indices)
        return
    waiting = iter(indices)
    # JAX's threads do not survive a fork.
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker) as pool:
        running = {pool.submit(job, index) for index in islice(waiting, workers)}
        while running:
            done, running = wait(running, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in done)
            running |= {pool.submit(job, index) for index in islice(waiting, len(done))}


def _cores() -> int:
    """Those that this process may use: on a cluster, fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _start_worker() -> None:
    cache_compilations()
    Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """A killed campaign cannot stop its workers, which would wait for work for ever."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
