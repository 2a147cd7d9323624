"""Settings of the whole process, for speed and memory. Importing lensval applies none of them."""

import ctypes
import gc
import os
import platform
from pathlib import Path

_ONE_CORE = {
    "xla_cpu_multi_thread_eigen": "false",
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
}
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # of glibc's malloc.h
_MANY_MAPS = 40_000


def keep_calls_whole() -> None:
    """Stop XLA and OpenBLAS, where they have yet to start, from splitting a call among the cores.

    Ours are too small to gain by that, and our own threads and workers need the cores.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    flags = os.environ.get("XLA_FLAGS", "")
    new = [f"--{option}={value}" for option, value in _ONE_CORE.items() if option not in flags]
    os.environ["XLA_FLAGS"] = " ".join([flags, *new])


def keep_freed_memory() -> None:
    """Up to 1 GiB. glibc would map a large image's buffers anew in each call, at twice the time."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_TRIM_THRESHOLD, 2**30)


def make_room() -> None:
    """Drop compiled code if there is much of it. Call this between the stages of long work.

    Each compiled kernel holds memory maps. Linux allows 65,530, and beyond them XLA aborts.
    """
    import jax

    maps = Path("/proc/self/maps")
    if maps.exists() and maps.read_bytes().count(b"\n") > _MANY_MAPS:
        jax.clear_caches()
        gc.collect()


def cache_compilations() -> None:
    """Keep compiled code in the user's cache folder, unless JAX has been given another."""
    import jax
    import platformdirs

    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", platformdirs.user_cache_dir("lensval"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.0)
