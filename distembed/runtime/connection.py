"""Choosing where a job runs."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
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
    get = dask.threaded.get if resources.workers or resources.scheduler else _configured()
    client = getattr(get, "__self__", None)
    with one_blas_thread(), ExitStack() as stack:
        if resources.scheduler or hasattr(client, "scheduler_info"):
            from distembed.runtime.cluster_engine import ClusterEngine, connect

            client = client or stack.enter_context(connect(resources.scheduler or ""))
            yield ClusterEngine(client, resources.memory)
        else:
            usual = dask.config.get("num_workers", None) or dask.system.CPU_COUNT
            threads = 1 if get is dask.local.get_sync else resources.workers or usual
            limit = resources.memory or default_memory()
            yield LocalEngine(get, MemoryBudget(limit, threads, binding=bool(resources.memory)))


def _configured() -> Any:
    # Dask would import distributed to look for a Client, which is slow where there can be none.
    chosen = dask.config.get("scheduler", None) or "distributed" in sys.modules
    return (chosen and get_scheduler()) or dask.threaded.get
