"""What a running stage has: an engine, its share of memory, and what an earlier run wrote."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from dask.delayed import Delayed

from distembed.errors import DamagedModelError, InputError, WorkerError
from distembed.runtime.engine import Engine, RunSettings
from distembed.runtime.memory import MemoryNeed
from distembed.runtime.progress import StageProgress
from distembed.store.inventory import damaged_among, discard
from distembed.store.location import Location

# Dask does not place held values evenly, and the allocator wastes some of the rest.
_HELD_SHARE = 0.8


class StageContext:
    """Runs graphs whose output goes to `location`. What only a rerun needs goes to `temporary`."""

    def __init__(
        self,
        engine: Engine,
        progress: StageProgress,
        need: MemoryNeed,
        location: Location,
        temporary: Location | None = None,
        partition_size: int = 0,
    ) -> None:
        self.engine, self.progress, self.location = engine, progress, location
        self.temporary, self.partition_size = temporary or location, partition_size
        self.need, self.allowance = need, engine.budget.allow(progress.name, need)
        self.threads = self.allowance.threads if engine.budget.local else engine.threads
        self._settings = RunSettings(progress, self.allowance, temporary and temporary / "spill")
        self._room = self.allowance.held * engine.processes * _HELD_SHARE
        self._written: set[Location] = set()

    def compute(self, *collections: Any) -> list[Any]:
        return self.engine.compute(collections, self._settings)

    def persist(self, *collections: Any) -> list[Any]:
        """Compute values for later graphs. The stage's need must count them."""
        return self.engine.persist(collections, self._settings)

    def reserve(self, size: float) -> bool:
        """Take room for holding values across graphs, if there is enough."""
        self._settings = RunSettings(
            self.progress, self.allowance
        )  # Spilling what is held frees nothing.
        fits = size <= self._room
        self._room -= size * fits
        return fits

    @contextmanager
    def reserved(self, size: float) -> Iterator[None]:
        """Set room aside for what comes after."""
        self._room -= (aside := min(size, self._room))
        yield
        self._room += aside

    def hold(self, values: Sequence[Delayed], sizes: Sequence[float]) -> list[Delayed]:
        """Persist the values for which there is room. Each graph makes the others again."""
        chosen = [at for at, size in enumerate(sizes) if self.reserve(size)]
        held = dict(zip(chosen, self.persist(*(values[at] for at in chosen)), strict=True))
        return [held.get(at, value) for at, value in enumerate(values)]

    def has(self, place: Location) -> bool:
        """Whether an interrupted run left this object, whole. A group's metadata comes last."""
        return place in self._written

    def take_over(self, folder: Location) -> None:
        """Note the objects that an interrupted run left in a folder, and delete the damaged."""
        if names := list(folder.files()):
            found = self.engine.in_shares("verify", partial(damaged_among, folder), names)
            discard(folder, [name for share in found for name in share])
            self._written.update(folder / name for name in folder.files())
            self.progress.resumed = True


@contextmanager
def resumed(ctx: StageContext) -> Iterator[StageContext]:
    """Start or resume work. Its temporary folder stays only if it is interrupted."""
    (ctx.temporary / "spill").remove()
    for folder in {ctx.location, ctx.temporary}:
        ctx.take_over(folder)
    try:
        yield ctx
    except (DamagedModelError, InputError) as error:
        # The folder may be what is damaged, and bad input will be changed.
        if not isinstance(error, WorkerError):
            with suppress(OSError):
                ctx.temporary.remove()
        raise
    ctx.temporary.remove()
