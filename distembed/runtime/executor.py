"""Where tasks run: on Dask's threads in this process, or on a cluster."""

import sys
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, Protocol

import dask.system
import dask.threaded
import psutil
from threadpoolctl import threadpool_limits

from distembed.options import Resources
from distembed.runtime.progress import Tick
from distembed.store.location import Location
from distembed.store.memory import Memory

_DEFAULT_MEMORY_SHARE = 0.5
_HELD_SHARE = 0.6


class Executor(Protocol):
    """Runs independent tasks, calls `tick` as each ends, and returns their results in order."""

    workers: int
    memory: Memory

    def map(self, task: Callable[[Any], Any], items: Sequence[Any], tick: Tick) -> list[Any]: ...

    def partitions(self, bag: Any, tick: Tick) -> list[Any]:
        """Compute the partitions of a dask.bag."""

    def compute(self, *collections: Any) -> tuple[Any, ...]:
        """Compute any Dask collections."""

    def require_visible(self, places: Iterable[Location]) -> None:
        """Raise unless every worker can see these objects."""

    def release_memory(self) -> None: ...


class Threads:
    """Dask's threaded scheduler. Kernels release the GIL, so threads use every core."""

    def __init__(self, pool: ThreadPoolExecutor, workers: int, budget: int) -> None:
        self._pool = pool
        self.workers = workers
        self.memory = Memory(uuid.uuid4().hex, int(budget * _HELD_SHARE), shared=True)

    def map(self, task: Callable[[Any], Any], items: Sequence[Any], tick: Tick) -> list[Any]:
        # Dask starts with the highest key, and the first strips are the heaviest.
        graph = {f"task-{len(items) - at:09}": (partial(task, i),) for at, i in enumerate(items)}
        return self._get(graph, list(graph), tick)

    def partitions(self, bag: Any, tick: Tick) -> list[Any]:
        keys = bag.__dask_keys__()
        return self._get(bag.__dask_optimize__(bag.__dask_graph__(), keys), keys, tick)

    def compute(self, *collections: Any) -> tuple[Any, ...]:
        return dask.compute(*collections, scheduler="threads", pool=self._pool)

    def require_visible(self, places: Iterable[Location]) -> None:
        """Threads see what the client sees."""

    def release_memory(self) -> None:
        self.memory.release()

    def _get(self, graph: Any, keys: list[Any], tick: Tick) -> list[Any]:
        wanted = set(keys)

        def after(key: Any, *_: Any) -> None:
            if key in wanted:
                tick()

        hooks = [(None, None, None, after, None)]
        return list(dask.threaded.get(graph, keys, pool=self._pool, callbacks=hooks))


@contextmanager
def open_executor(resources: Resources) -> Iterator[Executor]:
    """Use the given scheduler, else `workers` threads, else the active Client, else all cores."""
    # One BLAS thread per task: tasks fill the cores, and sums do not depend on their number.
    with threadpool_limits(1, "blas"), _choose(resources) as executor:
        try:
            yield executor
        finally:
            executor.release_memory()


@contextmanager
def _choose(resources: Resources) -> Iterator[Executor]:
    client = None if resources.workers or resources.scheduler else _active_client()
    if client or resources.scheduler:
        from distembed.runtime.cluster import open_cluster

        with open_cluster(client, resources) as cluster:
            yield cluster
        return
    workers = resources.workers or dask.system.CPU_COUNT
    budget = resources.memory or int(psutil.virtual_memory().total * _DEFAULT_MEMORY_SHARE)
    with ThreadPoolExecutor(workers, "distembed") as pool:
        yield Threads(pool, workers, budget)


def _active_client() -> Any:
    if "distributed" not in sys.modules:  # Then there is none, and the import is slow.
        return None
    try:
        return sys.modules["distributed"].get_client()
    except ValueError:
        return None
