"""Choosing where a job runs: on threads of this process, or on a Dask cluster."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import dask
import dask.local
import dask.system
import dask.threaded
from dask.base import get_scheduler

from distembed.config import Workers
from distembed.runtime.blas import one_blas_thread
from distembed.runtime.engine import Engine
from distembed.runtime.local_engine import LocalEngine
from distembed.runtime.memory import MemoryBudget, default_memory


@contextmanager
def open_engine(resources: Workers) -> Iterator[Engine]:
    """Use the given scheduler, else `workers` threads, else Dask's own choice, else all cores."""
    # The client computes too, and its sums must repeat as exactly as those of the tasks.
    with one_blas_thread():
        if resources.scheduler:
            # Importing distributed is slow, so a local run avoids it.
            from distembed.runtime.cluster_engine import ClusterEngine, connect

            with connect(resources.scheduler) as client:
                yield ClusterEngine(client, resources.memory)
        elif resources.workers:
            yield _local_engine(dask.threaded.get, resources.workers, resources.memory)
        else:
            yield _configured_engine(resources.memory)


def _configured_engine(memory: int | None) -> Engine:
    """Follow Dask's own choice: the active `Client`, or its configuration."""
    get: Any = None
    # Dask would import distributed to look for a Client, even where there can be none.
    if dask.config.get("scheduler", None) or "distributed" in sys.modules:
        get = get_scheduler()

    # For a Client, Dask returns its bound method `get`.
    client = getattr(get, "__self__", None)
    if hasattr(client, "scheduler_info"):
        from distembed.runtime.cluster_engine import ClusterEngine

        return ClusterEngine(client, memory)
    if get is dask.local.get_sync:
        return _local_engine(dask.local.get_sync, 1, memory)
    threads = dask.config.get("num_workers", None) or dask.system.CPU_COUNT
    return _local_engine(get or dask.threaded.get, threads, memory)


def _local_engine(get: Callable[..., Any], threads: int, memory: int | None) -> Engine:
    if memory:
        return LocalEngine(get, MemoryBudget(memory, threads))
    return LocalEngine(get, MemoryBudget(default_memory(), threads, binding=False))
