"""Environment variables for the processes that exo-lib owns: its command and its local workers.

The libraries read them as they load. A user's own values always win.
"""

import os
from contextlib import suppress

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "PJRT_NPROC"), "1"
)
#: The samplers' steps are too small to gain from a GPU, whose memory each process would claim.
CPU_ONLY = {"JAX_PLATFORMS": "cpu", "JAX_CPU_ENABLE_ASYNC_DISPATCH": "0"}


def compile_cache() -> dict[str, str]:
    """Return the settings that keep JAX's compiled code on disk, if there is a place to write."""
    folder = os.environ.get("JAX_COMPILATION_CACHE_DIR")
    if folder is None:
        import platformdirs

        folder = str(platformdirs.user_cache_path("exo-lib") / "jax")
        with suppress(OSError):
            os.makedirs(folder, exist_ok=True)
        if not os.access(folder, os.W_OK):
            return {}
    return {"JAX_COMPILATION_CACHE_DIR": folder, "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}


def set_defaults(settings: dict[str, str]) -> None:
    """Set each variable that is not set yet."""
    for name, value in settings.items():
        os.environ.setdefault(name, value)
