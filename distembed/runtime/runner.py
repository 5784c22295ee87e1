"""The one runner that gives every stage its skipping, progress and timing."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from distembed.options import Resources
from distembed.runtime.executor import Executor, open_executor
from distembed.runtime.progress import StageProgress, progress_bars
from distembed.store.arrays import write_group
from distembed.store.location import Location
from distembed.store.manifest import SCRATCH, Stage, claim, fingerprint
from distembed.store.memory import Memory
from distembed.store.scratch import Scratch

Item = TypeVar("Item")
Result = TypeVar("Result")
Record = dict[str, Any]
_RESULTS_PER_WORKER = 4


@dataclass(frozen=True)
class Work:
    """What a running stage has: a place for its output, scratch space and workers."""

    location: Location
    scratch: Scratch
    executor: Executor
    progress: StageProgress

    @property
    def memory(self) -> Memory:
        return self.executor.memory

    def map(self, task: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Run a picklable task on each item. Tasks must be safe to run twice."""
        items = list(items)
        self.progress.plan(len(items))
        return self.executor.map(task, items, self.progress.tick) if items else []

    def stream(self, task: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """Like `map`, but hold only a few results per worker at a time."""
        self.progress.plan(len(items))
        wave = _RESULTS_PER_WORKER * self.executor.workers
        for start in range(0, len(items), wave):
            yield from self.executor.map(task, items[start : start + wave], self.progress.tick)

    def together(self, *tasks: Callable[[], Any]) -> list[Any]:
        """Run different tasks side by side."""
        return self.map(operator.call, tasks)

    def gather(self, bag: Any) -> list[Any]:
        """Return the elements of a dask.bag."""
        self.progress.plan(bag.npartitions)
        return [item for part in self.executor.partitions(bag, self.progress.tick) for item in part]


@dataclass(frozen=True)
class Runner:
    """Runs the stages of models in one folder."""

    root: Location
    executor: Executor
    resources: Resources
    bars: Any

    def stage(
        self, name: str, inputs: Sequence[Stage], settings: Any, make: Callable[[Work], Record]
    ) -> Stage:
        """Return the stage with these inputs and settings, making it unless it is finished.

        `make` writes the output and returns the record, which includes a short "summary".
        """
        folder = f"{name}-{fingerprint([stage.folder for stage in inputs], settings)}"
        progress = StageProgress(name, self.bars)
        finished = Stage.find(self.root, folder)
        stage = finished or self._make(folder, make, progress)
        progress.finish(stage.record["summary"], reused=finished is not None)
        return stage

    def clear_bars(self) -> None:
        for bar in self.bars.task_ids if self.bars else ():
            self.bars.remove_task(bar)

    def _make(self, folder: str, make: Callable[[Work], Record], progress: StageProgress) -> Stage:
        scratch = Scratch(self.root / SCRATCH / folder, self.executor.memory)
        record = make(Work(self.root / folder, scratch, self.executor, progress))
        scratch.clear()
        record |= {"seconds": round(progress.seconds, 3), "tasks": progress.done}
        write_group(self.root / folder, record)
        return Stage.open(self.root, folder)


@contextmanager
def open_runner(root: Location, resources: Resources, progress: bool) -> Iterator[Runner]:
    with open_executor(resources) as executor, progress_bars(progress) as bars:
        claim(root)
        yield Runner(root, executor, resources, bars)


@contextmanager
def open_job(name: str, folder: Location, resources: Resources, progress: bool) -> Iterator[Work]:
    """Run tasks outside a model. Their scratch is never held in memory, and goes at the end."""
    try:
        with open_executor(resources) as executor, progress_bars(progress) as bars:
            yield Work(folder, Scratch(folder, Memory()), executor, StageProgress(name, bars))
    finally:
        folder.remove()
