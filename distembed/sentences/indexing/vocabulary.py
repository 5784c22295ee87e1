"""The words of an index's encoder, and dropping those that have left its collection."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from dask.delayed import Delayed

from distembed.model.retrieval.segments import StoredSegment
from distembed.model.retrieval.term_scores import find_sorted
from distembed.runtime.engine import Engine
from distembed.runtime.graphs import task
from distembed.runtime.memory import MB, MemoryNeed
from distembed.runtime.stage import Stage, StageCost, StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import write_array
from distembed.store.location import Location
from distembed.store.manifest import AnyStage
from distembed.store.vectors import write_whole_vectors

# The arrays with a value for each word. `is_own` marks those that came from the collection.
_WORD_ARRAYS = ("words", "terms", "counts", "idfs", "is_own")


def vocabulary_stage(source: str, dropped: Sequence[int] = ()) -> Stage[Any]:
    """Declare a vocabulary with the words of the stage `source`, but for the `dropped` rows."""

    def graph(ctx: StageContext, words: AnyStage) -> Delayed:
        return task("write-vocabulary", _copy_words, ctx.location, words, dropped)

    return Stage("vocabulary", StageRecord, (source,), dropped, graph)


def fewer_vectors_stage(vectors: AnyStage, dropped: Sequence[int]) -> Stage[Any]:
    """Declare the vectors that go with such a vocabulary."""

    def graph(ctx: StageContext, source: AnyStage) -> Delayed:
        return task("write-vectors", _copy_vectors, ctx.location, source, dropped)

    rows, width = vectors.array("vectors").shape
    need = MemoryNeed(16 * MB + 8 * rows * width)
    return Stage("vectors", StageRecord, ("vectors",), dropped, graph, lambda _: StageCost(need))


def departed_rows(engine: Engine, vocabulary: AnyStage, corpus: AnyStage) -> list[int]:
    """Return the rows of the words that came from the collection, and are in it no longer."""
    find = partial(_are_present, corpus.root, vocabulary.read("terms"))
    is_present = np.any(engine.map_batches("find-terms", find, corpus.record["parts"]), axis=0)
    return np.flatnonzero(vocabulary.read("is_own") & ~is_present).tolist()


def _are_present(root: Location, terms: np.ndarray, segments: Sequence[str]) -> np.ndarray:
    is_present = np.zeros(len(terms), bool)
    for name in segments:
        unseen = np.flatnonzero(~is_present)
        if len(unseen):
            segment_terms = StoredSegment.named(root, name).terms()
            _, is_in_segment = find_sorted(segment_terms, terms[unseen])
            is_present[unseen] = is_in_segment
    return is_present


def _copy_words(place: Location, source: AnyStage, dropped: Sequence[int]) -> Mapping[str, Any]:
    for name in _WORD_ARRAYS:
        values = np.delete(source.read(name), dropped)
        write_array(place / name, values, "word")
    for name in ("targets", "contexts"):
        write_array(place / name, np.arange(len(values)), "word")
    sizes = dict.fromkeys(["targets", "contexts"], len(values))
    return {"summary": f"{len(values):,} terms", "tokens": source.record["tokens"], **sizes}


def _copy_vectors(place: Location, source: AnyStage, dropped: Sequence[int]) -> Mapping[str, Any]:
    vectors = np.delete(source.read("vectors"), dropped, axis=0)
    write_whole_vectors(place, vectors)
    words, width = vectors.shape
    return {"summary": f"{words:,} x {width}", "losses": source.record["losses"]}
