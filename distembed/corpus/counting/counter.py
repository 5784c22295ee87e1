"""Counting the pairs of one segment of the text.

A pair belongs to the segment that has its target word. Its context may lie in a margin, which is
the rest of a line that the segment's edge cuts.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from distembed.corpus.counting.partial_counts import CountMerger, PartialCounts
from distembed.corpus.counting.windows import Window
from distembed.corpus.tokens.scanner import LINE_END, Tokens
from distembed.corpus.tokens.stream import LEFT, RIGHT, Chunk, Segment
from distembed.corpus.vocabulary import Lexicon, Vocabulary
from distembed.kernels.pairs import (
    BREAK,
    count_neighbours,
    draw_kept,
    group_positions,
    keep_only,
    look_up,
)
from distembed.runtime.graphs import ByTarget


class SegmentWords(NamedTuple):
    """A segment's words, as entries of the lexicon.

    Attributes
    ----------
    stream
        The words and line ends, with the margins.
    body
        Where the segment's own `chunks` lie in the stream.
    kept
        For each rate of subsampling, which of the stream's words it keeps.
    """

    stream: np.ndarray
    body: slice
    kept: Mapping[float, np.ndarray]
    chunks: Sequence[Chunk]


class Run(NamedTuple):
    """A sequence of words to count in, which starts and ends with a line end.

    The words from `first` up to `last` are targets. If `targets` marks some, only those are.
    `weights` are what a context adds at each distance.
    """

    stream: np.ndarray
    first: int
    last: int
    weights: tuple[int, ...]
    targets: np.ndarray | None = None


@dataclass(frozen=True)
class ContextKind:
    """What counts as a word's context. `CONTEXTS` lists them all.

    Attributes
    ----------
    runs
        Yields what to count of a segment.
    growth
        How many tokens those runs have for each of the text's.
    """

    runs: Callable[[SegmentWords, Window], Iterator[Run]]
    growth: int = 1


def nearby(text: SegmentWords, window: Window) -> Iterator[Run]:
    """A word's contexts are the words around it, once subsampling has closed the gaps."""
    if not window.subsample:
        yield Run(text.stream, text.body.start, text.body.stop, window.weights)
        return
    kept = text.kept[window.subsample]
    first = int(np.count_nonzero(kept[: text.body.start]))
    last = int(np.count_nonzero(kept[: text.body.stop]))
    yield Run(keep_only(text.stream, kept), first, last, window.weights)


NEARBY = ContextKind(nearby)


@dataclass(frozen=True)
class Numbering:
    """For each entry of the lexicon, its row and its column in each window, or one past the last.

    Windows are known by their `first_column`.
    """

    lexicon: Lexicon
    rows: np.ndarray
    columns: Mapping[int, np.ndarray]

    @classmethod
    def load(cls, vocabulary: Vocabulary, windows: Sequence[Window]) -> Numbering:
        lexicon = Lexicon.load(vocabulary)
        ranks = lexicon.context_of[:-1]  # The last entry is the line end.
        columns = {}
        for window in windows:
            seen = np.where(ranks < window.contexts, ranks, np.uint32(window.columns))
            columns[window.first_column] = np.append(seen, BREAK)
        return cls(lexicon, lexicon.row_of, columns)


@dataclass(frozen=True)
class SegmentCounter:
    """Counts the pairs whose target is in a segment and in one of some `strips` of rows.

    `kinds` has the kind of each of the merger's windows.
    """

    merger: CountMerger
    kinds: Sequence[ContextKind]
    strips: Sequence[int]
    seed: int

    def __call__(self, segment: Segment, numbering: Numbering) -> ByTarget:
        """Return the `PartialCounts` of each strip."""
        words = self._read_words(segment, numbering.lexicon)
        windows = zip(self.merger.windows, self.kinds, strict=True)
        runs = ((window, run) for window, kind in windows for run in kind.runs(words, window))
        return self.count(runs, numbering)

    def count(self, runs: Iterable[tuple[Window, Run]], numbering: Numbering) -> ByTarget:
        """Do the same for runs that have been read already, each with its window."""
        counted = ByTarget({strip: PartialCounts() for strip in self.strips})
        for window, run in runs:
            for strip, partial in self._count_run(run, window, numbering):
                counted[strip].setdefault(window.first_column, []).append(partial)
        return counted

    def _count_run(
        self, run: Run, window: Window, numbering: Numbering
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each strip's partial count.

        The kernel goes word by word rather than through the text, so that it adds to one row at a
        time, which stays in the cache.
        """
        strips = self.merger.rows
        column_bits = self.merger.column_bits
        rows = look_up(numbering.rows, run.stream, np.empty_like(run.stream))
        if run.targets is not None:
            rows[~run.targets] = strips.size
        starts, positions = group_positions(rows[run.first : run.last], run.first, strips.size)
        # The rows are not needed again, so the columns take their memory.
        columns = look_up(numbering.columns[window.first_column], run.stream, rows)

        occurrences = np.diff(starts).astype(np.int64)
        room = max(_most_entries(occurrences[span], run, window, column_bits) for span in strips)
        entries = np.empty(room + 1, np.uint32)
        weights = np.array(run.weights, np.uint64)
        right_offset = window.contexts if window.sided else 0
        sums = np.zeros(window.columns + right_offset + 1, np.uint64)
        for strip in self.strips:
            bounds = starts[strips[strip].start : strips[strip].stop + 1]
            offsets = count_neighbours(
                columns,
                bounds,
                positions,
                weights,
                right_offset,
                window.columns,
                column_bits,
                sums,
                entries,
            )
            partial = np.empty(len(offsets) + offsets[-1], np.uint32)
            np.add(offsets, len(offsets), out=partial[: len(offsets)])
            np.add(entries[: offsets[-1]], window.first_column, out=partial[len(offsets) :])
            yield strip, partial

    def _read_words(self, segment: Segment, lexicon: Lexicon) -> SegmentWords:
        left = self._margin(segment, LEFT, lexicon)
        right = self._margin(segment, RIGHT, lexicon)
        chunks = (chunk.tokens() for chunk in segment.body)
        tokens = Tokens.join([LINE_END, left, *chunks, right, LINE_END])
        body = slice(1 + len(left.ids), len(tokens.ids) - len(right.ids) - 1)

        position = segment.position - len(left.ids)
        words = lexicon.entries_of(tokens.spellings)
        kept = {}
        for rate in {window.subsample for window in self.merger.windows} - {0}:
            kept[rate] = self._draw(tokens, lexicon.chances(words, rate), position)
        stream = look_up(words, tokens.ids, tokens.ids)
        return SegmentWords(stream, body, kept, segment.body)

    def _margin(self, segment: Segment, side: int, lexicon: Lexicon) -> Tokens:
        """Read on until the line ends, or the margin holds a whole window of kept tokens."""
        reach = max(len(window.weights) for window in self.merger.windows)
        rate = max(window.subsample for window in self.merger.windows)
        end = segment.position + sum(chunk.length - chunk.lines for chunk in segment.body)
        length = 64 * reach
        while True:
            margin, ends_line = segment.margin(side, length)
            if ends_line or not rate:
                return margin
            chances = lexicon.chances(lexicon.entries_of(margin.spellings), rate)
            position = segment.position - length if side == LEFT else end
            if np.count_nonzero(self._draw(margin, chances, position)) >= reach:
                return margin
            length *= 8

    def _draw(self, tokens: Tokens, chances: np.ndarray, position: int) -> np.ndarray:
        """Say which tokens subsampling keeps. `position` is the first word's in the corpus."""
        return draw_kept(tokens.ids, chances, position, np.uint64(self.seed))


def _most_entries(occurrences: np.ndarray, run: Run, window: Window, column_bits: int) -> int:
    """Return how many entries some rows can need, given how often their words occur."""
    distinct = np.minimum(occurrences * 2 * len(run.weights), window.columns).sum()
    largest_count = 0xFFFFFFFF >> column_bits
    overflow = int(occurrences.sum()) * 2 * sum(run.weights) // largest_count
    return int(distinct) + overflow
