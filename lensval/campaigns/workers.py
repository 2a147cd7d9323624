"""Running jobs on local processes or a Dask cluster. A worker lives on, so it compiles once."""

import multiprocessing
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Executor,
    ProcessPoolExecutor,
    wait,
)
from functools import partial
from itertools import islice
from threading import Thread

from lensval.io import InputError
from lensval.numerics.process import cache_compilations, keep_calls_whole
from lensval.numerics.threads import cores

type Job[Result] = Callable[[int], Result]
_QUEUED = 1000  # jobs that a scheduler holds at once


def run_jobs[Result](
    job: Job[Result], indices: Sequence[int], workers: int | str | None
) -> Iterator[Result]:
    """Yield the results as they come.

    `workers` is a scheduler's address, or a number of local processes. One is this process itself,
    and None is one for each core.
    """
    if isinstance(workers, str):
        return _run_on_scheduler(job, indices, workers)
    workers = min(workers or cores(), len(indices))
    return map(job, indices) if workers <= 1 else _run_locally(job, indices, workers)


def _run_locally[Result](
    job: Job[Result], indices: Sequence[int], workers: int
) -> Iterator[Result]:
    keep_calls_whole()
    # JAX's threads do not survive a fork.
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker) as pool:
        yield from _stream(pool, job, indices, workers)


def _run_on_scheduler[Result](
    job: Job[Result], indices: Sequence[int], address: str
) -> Iterator[Result]:
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise InputError("--scheduler needs the extra lensval[cluster]") from error
    if not address.strip():  # Dask would start a cluster of its own, open to the network.
        raise InputError("--scheduler needs an address, such as tcp://127.0.0.1:8786")
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from error
    with client:
        try:
            yield from _stream(
                client.get_executor(pure=False), partial(_with_cache, job), indices, _QUEUED
            )
        except (KilledWorker, CancelledError) as error:
            raise BrokenExecutor(f"the cluster lost a mock ({error!r})") from error


def _stream[Result](
    pool: Executor, job: Job[Result], indices: Sequence[int], window: int
) -> Iterator[Result]:
    waiting = iter(indices)
    running = {pool.submit(job, index) for index in islice(waiting, window)}
    while running:
        done, running = wait(running, return_when=FIRST_COMPLETED)
        # Results come before errors, so that an error loses none of them.
        yield from (
            f.result() for f in sorted(done, key=lambda f: f.cancelled() or bool(f.exception()))
        )
        running |= {pool.submit(job, index) for index in islice(waiting, len(done))}


def _with_cache[Result](job: Job[Result], index: int) -> Result:
    cache_compilations()
    return job(index)


def _start_worker() -> None:
    cache_compilations()
    Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """A killed campaign cannot stop its workers, which would wait for work for ever."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
