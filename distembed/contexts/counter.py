"""Counting one segment's pairs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from distembed.contexts.windows import Window
from distembed.corpus.lexicon import Lexicon
from distembed.kernels.pairs import (
    BREAK,
    DRAW_REACH,
    count_neighbours,
    draw_kept,
    group_positions,
    look_up,
)
from distembed.store.tiles import Strips
from distembed.tokens.scanner import LINE_END, Tokens
from distembed.tokens.stream import Segment


class Run(NamedTuple):
    """Words, as entries of the lexicon, whose neighbours count from `first` up to `last`.

    The stream starts and ends with a line end.
    """

    stream: np.ndarray
    first: int
    last: int
    weights: tuple[int, ...]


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

    runs: Callable[[SegmentCounter, Window], Iterator[Run]]
    growth: int = 1


class SegmentCounter:
    """Counts the pairs whose target is in a segment. Their contexts may lie beyond it.

    Attributes
    ----------
    stream, body
        The words of the segment's `chunks` with their margins, and where the chunks lie in it.
    kept
        For each rate of subsampling, which of those words are drawn.
    """

    def __init__(
        self, segment: Segment, lexicon: Lexicon, windows: list[Window], seed: int
    ) -> None:
        self.chunks = segment.body
        self._lexicon, self._seed = lexicon, np.uint64(seed)
        left, right = (self._margin(segment, side, windows) for side in (-1, 1))
        body = (chunk.tokens() for chunk in segment.body)
        tokens = Tokens.join([LINE_END, left, *body, right, LINE_END])
        self.body = slice(1 + len(left.ids), len(tokens.ids) - len(right.ids) - 1)
        words = lexicon.words_of(tokens.spellings)
        self.kept = {
            w.subsample: self._draw(tokens, words, w.subsample) for w in windows if w.subsample
        }
        self.stream = look_up(words, tokens.ids, tokens.ids)

    def count(
        self, run: Run, window: Window, rows: Strips, strips: Sequence[int], column_bits: int
    ) -> Iterator[np.ndarray]:
        """Yield a partial count for some strips: its rows' offsets in it, then their entries."""
        columns = look_up(self._lexicon.row_of, run.stream, np.empty_like(run.stream))
        starts, positions = group_positions(columns[run.first : run.last], run.first, rows.size)
        columns = look_up(self._column_table(window), run.stream, columns)
        weights, window = np.array(run.weights, np.uint64), replace(window, weights=run.weights)
        sides = window.contexts * window.sided, window.columns
        occurrences = np.diff(starts).astype(np.int64)
        room = max(_most_entries(occurrences[strip], window, column_bits) for strip in rows)
        entries = np.empty(room + 1, np.uint32)
        for strip in map(rows.__getitem__, strips):
            bounds = starts[strip.start : strip.stop + 1]
            offsets = count_neighbours(
                columns, bounds, positions, weights, *sides, column_bits, entries
            )
            entries[: offsets[-1]] += np.uint32(window.first_column)
            yield np.concatenate([offsets + np.uint32(len(offsets)), entries[: offsets[-1]]])

    def _column_table(self, window: Window) -> np.ndarray:
        contexts = self._lexicon.context_of
        table = np.where(contexts < window.contexts, contexts, np.uint32(window.columns))
        table[-1] = BREAK
        return table

    def _draw(self, tokens: Tokens, words: np.ndarray, subsample: float) -> np.ndarray:
        chances = self._lexicon.chances(subsample)[words]
        return draw_kept(tokens.ids, tokens.spellings.hashes(), chances, self._seed)

    def _margin(self, segment: Segment, side: int, windows: list[Window]) -> Tokens:
        """Read on until the line ends, or the margin surely holds a window of kept tokens."""
        reach = max(len(window.weights) for window in windows)
        subsample = max(window.subsample for window in windows)
        length = 64 * (reach + DRAW_REACH)
        while True:
            margin, ends_line = segment.margin(side, length)
            if ends_line or not subsample:
                return margin
            kept = self._draw(margin, self._lexicon.words_of(margin.spellings), subsample)
            if np.count_nonzero(kept[DRAW_REACH:-DRAW_REACH]) >= reach:
                return margin
            length *= 8


def _most_entries(occurrences: np.ndarray, window: Window, column_bits: int) -> int:
    distinct = np.minimum(occurrences * 2 * len(window.weights), window.columns).sum()
    overflow = int(occurrences.sum()) * 2 * sum(window.weights) // (0xFFFFFFFF >> column_bits)
    return int(distinct) + overflow
