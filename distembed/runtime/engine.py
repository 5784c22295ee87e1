"""The interface of what runs a graph: Dask's local scheduler, or a cluster.

`dask.compute` and `dask.persist` take the collections apart and put the results together. In
between they call the engine as their scheduler, which adds progress and the memory plan.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import dask
from dask.optimization import cull
from dask.task_spec import DataNode

from distembed.runtime.graphs import tasks
from distembed.runtime.memory import Allowance, MemoryBudget
from distembed.runtime.progress import StageProgress
from distembed.store.location import Location

# A Dask graph: the task, or the finished result, of each key.
Graph = dict[Any, Any]

# About how many stored objects one task of `Engine.map_batches` handles, when there are many.
_OBJECTS_PER_TASK = 256


@dataclass(frozen=True)
class RunSettings:
    """How a graph is run.

    Attributes
    ----------
    progress
        What counts the graph's tasks.
    allowance
        How many tasks run at once, and how many bytes of results may wait in memory.
    spill
        Where further results wait. Without it, all stay in memory.
    """

    progress: StageProgress | None = None
    allowance: Allowance | None = None
    spill: Location | None = None


class _PersistedResult(DataNode):
    """A result in the place of its task. Unlike a `DataNode`, it can be referred to weakly."""


class Engine(ABC):
    """Runs Dask collections: any mix of delayed values, arrays and bags.

    Graphs are not optimised. Fusing tasks would hide their names, and make them larger than the
    memory plan allows for.

    Attributes
    ----------
    budget
        The memory budget of the process that has the least for each thread.
    processes, threads
        How many processes run tasks, and how many threads they have in all.
    in_this_process
        Whether every task runs on a thread of the caller's process.
    scheduler
        What to give other libraries as Dask's `scheduler`, so that their graphs run here too.
    """

    budget: MemoryBudget
    processes: int
    threads: int
    in_this_process = False
    scheduler: Any

    def __init__(self) -> None:
        # What stands for each persisted key, for as long as some collection refers to it.
        self._persisted: WeakValueDictionary[Any, Any] = WeakValueDictionary()

    def compute(self, collections: Sequence[Any], settings: RunSettings | None = None) -> list[Any]:
        """Return the value of each collection, as `dask.compute` does."""
        return self._call_dask(dask.compute, self._compute, collections, settings)

    def persist(self, collections: Sequence[Any], settings: RunSettings | None = None) -> list[Any]:
        """Return each collection with its results in place of its tasks, as `dask.persist` does.

        This waits for the results, on a cluster too. They stay where they were computed for as
        long as a collection refers to them.
        """
        return self._call_dask(dask.persist, self._persist_and_remember, collections, settings)

    def map_batches(
        self, name: str, function: Callable[..., Any], names: Sequence[str]
    ) -> list[Any]:
        """Split the names of stored objects among tasks, and return each task's result."""
        one_for_each_thread = min(self.threads, len(names))
        count = max(one_for_each_thread, len(names) // _OBJECTS_PER_TASK)
        arguments = []
        for index in range(count):
            start = index * len(names) // count
            stop = (index + 1) * len(names) // count
            arguments.append((names[start:stop],))
        return self.compute(tasks(name, function, arguments))

    @abstractmethod
    def measured(self) -> AbstractContextManager[Callable[[], dict[str, int]]]:
        """Prepare for a stage, and yield a function that says what has been used since."""

    def require_visible(self, places: Iterable[Location]) -> None:  # noqa: B027
        """Raise unless every worker can see these objects. Threads see what the client sees."""

    def require_shared(self, place: Location) -> None:  # noqa: B027
        """Let no later task run on a worker that cannot see this object."""

    @abstractmethod
    def _compute(self, graph: Graph, keys: list[Any], settings: RunSettings) -> list[Any]:
        """Run the graph, and return the result of each key."""

    def _persist(self, graph: Graph, keys: list[Any], settings: RunSettings) -> list[Any]:
        """Run the graph, and return what stands for each key's result in later graphs."""
        results = self._compute(graph, keys, settings)
        # Dask would search a bare list or tuple for keys and functions, in every later graph.
        return [_PersistedResult(key, result) for key, result in zip(keys, results, strict=True)]

    def _persist_and_remember(
        self, graph: Graph, keys: list[Any], settings: RunSettings
    ) -> list[Any]:
        persisted = self._persist(graph, keys, settings)
        self._persisted.update(zip(keys, persisted, strict=True))
        return persisted

    def _call_dask(
        self,
        operation: Callable[..., Any],
        run: Callable[..., list[Any]],
        collections: Sequence[Any],
        settings: RunSettings | None,
    ) -> list[Any]:
        """Call `dask.compute` or `dask.persist`, with `run` as its scheduler."""
        scheduler = partial(self._schedule, run, settings or RunSettings())
        results = operation(*collections, scheduler=scheduler, optimize_graph=False, traverse=False)
        return list(results)

    def _schedule(
        self, run: Callable[..., list[Any]], settings: RunSettings, expression: Any, keys: list[Any]
    ) -> list[Any]:
        """Run the tasks that the keys need, except for those whose results are persisted."""
        graph = dict(expression.__dask_graph__())
        # A graph may get a key from a persisted collection and from the collection that it came
        # from. Dask would keep whichever it met last, and might compute the key again.
        graph.update(self._persisted)
        # Dask culls only as a part of optimising, and would order and send the unused tasks too.
        needed, _ = cull(graph, keys)
        return run(needed, keys, settings)
