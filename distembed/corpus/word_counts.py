"""Counting words exactly. Tallies are split by hash, so no process holds all the rare ones."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from dask.delayed import Delayed

from distembed.corpus.texts import Text
from distembed.corpus.tokens.spellings import Spellings
from distembed.corpus.tokens.stream import Chunk, batches, chunks_of
from distembed.runtime.graphs import Pieces, shuffle, tasks
from distembed.runtime.stage_context import StageContext

Tally = tuple[Spellings, np.ndarray]
BYTES_PER_SPELLING = 100
_FEWEST_BUCKETS = 4
_MOST_SPELLINGS = 2_000_000  # In one task, so that there is work for workers that join.


def count_words(ctx: StageContext, text: Text, min_count: int) -> list[Delayed]:
    """Return for each bucket the tally of its frequent words, and the number of all its words."""
    chunks = chunks_of(text)
    sizes = [chunk.spelling_count for chunk in chunks]
    most = ctx.allowance.task // BYTES_PER_SPELLING
    groups = batches(sizes, min(most, _MOST_SPELLINGS, sum(sizes) / ctx.threads))
    buckets = max(-(-sum(sizes) // most), min(len(groups), _FEWEST_BUCKETS))
    tallies = tasks("count-words", _tally, [(chunks[group], buckets) for group in groups])
    shares = shuffle("words", tallies, range(buckets), _summed)
    return tasks("keep-frequent", _frequent, [(own, min_count) for own in shares])


def in_order(tallies: Sequence[Tally]) -> tuple[list[str], np.ndarray]:
    """Return the words and their counts, by falling count and then by code point."""
    words = Spellings.join([spellings for spellings, _ in tallies]).to_list()
    counts = np.concatenate([own for _, own in tallies])
    order = np.argsort(np.array(words, np.dtypes.StringDType()), kind="stable")
    order = order[np.argsort(-counts[order], kind="stable")]
    return [words[at] for at in order.tolist()], counts[order]


def _tally(chunks: Sequence[Chunk], buckets: int) -> Pieces:
    spellings, counts = _summed(None, [(chunk.spellings(), chunk.counts()) for chunk in chunks])
    # The high bits, because hash tables are indexed by the low ones.
    bucket_of = (spellings.hashes() >> np.uint64(40)) % np.uint64(buckets)
    words = np.flatnonzero((spellings.lengths > 0) & (counts > 0) & ~spellings.are_line_ends())
    words = words[np.argsort(bucket_of[words], kind="stable")]
    shares = np.split(words, np.searchsorted(bucket_of[words], np.arange(1, buckets)))
    starts, letters, lengths = spellings.starts(), spellings.letters, spellings.lengths
    return Pieces(
        enumerate(
            (Spellings.cut(letters, starts[own], lengths[own]), counts[own]) for own in shares
        )
    )


def _summed(_bucket: int | None, tallies: Sequence[Tally]) -> Tally:
    spellings = Spellings.join([spellings for spellings, _ in tallies])
    numbers, firsts = spellings.intern()
    totals = np.zeros(len(firsts), np.int64)
    np.add.at(totals, numbers, np.concatenate([counts for _, counts in tallies], dtype=np.int64))
    return spellings.take(firsts), totals


def _frequent(tallies: Sequence[Tally], min_count: int) -> tuple[Tally, int]:
    spellings, counts = _summed(None, tallies)
    frequent = np.flatnonzero(counts >= min_count)
    return (spellings.take(frequent), counts[frequent]), len(counts)
