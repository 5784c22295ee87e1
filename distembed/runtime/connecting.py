"""Choosing where a job runs: on threads, or on a cluster."""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import dask.local
import dask.system
import dask.threaded
from threadpoolctl import threadpool_limits

from distembed.config import Workers
from distembed.runtime.budget import Budget, default_memory
from distembed.runtime.executor import Executor
from distembed.runtime.threads import Threads


@contextmanager
def open_executor(resources: Workers) -> Iterator[Executor]:
    """Use the given scheduler, else `workers` threads, else the active Client, else all cores."""
    # One BLAS thread per task: tasks fill the cores, and sums do not depend on their number.
    with threadpool_limits(1, "blas"), _choose(resources) as executor:
        try:
            yield executor
        finally:
            executor.release_memory()


@contextmanager
def _choose(resources: Workers) -> Iterator[Executor]:
    client = None if resources.workers or resources.scheduler else _active_client()
    if client or resources.scheduler:
        from distembed.runtime.cluster import open_cluster

        with open_cluster(client, resources) as cluster:
            yield cluster
        return
    budget = Budget(
        resources.memory or default_memory(), resources.workers or dask.system.CPU_COUNT
    )
    with ThreadPoolExecutor(budget.threads, "distembed") as pool:
        yield Threads(pool, budget)


def _active_client() -> Any:
    if "distributed" not in sys.modules:  # Then there is none, and the import is slow.
        return None
    try:
        return sys.modules["distributed"].get_client()
    except ValueError:
        return None
