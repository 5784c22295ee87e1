"""Counting words exactly, in bounded memory.

Most of a large corpus's distinct words occur once or twice, and there may be too many for one
process. So words are dealt into buckets by their hashes. Each bucket is added up apart from the
others, and gives up its rare words before the buckets meet.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed

from distembed.corpus.texts import Text
from distembed.corpus.tokens.spellings import Spellings
from distembed.corpus.tokens.stream import Chunk, batches, chunks_of
from distembed.kernels.orders import merge_order
from distembed.runtime.graphs import ByTarget, shuffle, tasks
from distembed.runtime.stage_context import StageContext

# The memory that adding up tallies takes for each of their spellings.
BYTES_PER_SPELLING = 100
# Even words that would fit in one bucket get this many, so that several workers add them up.
_FEWEST_BUCKETS = 16
# No task counts more spellings than this, so that there is work for workers that join later.
_MOST_SPELLINGS_PER_TASK = 2_000_000


class Tally(NamedTuple):
    """Spellings, and how often each occurs."""

    spellings: Spellings
    counts: np.ndarray


class FrequentWords(NamedTuple):
    """A bucket's words that reach the minimum count, sorted, and the number of all its words."""

    tally: Tally
    distinct: int


def count_words(ctx: StageContext, text: Text, min_count: int) -> list[Delayed]:
    """Return the `FrequentWords` of each bucket."""
    chunks = chunks_of(text)
    groups, bucket_count = plan_counting(ctx, chunks)
    counting = [(chunks[group], bucket_count) for group in groups]
    tallies = tasks("count-words", _count_chunks, counting)
    buckets = shuffle("words", tallies, range(bucket_count), _add_in_bucket)
    return tasks("keep-common", _finish_bucket, [(bucket, min_count) for bucket in buckets])


def plan_counting(ctx: StageContext, chunks: Sequence[Chunk]) -> tuple[list[slice], int]:
    """Return the chunks for each task to count, and the number of buckets.

    A bucket fits in a task's memory even if no two chunks have a word in common.
    """
    sizes = [chunk.spelling_count for chunk in chunks]
    total = sum(sizes)
    spellings_in_memory = ctx.allowance.task // BYTES_PER_SPELLING
    group_size = min(spellings_in_memory, _MOST_SPELLINGS_PER_TASK, total / ctx.threads)
    groups = batches(sizes, group_size)
    needed_buckets = math.ceil(total / spellings_in_memory)
    return groups, max(needed_buckets, min(len(groups), _FEWEST_BUCKETS))


def _count_chunks(chunks: Sequence[Chunk], bucket_count: int) -> ByTarget:
    tally = add_tallies(Tally(*chunk.counted_spellings()) for chunk in chunks)
    return ByTarget(enumerate(split_into_buckets(tally, bucket_count)))


def _add_in_bucket(_bucket: int, tallies: Sequence[Tally]) -> Tally:
    return add_tallies(tallies)


def _finish_bucket(tallies: Sequence[Tally], min_count: int) -> FrequentWords:
    return keep_frequent(add_tallies(tallies), min_count)


def add_tallies(tallies: Iterable[Tally]) -> Tally:
    """Return one tally, in which each spelling stands once."""
    tallies = list(tallies)
    spellings = Spellings.join([tally.spellings for tally in tallies])
    counts = np.concatenate([tally.counts for tally in tallies], dtype=np.int64)
    ids, first_occurrences = spellings.intern()
    totals = np.zeros(len(first_occurrences), np.int64)
    np.add.at(totals, ids, counts)
    return Tally(spellings.take(first_occurrences), totals)


def split_into_buckets(tally: Tally, bucket_count: int) -> list[Tally]:
    """Return a tally for each bucket, without line ends and tokens that were too long."""
    spellings, counts = tally
    is_word = (spellings.lengths > 0) & (counts > 0) & ~spellings.are_line_ends()
    # The high bits choose the bucket, because the low ones index the hash table within it.
    bucket_of = (spellings.hashes() >> np.uint64(40)) % np.uint64(bucket_count)
    words = np.flatnonzero(is_word)
    words = words[np.argsort(bucket_of[words], kind="stable")]
    bucket_edges = np.searchsorted(bucket_of[words], np.arange(1, bucket_count))

    starts = spellings.starts()  # `Spellings.take` would work these out again for each bucket.
    buckets = []
    for members in np.split(words, bucket_edges):
        chosen = Spellings.cut(spellings.letters, starts[members], spellings.lengths[members])
        buckets.append(Tally(chosen, counts[members]))
    return buckets


def keep_frequent(total: Tally, min_count: int) -> FrequentWords:
    """Drop the words that are rarer than `min_count` from a bucket's tally of the whole text."""
    spellings, counts = total
    frequent = np.flatnonzero(counts >= min_count)
    tally = Tally(spellings.take(frequent), counts[frequent])
    return FrequentWords(_in_order(tally, np.arange(len(frequent) + 1)), len(counts))


def sort_by_count(buckets: Sequence[FrequentWords]) -> Tally:
    """Return the words of all buckets, by falling count and then by code point."""
    tallies = [bucket.tally for bucket in buckets]
    spellings = Spellings.join([tally.spellings for tally in tallies])
    counts = np.concatenate([tally.counts for tally in tallies])
    edges = np.cumsum([0, *(len(tally.counts) for tally in tallies)])
    return _in_order(Tally(spellings, counts), edges)


def _in_order(tally: Tally, edges: np.ndarray) -> Tally:
    """Sort a tally, given the edges of its runs that are sorted already."""
    spellings, counts = tally
    order = merge_order(spellings.letters, spellings.starts(), spellings.lengths, counts, edges)
    return Tally(spellings.take(order), counts[order])
