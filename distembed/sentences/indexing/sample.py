"""The `sample` stage: the passages that the encoder learns from, and the terms that get vectors.

Passages are drawn by the hashes of their text, so the sample does not depend on the segments, or
on the order of the corpus. A collection of up to some 250,000 passages is taken whole.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed

from distembed.corpus.tokens.terms import Analyser
from distembed.errors import InputError
from distembed.kernels.spans import GOLDEN
from distembed.model.model import Model
from distembed.model.retrieval.encoder import inverse_frequencies
from distembed.model.retrieval.segments import Passages, Ragged, StoredSegment
from distembed.runtime.graphs import task, tasks, tree
from distembed.runtime.memory import MB, MemoryNeed
from distembed.runtime.stage import Stage, StageCost, StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.sentences.indexing.analysis import analyse, term_counts
from distembed.sentences.indexing.documents import CorpusRecord
from distembed.store.arrays import write_array
from distembed.store.location import Location
from distembed.store.manifest import AnyStage, StoredStage, fingerprint

# The sample has at most about this many documents, and this many bytes of text.
MOST_DOCUMENTS = 1 << 18
MOST_BYTES = 100 * MB
# The most terms that get vectors. Rarer ones are found by their exact scores alone.
MOST_TERMS = 1 << 16
# So many of a general model's most frequent words get vectors, even if the collection lacks them.
_GENERAL_WORDS = 30_000
# The memory that joining the sample takes for each byte of its text.
_MEMORY_PER_BYTE = 7


class SampleRecord(StageRecord):
    """`sequences` has so many `passages`, and then both sides of so many `pairs` in turn."""

    passages: int
    pairs: int
    terms: int
    tokens: int


Sample = StoredStage[SampleRecord]


@dataclass(frozen=True)
class Teaching:
    """What the encoder learns from besides the collection: pairs of texts, and a general model."""

    pairs: Sequence[tuple[str, str]]
    general: Model | None

    def fingerprint(self) -> str:
        general = self.general.internal.vectors_identity if self.general else None
        return fingerprint(self.pairs, general)


class _Drawn(NamedTuple):
    """Passages, sorted by their keys, which are distinct and as good as random."""

    keys: np.ndarray
    passages: Passages

    def __sizeof__(self) -> int:
        return self.keys.nbytes + self.passages.__sizeof__()


def read_sequences(sample: Sample) -> Ragged:
    """Return the sample's rows, as the numbers of those terms that have vectors."""
    return Ragged(sample.read("sequences"), sample.read("lengths"))


def sample_stage(
    corpus: CorpusRecord, analyser: Analyser, teaching: Teaching
) -> Stage[SampleRecord]:
    share = min(1, MOST_DOCUMENTS / corpus["rows"], MOST_BYTES / corpus["size"])
    task_bytes = 60 * MB + int(_MEMORY_PER_BYTE * share * corpus["size"]) // 2
    return Stage(
        "sample",
        SampleRecord,
        inputs=("corpus",),
        settings=teaching.fingerprint(),
        graph=partial(_graph, share, analyser, teaching),
        cost=lambda _: StageCost(MemoryNeed(task_bytes)),
    )


def _graph(
    share: float, analyser: Analyser, teaching: Teaching, ctx: StageContext, corpus: AnyStage
) -> Delayed:
    segments = [StoredSegment.named(corpus.root, name) for name in corpus.record["parts"]]
    drawn = tasks("draw-passages", partial(_draw, share), zip(segments))
    joined = tree("join-passages", _join, drawn, fan_in=10)
    return task("choose-terms", _store, ctx.location, analyser, teaching, joined)


def _draw(share: float, segment: StoredSegment) -> _Drawn:
    hashes, passage_counts = segment.documents()
    by_document = Ragged(np.repeat(hashes, passage_counts), passage_counts)
    # Steps of the golden ratio spread a long document's passages evenly over all keys.
    keys = by_document.values + by_document.positions().astype(np.uint64) * GOLDEN
    highest_key = np.uint64(min(int(share * 2**64), 2**64 - 1))
    chosen = np.flatnonzero(keys <= highest_key)
    chosen = chosen[np.argsort(keys[chosen])]
    return _Drawn(keys[chosen], segment.passages().take(chosen))


def _join(parts: Sequence[_Drawn]) -> _Drawn:
    """Merge samples. A text that several segments hold is taken once."""
    keys, first_rows = np.unique(np.concatenate([part.keys for part in parts]), return_index=True)
    joined = Passages.join([part.passages for part in parts])
    return _Drawn(keys, Passages(joined.sequences.take(first_rows), joined.terms, joined.words))


def _store(place: Location, analyser: Analyser, teaching: Teaching, drawn: _Drawn) -> SampleRecord:
    """Choose the terms that get vectors, and store the sample as their numbers."""
    sampled = drawn.passages
    pair_texts = [text for pair in teaching.pairs for text in pair]
    general_words = []
    if teaching.general:
        general_words = teaching.general.internal.first_words(_GENERAL_WORDS)
    everything = sampled
    if pair_texts or general_words:
        lines = "".join(" ".join(text.split()) + "\n" for text in [*pair_texts, *general_words])
        everything = Passages.join([sampled, analyse(lines.encode(errors="replace"), analyser)])
    row_count = len(sampled.sequences) + len(pair_texts)
    sequences = everything.sequences
    if general_words:
        sequences = sequences.take(np.arange(row_count))

    term_count = len(everything.terms)
    holders = np.bincount(term_counts(sequences, term_count).indices, minlength=term_count)
    counts = np.bincount(sequences.values, minlength=term_count)
    chosen = _chosen_terms(everything, holders, counts, analyser)
    numbers = np.full(term_count, -1, np.int32)
    numbers[chosen] = np.arange(len(chosen))
    renumbered = Ragged(numbers[sequences.values], sequences.lengths)
    known = renumbered.where(renumbered.values >= 0)

    write_array(place / "sequences", known.values.astype(np.uint16))
    write_array(place / "lengths", known.lengths)
    write_array(place / "words", everything.words[chosen], "word")
    write_array(place / "terms", everything.terms[chosen], "word")
    write_array(place / "counts", np.maximum(counts[chosen], 1), "word")
    write_array(place / "idfs", inverse_frequencies(holders[chosen], row_count), "word")
    write_array(place / "is_own", np.isin(everything.terms[chosen], sampled.terms), "word")
    return {
        "summary": f"{len(sampled.sequences):,} passages, {len(chosen):,} terms",
        "passages": len(sampled.sequences),
        "pairs": len(teaching.pairs),
        "terms": len(chosen),
        "tokens": len(sequences.values),
    }


def _chosen_terms(
    passages: Passages, holders: np.ndarray, counts: np.ndarray, analyser: Analyser
) -> np.ndarray:
    """Return the terms that most passages hold, without stop words, by falling count."""
    stop_terms = np.array(list(analyser.stop_terms), np.uint64)
    candidates = np.flatnonzero(~np.isin(passages.terms, stop_terms))
    if not len(candidates):
        raise InputError(
            "The corpus holds no words but stop words. Check its paths and --text-field, or pass "
            "--language none."
        )
    chosen = candidates[np.argsort(-holders[candidates], kind="stable")[:MOST_TERMS]]
    by_word = chosen[np.argsort(passages.words[chosen])]
    return by_word[np.argsort(-np.maximum(counts[by_word], 1), kind="stable")]
