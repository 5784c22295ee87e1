"""What a running stage has: workers, scratch space, and its finished tasks from an earlier run."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import astuple, dataclass, replace
from functools import partial
from typing import Any, TypeVar

from distembed.errors import DamagedModelError, InputError, LockedError, WorkerError
from distembed.runtime.budget import Need
from distembed.runtime.executor import Done, Executor, in_shares
from distembed.runtime.journal import Journal
from distembed.runtime.progress import StageProgress
from distembed.store.location import Location
from distembed.store.memory import Memory
from distembed.store.scratch import Scratch
from distembed.version import __version__

Item = TypeVar("Item")
Result = TypeVar("Result")
_RESULTS_PER_WORKER = 4


@dataclass(frozen=True)
class Sizing:
    """All that a stage may use to cut its work into tasks, so that a rerun cuts it alike."""

    workers: int
    task_bytes: int
    partition_size: int

    @property
    def folder(self) -> str:
        return "_".join(map(str, [__version__, *astuple(self)]))

    def resumed_among(self, folders: Sequence[str]) -> Sizing:
        """Return an interrupted run's sizing if its tasks still fit, or else this one."""
        for version, *numbers in (folder.split("_") for folder in folders):
            if version == __version__:
                earlier = Sizing(*map(int, numbers))
                fits = earlier.task_bytes <= self.task_bytes
                if fits and earlier.partition_size == self.partition_size:
                    return earlier
        return self


@dataclass(frozen=True)
class Work:
    """Runs a stage's tasks. Each must be safe to run twice, and they must come in a fixed order."""

    location: Location
    scratch: Scratch
    executor: Executor
    progress: StageProgress
    sizing: Sizing
    journal: Journal
    resumed: bool
    recorded: bool = True

    @property
    def memory(self) -> Memory:
        return self.executor.memory

    def unrecorded(self) -> Work:
        """Return work whose results stay out of the journal, for a stage that resumes itself."""
        return replace(self, recorded=False)

    def map(self, task: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Run a picklable task on each item, and return the results in order."""
        listed = list(items)
        return self._round(
            len(listed), lambda left, done: self.executor.map(task, listed, left, done)
        )

    def stream(self, task: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """Like `map`, but hold only a few results per worker at a time."""
        wave = _RESULTS_PER_WORKER * self.sizing.workers
        for start in range(0, len(items), wave):
            self.progress.ahead = max(0, len(items) - start - wave)
            results = self.map(task, items[start : start + wave])
            if self.recorded:
                self.journal.settle()
            yield from results

    def together(self, *tasks: Callable[[], Any]) -> list[Any]:
        """Run different tasks side by side."""
        return self.map(operator.call, tasks)

    def gather(self, bag: Any) -> list[Any]:
        """Return the elements of a dask.bag."""
        parts = self._round(
            bag.npartitions, lambda left, done: self.executor.partitions(bag, left, done)
        )
        return [item for part in parts for item in part]

    def _round(self, count: int, run: Callable[[list[int], Done], None]) -> list[Any]:
        results = self.journal.next_round() if self.recorded else {}
        self.progress.plan(count - len(results), skipped=len(results))

        def done(index: int, result: Any) -> None:
            results[index] = result
            self.progress.tick()
            if self.recorded:
                self.journal.add(index, result)

        if left := [index for index in range(count) if index not in results]:
            run(left, done)
        return [results[index] for index in range(count)]


@contextmanager
def open_work(
    location: Location,
    scratch: Scratch,
    executor: Executor,
    progress: StageProgress,
    need: Need,
    partition_size: int,
) -> Iterator[Work]:
    """Start or resume work. Its scratch goes when it succeeds, and stays when it is interrupted."""
    allowance = executor.prepare(progress.name, need)
    folders = scratch.location.children()
    sizing = Sizing(executor.workers, allowance.task, partition_size).resumed_among(folders)
    for stale in set(folders) - {sizing.folder}:
        scratch.discard(stale)
    own = Scratch(scratch.location / sizing.folder, scratch.memory)
    journal = Journal(own)
    try:
        yield Work(location, own, executor, progress, sizing, journal, sizing.folder in folders)
    except LockedError:
        raise
    except BaseException as error:
        # Scratch may be what is damaged, and bad input will be changed.
        useless = isinstance(error, DamagedModelError | InputError)
        with suppress(OSError):
            if useless and not isinstance(error, WorkerError):
                scratch.clear()
            else:
                journal.save_if_begun()
        raise
    if not own.location.is_local:  # Listing and deleting all of it would keep the client waiting.
        in_shares(executor, partial(_remove, own.location), own.location.children())
    scratch.clear()


def _remove(folder: Location, names: Sequence[str]) -> None:
    for name in names:
        (folder / name).remove()
