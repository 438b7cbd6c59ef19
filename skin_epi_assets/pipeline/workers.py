"""The executor that chips, blocks and traits are mapped over: local processes, or Dask's."""

import os
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from functools import partial
from multiprocessing import resource_tracker
from typing import Any

import loky

from skin_epi_assets.errors import SkinEpiError
from skin_epi_assets.pipeline.code_version import package_version
from skin_epi_assets.pipeline.worker_process import (
    follow_parent,
    import_common_libraries,
    run_locally,
    run_remotely,
)
from skin_epi_assets.study.folder import Study
from skin_epi_assets.study.settings import Compute

# Each worker has one core. Single-threaded sums also make results the same on any number of cores.
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"), "1"
)
# loky would take a mapped matrix or a late import for a leak, and restart the worker with a warning.
_NO_LEAK_CHECK = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
# Or glibc returns each array of a few megabytes to the system, and the next one faults its pages in again.
_REUSED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**27)}
_IDLE_SECONDS = 60
_CONNECT_SECONDS = 10


def worker_count(compute: Compute) -> int:
    return compute.workers or loky.cpu_count()


class _LocalWorkers(Executor):
    """One pool serves all the runs of a process, so its workers import their libraries once."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._pool: Any = None

    def submit(self, task: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        # Starting the tracker lifts the block below, so it must already run.
        resource_tracker.ensure_running()
        # A new worker inherits the block, so Ctrl-C cannot reach it before it has learnt to ignore that.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            # Asked for each time, since loky then replaces a pool in which a worker has died.
            self._pool = loky.get_reusable_executor(
                self._count,
                timeout=_IDLE_SECONDS,
                env=_ONE_THREAD | _NO_LEAK_CHECK | _REUSED_MEMORY,
                initializer=follow_parent,
                initargs=(os.getpid(),),
            )
            return self._pool.submit(run_locally, task, *arguments, **named)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Abandons the work in hand. The next task starts new workers."""
        if self._pool:
            self._pool.shutdown(wait, kill_workers=cancel_futures)


class _DaskWorkers(Executor):
    def __init__(self, study: Study, executor: Executor) -> None:
        self._study = study
        self._executor = executor

    def submit(self, task: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        # As one object, or Dask would look for its own keys and tasks among the arguments.
        call = partial(run_remotely, self._study.settings_file, package_version(), task, *arguments, **named)
        return self._executor.submit(call)


def start_workers(study: Study) -> None:
    """Local workers load their libraries meanwhile, as a run's first seconds leave the other cores idle."""
    compute = study.settings().compute
    if not compute.dask_scheduler:
        workers = _LocalWorkers(worker_count(compute))
        for _ in range(worker_count(compute)):
            workers.submit(import_common_libraries)


@contextmanager
def open_executor(study: Study) -> Iterator[Executor]:
    compute = study.settings().compute
    if not compute.dask_scheduler:
        yield _LocalWorkers(worker_count(compute))
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise SkinEpiError("compute.dask_scheduler needs the `dask` extra: pip install '.[dask]'.") from error
    try:
        client = Client(compute.dask_scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SkinEpiError(f"No Dask scheduler answers at {compute.dask_scheduler}: {error}") from error
    with client:
        yield _DaskWorkers(study, client.get_executor(pure=False))
