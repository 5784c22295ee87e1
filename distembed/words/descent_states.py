"""Where the refinement's contexts start: at a checkpoint, or where an earlier release left them."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from dask.delayed import Delayed

from distembed.corpus.lexicon import Lexicon
from distembed.corpus.vocabulary import Vocabulary
from distembed.linalg import workbench
from distembed.linalg.procrustes import rotation_onto
from distembed.runtime.graphs import task, tasks
from distembed.runtime.work import Work
from distembed.store.arrays import read_array, write_array, write_arrays
from distembed.store.location import Location
from distembed.store.manifest import AnyStage
from distembed.store.metadata import METADATA, read_attributes, write_group
from distembed.store.tiles import Strips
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


@dataclass(frozen=True)
class WarmRefinement:
    """Take this many `passes`, from the moves that the `previous` release's stages hold."""

    passes: int
    previous: Mapping[str, AnyStage]

    def source(self, dim: int) -> AnyStage | None:
        stage = self.previous.get("refinement")
        return stage if stage and stage.record.get("kept_moves") == dim else None

    def moved(self, states: list[Delayed], strips: Strips, vocabulary: Vocabulary) -> list[Delayed]:
        earlier = self.previous["refinement"], self.previous["vocabulary"]
        moves = task("carry-moves", _carried_moves, *earlier, vocabulary, states)
        return tasks(
            "start-moved", _moved, [(own, moves, strips[at]) for at, own in enumerate(states)]
        )


def keep_moves(place: Location, states: Sequence[Descent]) -> None:
    for name in ("vectors", "origins"):
        values = np.concatenate([getattr(state, name) for state in states])
        write_array(place / f"context_{name}", values, "leading_word", "dimension_and_bias")


def _carried_moves(
    old: AnyStage, old_words: Vocabulary, new_words: Vocabulary, states: Sequence[Descent]
) -> np.ndarray:
    """Return how far each word was moved from its start, turned to the new starts."""
    origins, starts = old.read("context_origins"), np.concatenate([s.origins for s in states])
    before, now = Lexicon.load(old_words), Lexicon.load(new_words)
    entries = new_words.read("targets")[: len(starts)]
    rows = before.row_of[before.words_of(now.spellings.take(entries))]
    rows, known = rows[rows < len(origins)], rows < len(origins)
    moves = np.zeros_like(starts)
    moves[known] = (old.read("context_vectors") - origins)[rows]
    moves[:, :-1] @= rotation_onto(origins[rows, :-1], starts[known, :-1])
    return moves


def _moved(state: Descent, moves: np.ndarray, span: slice) -> Descent:
    return state._replace(vectors=state.vectors + moves[span])
