"""Counting every neighbour of some words, with no cap on the contexts and no subsampling."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
import scipy.sparse
from dask.delayed import Delayed

from distembed.corpus.counting.cooccurrence import count_merger, cut_segments
from distembed.corpus.counting.counter import NEARBY, Numbering, Run, SegmentCounter
from distembed.corpus.counting.partial_counts import CountMerger, PartialCounts
from distembed.corpus.counting.windows import Window
from distembed.corpus.texts import Text
from distembed.corpus.tokens.excerpts import excerpts_of
from distembed.corpus.tokens.scanner import LINE_END, Tokens
from distembed.corpus.tokens.spellings import Spellings
from distembed.corpus.tokens.stream import Chunk, Segment, segments_of
from distembed.corpus.vocabulary import Lexicon, Vocabulary
from distembed.kernels.pairs import BREAK, look_up
from distembed.runtime.graphs import ByTarget, shuffle, task, tasks
from distembed.runtime.stage_context import StageContext
from distembed.store.tiles import Strips


def count_all_neighbours(
    ctx: StageContext,
    text: Text,
    vocabulary: Vocabulary,
    words: np.ndarray,
    strips: Strips,
    distance_weights: tuple[int, ...],
) -> list[Delayed]:
    """Return a CSR matrix for each strip of `words`, in units of one adjacent pair.

    `words` and the matrices' columns are numbered as the vocabulary's `words` are.
    """
    known = vocabulary.array("counts").shape[0]
    window = Window(distance_weights, subsample=0, contexts=known, sided=False, first_column=0)
    merger = count_merger(ctx, strips, Strips((0, known)), [window])
    numbers = range(len(strips))
    counter = SegmentCounter(merger, [NEARBY], numbers, seed=0)

    numbering = task("number-words", _numbering, vocabulary, words)
    spans = [segment.span for segment in cut_segments(ctx, text, known)]
    by_chunk = segments_of(text)
    arguments = [(counter, by_chunk[span], numbering) for span in spans]
    counted = tasks("count-neighbours", _count_around, arguments)
    sources = shuffle("neighbours", counted, numbers, merger.add)
    return tasks("add-neighbours", _added, [(merger, strip, sources[strip]) for strip in numbers])


def _count_around(counter: SegmentCounter, chunks: list[Segment], numbering: Numbering) -> ByTarget:
    """The words are usually a tiny part of the text, so each chunk is first cut down to them."""
    [window] = counter.merger.windows

    def are_sought(spellings: Spellings) -> np.ndarray:
        return numbering.rows[numbering.lexicon.entries_of(spellings)] < counter.merger.rows.size

    # Each chunk is also the margin of the one before it and of the one after it.
    read = lru_cache(maxsize=2)(Chunk.tokens)
    texts = [LINE_END]
    are_targets = [np.zeros(1, bool)]
    for chunk in chunks:
        tokens, in_body = excerpts_of(chunk, are_sought, len(window.weights), read)
        texts.append(tokens)
        are_targets.append(np.zeros(len(tokens.ids), bool))
        are_targets[-1][in_body] = True

    read.cache_clear()
    joined = Tokens.join(texts)
    del texts
    stream = look_up(numbering.lexicon.entries_of(joined.spellings), joined.ids, joined.ids)
    run = Run(stream, 0, len(stream), window.weights, np.concatenate(are_targets))
    return counter.count([(window, run)], numbering)


def _numbering(vocabulary: Vocabulary, words: np.ndarray) -> Numbering:
    """The lexicon ends with an entry for unknown words, and one for line ends."""
    lexicon = Lexicon.load(vocabulary)
    known = len(lexicon.counts)
    rows = np.full(known + 2, len(words), np.uint32)
    rows[words] = np.arange(len(words))
    contexts = vocabulary.read("uncapped_contexts")
    columns = np.full(known + 2, known, np.uint32)
    columns[contexts] = contexts
    columns[-1] = BREAK
    return Numbering(lexicon, rows, {0: columns})


def _added(merger: CountMerger, strip: int, sources: list[PartialCounts]) -> scipy.sparse.csr_array:
    [[partial]] = merger.add(strip, sources).values()
    height = merger.rows.width(strip)
    offsets, entries = np.split(partial, [height + 1])
    counts = (entries >> merger.column_bits).astype(np.int64)
    columns = (entries & ((1 << merger.column_bits) - 1)).astype(np.int32)
    indptr = (offsets - offsets[0]).astype(np.int32)
    matrix = scipy.sparse.csr_array((counts, columns, indptr), (height, merger.columns.size))
    matrix.sum_duplicates()  # This also sorts the columns, whose order depended on the segments.
    adjacent_pair = merger.windows[0].weights[0]
    matrix.data = (matrix.data / adjacent_pair).astype(np.float32)
    return matrix
