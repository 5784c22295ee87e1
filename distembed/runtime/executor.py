"""What runs tasks, and what each of its processes does between stages."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

import psutil

from distembed.runtime import meter
from distembed.runtime.budget import Allowance, Budget, Need
from distembed.store.location import Location
from distembed.store.memory import Memory

Done = Callable[[int, Any], None]
_OBJECTS_PER_TASK = 256


class Executor(Protocol):
    """Runs independent tasks, and calls `done` with each one's index and result as it ends."""

    workers: int
    budget: Budget
    memory: Memory
    scheduler: Any  # For Dask collections.

    def prepare(self, stage: str, need: Need) -> Allowance:
        """Fit every process to a stage, and start measuring it."""

    def usage(self) -> dict[str, int]:
        """Return what the stage has used."""

    def map(
        self, task: Callable[[Any], Any], items: Sequence[Any], indices: Sequence[int], done: Done
    ) -> None:
        """Run the task on the items at these indices."""

    def partitions(self, bag: Any, indices: Sequence[int], done: Done) -> None:
        """Compute some partitions of a dask.bag."""

    def require_visible(self, places: Iterable[Location]) -> None:
        """Raise unless every worker can see these objects."""

    def release_memory(self) -> None: ...


def in_shares(executor: Executor, task: Callable[[Any], Any], names: Sequence[Any]) -> list[Any]:
    """Spread housekeeping on many objects over the workers, and return each share's result."""
    count = max(min(executor.workers, len(names)), len(names) // _OBJECTS_PER_TASK)
    results: dict[int, Any] = {}
    if count:
        executor.map(
            task, [names[at::count] for at in range(count)], range(count), results.__setitem__
        )
    return [results[at] for at in range(count)]


def begin_stage(memory: Memory, held: int, limit: int) -> None:
    memory.resize(held)
    if psutil.Process().memory_info().rss > limit // 4:
        meter.return_freed_memory()
    meter.start(memory.run)


def end_run(memory: Memory) -> None:
    meter.stop(memory.run)
    memory.release()
