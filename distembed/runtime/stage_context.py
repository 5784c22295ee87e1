"""What a running stage has: an engine, its share of memory, and what an earlier run wrote."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from distembed.errors import DamagedModelError, InputError, WorkerError
from distembed.runtime.engine import Engine, RunSettings
from distembed.runtime.memory import MemoryNeed
from distembed.runtime.progress import StageProgress
from distembed.store.inventory import damaged_among, discard
from distembed.store.location import Location

# The share of the memory for held results that a stage may reserve. Dask does not place results
# evenly on its workers, and the allocator wastes some of the rest.
_HELD_SHARE = 0.8
# The folder, within the temporary one, for results that do not fit in memory.
_SPILL_FOLDER = "spill"


class StageContext:
    """Runs the graphs of one stage, within its memory allowance.

    Attributes
    ----------
    location
        The folder for the stage's output.
    temporary
        The folder for what only a resumed run needs, such as checkpoints.
    partition_size
        The bytes of text that one task reads.
    need, allowance
        What the stage asked of each process, and what it gets.
    threads
        How many of its tasks run at once, in all processes together.
    """

    def __init__(
        self,
        engine: Engine,
        progress: StageProgress,
        need: MemoryNeed,
        location: Location,
        temporary: Location | None = None,
        partition_size: int = 0,
    ) -> None:
        self.engine = engine
        self.progress = progress
        self.location = location
        self.temporary = location if temporary is None else temporary
        self.partition_size = partition_size
        self.need = need
        self.allowance = engine.budget.allow(progress.name, need)
        self.threads = self.allowance.threads if engine.budget.local else engine.threads

        spill = None if temporary is None else temporary / _SPILL_FOLDER
        self._settings = RunSettings(progress, self.allowance, spill)
        self._unreserved_bytes = self.allowance.held * engine.processes * _HELD_SHARE
        self._written_earlier: set[Location] = set()

    def compute(self, *collections: Any) -> list[Any]:
        """Return the value of each delayed value, array or bag, as `dask.compute` does."""
        return self.engine.compute(collections, self._settings)

    def persist(self, *collections: Any) -> list[Any]:
        """Compute collections and keep them in memory for later graphs, as `dask.persist` does.

        The stage must count them in its need, or `reserve` room for them.
        """
        return self.engine.persist(collections, self._settings)

    def reserve(self, size: float) -> bool:
        """Take room for persisting this many bytes, and return whether there was enough."""
        # Spilling a persisted result would free nothing, since its collection refers to it.
        self._settings = replace(self._settings, spill=None)
        if size > self._unreserved_bytes:
            return False
        self._unreserved_bytes -= size
        return True

    @contextmanager
    def reserved(self, size: float) -> Iterator[None]:
        """Keep up to this many bytes from being reserved within the block, for what comes after."""
        set_aside = min(size, self._unreserved_bytes)
        self._unreserved_bytes -= set_aside
        yield
        self._unreserved_bytes += set_aside

    def has(self, place: Location) -> bool:
        """Whether an interrupted run left this object, and it is valid.

        A group's metadata is written last, so it stands for the whole group.
        """
        return place in self._written_earlier

    def take_over(self, folder: Location) -> None:
        """Note the objects that an interrupted run left in a folder, and delete damaged ones."""
        names = list(folder.files())
        if not names:
            return
        damaged = self.engine.map_batches("verify", partial(damaged_among, folder), names)
        discard(folder, list(chain.from_iterable(damaged)))
        self._written_earlier.update(folder / name for name in folder.files())
        self.progress.resumed = True


@contextmanager
def resumed(ctx: StageContext) -> Iterator[StageContext]:
    """Start or resume a stage. Its temporary folder stays only if a later run can use it."""
    (ctx.temporary / _SPILL_FOLDER).remove()
    for folder in {ctx.location, ctx.temporary}:
        ctx.take_over(folder)
    try:
        yield ctx
    except WorkerError:
        raise  # The work so far is valid, and goes on once the worker is fixed.
    except (DamagedModelError, InputError):
        # The folder may be what is damaged, and bad input will be changed.
        with suppress(OSError):
            ctx.temporary.remove()
        raise
    ctx.temporary.remove()
