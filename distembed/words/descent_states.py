"""Saving the refinement's state, so that an interrupted run goes on from it."""

from __future__ import annotations

import time

from dask.delayed import Delayed

from distembed.linalg import workbench
from distembed.runtime.graphs import tasks
from distembed.runtime.work import Work
from distembed.store.arrays import read_array, write_arrays
from distembed.store.location import Location
from distembed.store.metadata import METADATA, read_attributes, write_group
from distembed.words.descent import Descent


class Checkpoints:
    """The state of the contexts' strips, saved as often as the solver's."""

    def __init__(self, work: Work, strips: int) -> None:
        self._work, self._strips, self._saved = work, range(strips), time.monotonic()
        self._folder = work.temporary / "passes"

    def save(self, states: list[Delayed], losses: list[float]) -> None:
        if time.monotonic() - self._saved >= workbench.CHECKPOINT_SECONDS:
            place = self._folder / len(losses)
            self._work.compute(
                *tasks("write-state", _write, [(place / n, states[n]) for n in self._strips])
            )
            write_group(place, {"losses": losses})
            for name in set(self._folder.children()) - {place.name}:
                (self._folder / name).remove()
            self._saved = time.monotonic()

    def restore(self) -> tuple[list[Delayed], list[float]] | None:
        for number in sorted(map(int, self._folder.children()), reverse=True):
            places = [self._folder / number / strip for strip in self._strips]
            saved = read_attributes(self._folder / number)
            if saved and all(self._work.has(place / METADATA) for place in places):
                return tasks("read-state", _read, zip(places)), saved["losses"]
        return None


def _write(place: Location, state: Descent) -> None:
    write_arrays(place, **state._asdict())


def _read(place: Location) -> Descent:
    return Descent(*(read_array(place / name) for name in Descent._fields))
