"""What runs inside a worker besides its tasks."""

import ctypes
import importlib
import os
import signal
import threading
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TypeVar

from skin_epi_assets.errors import SkinEpiError
from skin_epi_assets.pipeline.code_version import package_version

T = TypeVar("T")
_LONG_TASK_SECONDS = 2


class UnfitWorker(SkinEpiError):
    """No fault of the partition that it was given, so nothing is recorded."""


def follow_parent(parent: int) -> None:
    """A local worker leaves Ctrl-C to its run, and does not outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def import_common_libraries() -> None:
    """pyarrow imports pandas when it first makes an array."""
    for name in ("pandas", "polars", "pyarrow.parquet", "scipy.special"):
        importlib.import_module(name)


def run_locally(task: Callable[..., T], *arguments: object, **named: object) -> T:
    """A long task leaves holes in the heap, which would add up over the traits of a study."""
    started = time.monotonic()
    result = task(*arguments, **named)
    if time.monotonic() - started > _LONG_TASK_SECONDS and (
        trim := getattr(ctypes.CDLL(None), "malloc_trim", None)
    ):
        trim(0)
    return result


def run_remotely(settings_file: Path, version: str, task: Callable[..., T], *arguments: object) -> T:
    """Somebody else started a Dask worker, so nothing about it can be taken for granted."""
    if package_version() != version:
        raise UnfitWorker("A Dask worker runs another version of skin-epi-assets. Upgrade and restart it.")
    if not settings_file.exists():
        raise UnfitWorker(f"A Dask worker cannot see {settings_file.parent}. Mount it there at that path.")
    _use_one_blas_thread()
    return task(*arguments)


@cache
def _use_one_blas_thread() -> None:
    # A limit reaches only the libraries that are loaded, and NumPy and SciPy each bring their own.
    import scipy.linalg  # noqa: F401
    from threadpoolctl import threadpool_limits

    threadpool_limits(1, "blas")
