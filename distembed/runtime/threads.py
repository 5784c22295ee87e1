"""Running tasks on threads in this process."""

import uuid
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import dask.local
import dask.system
import dask.threaded

from distembed.runtime import meter
from distembed.runtime.budget import Allowance, Budget, Need
from distembed.runtime.executor import Done, begin_stage, end_run
from distembed.store.location import Location
from distembed.store.memory import Memory


class Threads:
    """Dask's threaded scheduler. Kernels release the GIL, so threads use every core."""

    def __init__(self, pool: ThreadPoolExecutor, budget: Budget) -> None:
        self._pool, self.budget, self.workers = pool, budget, budget.threads
        self.memory = Memory(uuid.uuid4().hex, shared=True)
        self.scheduler: Any = self._schedule

    def prepare(self, stage: str, need: Need) -> Allowance:
        allowance = self.budget.allow(stage, need)
        self.workers = allowance.threads
        begin_stage(self.memory, allowance.held, self.budget.limit)
        return allowance

    def usage(self) -> dict[str, int]:
        return meter.combined([meter.stop(self.memory.run)])

    def map(
        self, task: Callable[[Any], Any], items: Sequence[Any], indices: Sequence[int], done: Done
    ) -> None:
        # Dask starts with the highest key, and the first strips are the heaviest.
        keys = {f"task-{len(items) - index:09}": index for index in indices}
        self._get({key: (partial(task, items[at]),) for key, at in keys.items()}, keys, done)

    def partitions(self, bag: Any, indices: Sequence[int], done: Done) -> None:
        every = bag.__dask_keys__()
        keys = {every[index]: index for index in indices}
        self._get(bag.__dask_optimize__(bag.__dask_graph__(), list(keys)), keys, done)

    def require_visible(self, places: Iterable[Location]) -> None:
        """Threads see what the client sees."""

    def release_memory(self) -> None:
        end_run(self.memory)

    def _get(self, graph: Any, keys: dict[Any, int], done: Done) -> None:
        left = dict(keys)

        def after(key: Any, result: Any, *_: Any) -> None:
            if key in left:
                done(left.pop(key), result)

        results = self._schedule(graph, list(keys), callbacks=[(None, None, None, after, None)])
        for key, result in zip(keys, results, strict=True):
            after(key, result)  # A partition that is plain data ran no task.

    def _schedule(self, graph: Any, keys: Any, **hooks: Any) -> Any:
        return dask.local.get_async(
            self._pool.submit,
            self.workers,
            graph,
            keys,
            pack_exception=dask.threaded.pack_exception,
            **hooks,
        )
