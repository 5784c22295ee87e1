"""The one runner that gives every stage its skipping, progress and timing."""

import logging
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from distembed.options import Resources
from distembed.runtime.executor import Executor, open_executor
from distembed.runtime.progress import StageProgress, progress_bars
from distembed.runtime.verifying import find_damage
from distembed.store.arrays import METADATA, write_group
from distembed.store.inventory import write_inventory
from distembed.store.lease import Lease, hold_lease
from distembed.store.location import Location
from distembed.store.manifest import SCRATCH, TOKEN_CACHE, Stage, claim, fingerprint, publish
from distembed.store.memory import Memory
from distembed.store.scratch import Scratch

logger = logging.getLogger(__name__)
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
    lease: Lease
    _sound: set[str] = field(default_factory=set)

    def stage(
        self, name: str, inputs: Sequence[Stage], settings: Any, make: Callable[[Work], Record]
    ) -> Stage:
        """Return the stage with these inputs and settings, making it unless it is there, whole.

        `make` writes the output and returns the record, which includes a short "summary".
        """
        folder = f"{name}-{fingerprint([stage.folder for stage in inputs], settings)}"
        progress = StageProgress(name, self.bars)
        finished = self._reusable(folder)
        stage = finished or self._make(folder, make, progress)
        self._sound.add(folder)
        progress.finish(stage.record["summary"], reused=finished is not None)
        return stage

    def publish(self, manifest: Mapping[str, Any]) -> None:
        self.lease.confirm()
        publish(self.root, manifest)

    def clear_bars(self) -> None:
        for bar in self.bars.task_ids if self.bars else ():
            self.bars.remove_task(bar)

    def _reusable(self, folder: str) -> Stage | None:
        stage = Stage.find(self.root, folder)
        if stage is None or folder in self._sound:
            return stage
        if not (damaged := find_damage(self.executor, self.root, folder)):
            return stage
        logger.warning("%s is missing or damaged, so its stage is made again.", damaged[0])
        for kind, part, *_ in (name.split("/") for name in damaged):
            if kind == TOKEN_CACHE:
                (self.root / kind / part / METADATA).remove()
        return None

    def _make(self, folder: str, make: Callable[[Work], Record], progress: StageProgress) -> Stage:
        self.lease.confirm()
        scratch = Scratch(self.root / SCRATCH / folder, self.executor.memory)
        record = make(Work(self.root / folder, scratch, self.executor, progress))
        scratch.clear()
        write_inventory(self.root, folder, record.get("parts", ()))
        record |= {"seconds": round(progress.seconds, 3), "tasks": progress.done}
        write_group(self.root / folder, record)
        return Stage.open(self.root, folder)


@contextmanager
def open_runner(root: Location, resources: Resources, progress: bool) -> Iterator[Runner]:
    with open_executor(resources) as executor, progress_bars(progress) as bars:
        claim(root)
        with hold_lease(root) as lease:
            executor.require_visible([root / METADATA])
            yield Runner(root, executor, resources, bars, lease)


@contextmanager
def open_job(name: str, folder: Location, resources: Resources, progress: bool) -> Iterator[Work]:
    """Run tasks outside a model. Their scratch is never held in memory, and goes at the end."""
    try:
        with open_executor(resources) as executor, progress_bars(progress) as bars:
            write_group(folder)
            executor.require_visible([folder / METADATA])
            yield Work(folder, Scratch(folder, Memory()), executor, StageProgress(name, bars))
    finally:
        folder.remove()
