"""Make JAX right by default: float64, and no YNNPACK fusions on the CPU.

With those fusions, jaxlib 0.12.2 can return about half of a sum from identical inputs, and related
faults are reported for 0.10.2 and 0.11.2 (jax-ml/jax issues 39103 and 39741).
"""

import os
import sys
from functools import cache, wraps
from typing import Any

PLAIN, _USERS_FLAGS = "LENSVAL_PLAIN_JAX", "LENSVAL_USERS_XLA_FLAGS"
_FUSION_OPTION = "xla_cpu_experimental_ynn_fusion_type"
_WIDTH_OPTION = "xla_cpu_prefer_vector_width"


@cache
def configure() -> None:
    """Apply the settings, whether or not JAX has been imported or run."""
    flags = os.environ.get("XLA_FLAGS", "").split()
    os.environ.setdefault(_USERS_FLAGS, " ".join(flags))
    kept = [flag for flag in flags if _FUSION_OPTION not in flag]
    # XLA would use half the width of AVX-512.
    wide = [] if any(_WIDTH_OPTION in flag for flag in kept) else [f"--{_WIDTH_OPTION}=512"]
    os.environ["XLA_FLAGS"] = " ".join([*kept, *wide, f"--{_FUSION_OPTION}="])
    os.environ["JAX_ENABLE_X64"] = "1"
    # The first process would take 75 % of a GPU, and leave too little for workers and other codes.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if "jax" in sys.modules:
        _configure_imported_jax()


def plain_environment() -> dict[str, str]:
    """For a code under test, which runs with JAX as its users have it, and not as we set it."""
    return {"XLA_FLAGS": os.environ.get(_USERS_FLAGS, os.environ.get("XLA_FLAGS", "")), PLAIN: "1"}


def _configure_imported_jax() -> None:
    """XLA reads its flags once, so a running JAX needs the option added to every compilation."""
    import jax
    from jax.extend.backend import get_compile_options

    @wraps(get_compile_options)
    def without_fusions(*args: Any, **kwargs: Any) -> Any:
        options = get_compile_options(*args, **kwargs)
        options.env_option_overrides = [*options.env_option_overrides, (_FUSION_OPTION, "")]
        return options

    # `jax.jit(compiler_options=...)` would miss the user's own jit, and cannot be nested in one.
    vars(sys.modules[get_compile_options.__module__])["get_compile_options"] = without_fusions
    jax.config.update("jax_enable_x64", True)
    jax.clear_caches()
