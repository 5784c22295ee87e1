"""Counting one segment's pairs, in one or more kinds of window."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from distembed.config import BuildOptions
from distembed.kernels.pairs import (
    BREAK,
    DRAW_REACH,
    count_neighbours,
    draw_kept,
    group_positions,
    keep_only,
    look_up,
)
from distembed.store.manifest import Stage
from distembed.store.tiles import Strips
from distembed.tokens.nodes import Nodes
from distembed.tokens.scanner import LINE_END, Tokens
from distembed.tokens.spellings import Spellings
from distembed.tokens.stream import Segment

DIRECTIONAL_CONTEXTS = 8192
_EXACT_DISTANCES = 10


@dataclass(frozen=True)
class Window:
    """A kind of context, which takes a range of the matrix's columns.

    Attributes
    ----------
    weights
        What a context adds at distance 1, 2, ...; integers, so that counts are exact.
    contexts
        How many of the most frequent context words it sees.
    sided
        Whether left-hand contexts get one column each and right-hand ones another.
    addon
        Whether each add-on pair of the RCE hierarchy counts as neighbours do.
    """

    weights: tuple[int, ...]
    subsample: float
    contexts: int
    sided: bool
    first_column: int
    addon: bool = False

    @property
    def columns(self) -> int:
        return self.contexts * (1 + self.sided)


def windows_of(options: BuildOptions, contexts: int) -> list[Window]:
    weights = distance_weights(options.window, options.window_shape)
    windows = [Window(weights, options.subsample, contexts, False, 0, options.uses_hierarchy)]
    if options.directional:
        weights = distance_weights(options.directional, options.window_shape)
        windows.append(Window(weights, 0, min(contexts, DIRECTIONAL_CONTEXTS), True, contexts))
    return windows


def distance_weights(width: int, shape: str) -> tuple[int, ...]:
    distances = range(1, width + 1)
    if shape == "harmonic":
        scale = math.lcm(*distances[:_EXACT_DISTANCES])
        return tuple(round(scale / distance) for distance in distances)
    return tuple(reversed(distances)) if shape == "linear" else (1,) * width


def keep_chances(counts: np.ndarray, tokens: int, subsample: float) -> np.ndarray:
    return (
        np.minimum(1, np.sqrt(subsample * tokens / counts)) if subsample else np.ones(len(counts))
    )


@dataclass(frozen=True)
class Lexicon:
    """The vocabulary as lookup tables. Two extra entries are for unknown words and line ends."""

    spellings: Spellings
    counts: np.ndarray
    row_of: np.ndarray
    context_of: np.ndarray
    tokens: int

    @classmethod
    def load(cls, vocabulary: Stage) -> Lexicon:
        counts = vocabulary.read("counts")

        def ranks(chosen: np.ndarray) -> np.ndarray:
            table = np.full(len(counts) + 2, len(chosen), np.uint32)
            table[chosen] = np.arange(len(chosen))
            return table

        spellings = Spellings.of(vocabulary.read("words"))
        tables = ranks(vocabulary.read("targets")), ranks(vocabulary.read("contexts"))
        return cls(spellings, counts, *tables, vocabulary.record["tokens"])

    def words_of(self, spellings: Spellings) -> np.ndarray:
        """Return each spelling's entry in the tables."""
        return self.spellings.find(spellings) + spellings.are_line_ends()

    def chances(self, subsample: float) -> np.ndarray:
        """Return each entry's chance of being kept, or -1 for a line end."""
        known = keep_chances(self.counts, self.tokens, subsample)
        return np.append(known, [1, -1]).astype(np.float32)


class SegmentCounter:
    """Counts the pairs whose target is in a segment. Their contexts may lie beyond it."""

    def __init__(
        self, segment: Segment, lexicon: Lexicon, windows: list[Window], seed: int
    ) -> None:
        self._chunks = segment.body
        self._lexicon, self._seed = lexicon, np.uint64(seed)
        left, right = (self._margin(segment, side, windows) for side in (-1, 1))
        body = (chunk.tokens() for chunk in segment.body)
        tokens = Tokens.join([LINE_END, left, *body, right, LINE_END])
        self._body = slice(1 + len(left.ids), len(tokens.ids) - len(right.ids) - 1)
        words = lexicon.words_of(tokens.spellings)
        self._kept = {
            w.subsample: self._draw(tokens, words, w.subsample) for w in windows if w.subsample
        }
        self._stream = look_up(words, tokens.ids, tokens.ids)

    def count(self, window: Window, rows: Strips, column_bits: int) -> Iterator[np.ndarray]:
        """Yield a partial count for each strip: its rows' offsets in it, then their entries."""
        stream, first, last = self._stream, self._body.start, self._body.stop
        if window.subsample:
            kept = self._kept[window.subsample]
            first, last = (int(np.count_nonzero(kept[:end])) for end in (first, last))
            stream = keep_only(stream, kept)
        return self._count(stream, first, last, window, rows, column_bits)

    def count_addons(self, window: Window, rows: Strips, column_bits: int) -> Iterator[np.ndarray]:
        """Count the add-on pairs of kept tokens, each as a line of two words."""
        line_end, start, lines = self._stream[:1], self._body.start, []
        for chunk in self._chunks:
            pairs = Nodes.read(chunk.location).addon_pairs(chunk.tokens()) + np.uint32(start)
            if window.subsample:
                pairs = pairs[self._kept[window.subsample][pairs].all(axis=1)]
            lines.append(
                np.column_stack([self._stream[pairs], line_end.repeat(len(pairs))]).ravel()
            )
            start += chunk.length
        stream = np.concatenate([line_end, *lines])
        return self._count(
            stream, 1, len(stream), replace(window, weights=window.weights[:1]), rows, column_bits
        )

    def _count(
        self,
        stream: np.ndarray,
        first: int,
        last: int,
        window: Window,
        rows: Strips,
        column_bits: int,
    ) -> Iterator[np.ndarray]:
        columns = look_up(self._lexicon.row_of, stream, np.empty_like(stream))
        starts, positions = group_positions(columns[first:last], first, rows.size)
        columns = look_up(self._column_table(window), stream, columns)
        weights = np.array(window.weights, np.uint64)
        sides = window.contexts * window.sided, window.columns
        occurrences = np.diff(starts).astype(np.int64)
        room = max(_most_entries(occurrences[strip], window, column_bits) for strip in rows)
        entries = np.empty(room + 1, np.uint32)
        for strip in rows:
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
