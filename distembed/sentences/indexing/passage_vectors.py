"""The `passages` stage: the encoder's vector for every passage, stored beside its segment.

A segment's vectors last as long as the segment and the encoder do.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed

from distembed.corpus.token_cache import valid_entries
from distembed.kernels.panels import aligned_zeros
from distembed.kernels.sparse import add_product
from distembed.model.retrieval.encoder import WIDTH, saturated
from distembed.model.retrieval.segments import Ragged, StoredSegment, write_cache_entry
from distembed.model.retrieval.term_scores import find_sorted
from distembed.runtime.graphs import after, task, tasks
from distembed.runtime.memory import MB, MemoryNeed
from distembed.runtime.stage import Stage, StageCost, StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.sentences.indexing.analysis import term_counts
from distembed.sentences.indexing.segment_upkeep import whole_entries
from distembed.store.layout import TOKEN_CACHE
from distembed.store.location import Location
from distembed.store.manifest import AnyStage, fingerprint
from distembed.store.tiles import Tile

# So many passages' vectors are in float32 at once.
PASSAGES_AT_ONCE = 4096
_LARGEST_INT8 = 127


class PassagesRecord(StageRecord):
    """`parts` names the cache's entry with the vectors of each of the corpus's segments."""

    parts: list[str]


class TermTable(NamedTuple):
    """The encoder, for a whole segment at a time: its sorted terms, their rows, and the vectors."""

    terms: np.ndarray
    rows: np.ndarray
    vectors: np.ndarray

    @classmethod
    def load(cls, vocabulary: AnyStage, vectors: AnyStage) -> TermTable:
        terms = vocabulary.read("terms")
        rows = np.argsort(terms)
        return cls(terms[rows], rows, vectors.read("vectors"))

    def known_sequences(self, segment: StoredSegment) -> Ragged:
        """Return each passage's terms as rows of the table, without those that have none."""
        indices, is_known = find_sorted(self.terms, segment.terms())
        sequences = segment.sequences()
        rows = Ragged(self.rows[indices].astype(np.int32)[sequences.values], sequences.lengths)
        return rows.where(is_known[sequences.values])

    def sums(self, sequences: Ragged) -> np.ndarray:
        """Return the vector of each sequence of rows, not normalised; shape (rows, WIDTH)."""
        counts, rows, offsets = term_counts(sequences, len(self.terms))
        sums = aligned_zeros(len(sequences), WIDTH)
        add_product(*Tile(saturated(counts), rows, offsets), self.vectors, sums)
        return sums


def passages_stage(
    corpus: AnyStage, vectors: AnyStage, encoder: str, trusted: AnyStage | None
) -> Stage[PassagesRecord]:
    """Declare the stage. `encoder` names the training, and stays when words are only dropped.

    The entries of the `trusted` stage are not read through for damage.
    """
    table_bytes = 4 * WIDTH * vectors.array("vectors").shape[0]
    need = MemoryNeed(96 * MB, resident=table_bytes)
    return Stage(
        "passages",
        PassagesRecord,
        inputs=("corpus", "vocabulary", "vectors"),
        settings=[encoder, corpus.record["parts"]],
        graph=partial(_graph, encoder, trusted),
        cost=lambda _: StageCost(need),
    )


def _graph(
    encoder: str,
    trusted: AnyStage | None,
    ctx: StageContext,
    corpus: AnyStage,
    vocabulary: AnyStage,
    vectors: AnyStage,
) -> Delayed:
    root = corpus.root
    segments = corpus.record["parts"]
    names = [fingerprint(encoder, segment) for segment in segments]
    stored = whole_entries(trusted)
    stored.update(valid_entries(ctx.engine, root, encoder, sorted(set(names) - stored)))
    table = task("load-encoder", TermTable.load, vocabulary, vectors)
    arguments = [
        (table, StoredSegment.named(root, segment), root / TOKEN_CACHE / name)
        for segment, name in zip(segments, names, strict=True)
        if name not in stored
    ]
    writes = tasks("encode-passages", partial(_encode, encoder), arguments)
    summary = f"encoded {len(arguments):,} of {len(names):,} segments"
    return after("passages-record", writes, {"summary": summary, "parts": names})


def _encode(encoder: str, table: TermTable, segment: StoredSegment, place: Location) -> None:
    """Store each vector in int8. Only its direction matters, so it is scaled to fill that range."""
    sequences = table.known_sequences(segment)
    vectors = np.empty((len(sequences), WIDTH), np.int8)
    for start in range(0, len(sequences), PASSAGES_AT_ONCE):
        rows = np.arange(start, min(start + PASSAGES_AT_ONCE, len(sequences)))
        sums = table.sums(sequences.take(rows))
        sums *= _LARGEST_INT8 / np.maximum(np.abs(sums).max(axis=1, keepdims=True), 1e-20)
        vectors[rows] = np.rint(sums)
    write_cache_entry(place, {"settings": encoder}, vectors=vectors)
