"""Counting one segment's pairs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from distembed.corpus.counting.strip_sums import Partials, StripSums
from distembed.corpus.counting.windows import Window
from distembed.corpus.tokens.scanner import LINE_END, Tokens
from distembed.corpus.tokens.stream import Chunk, Segment
from distembed.corpus.vocabulary import Lexicon, Vocabulary
from distembed.kernels.pairs import (
    BREAK,
    count_neighbours,
    draw_kept,
    group_positions,
    keep_only,
    look_up,
)
from distembed.runtime.graphs import Pieces


class Run(NamedTuple):
    """Words, as entries of the lexicon, whose neighbours count from `first` up to `last`.

    The stream starts and ends with a line end. If `targets` marks some words, only theirs count.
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


class SegmentWords(NamedTuple):
    """The words of a segment's `chunks` with their margins, and where the chunks lie among them.

    `kept` says, for each rate of subsampling, which of the words are drawn.
    """

    stream: np.ndarray
    body: slice
    kept: Mapping[float, np.ndarray]
    chunks: Sequence[Chunk]


@dataclass(frozen=True)
class SegmentCounter:
    """Counts the pairs whose target is in a segment and in one of some `strips`."""

    sums: StripSums
    kinds: Sequence[ContextKind]
    strips: Sequence[int]
    seed: int

    def __call__(self, segment: Segment, numbering: Numbering, sign: int = 1) -> Pieces:
        words, pieces = self._words(segment, numbering.lexicon), self.no_pieces()
        for window, kind in zip(self.sums.windows, self.kinds, strict=True):
            for run in kind.runs(words, window):
                self.add(pieces, run, window, numbering, sign)
        return pieces

    def no_pieces(self) -> Pieces:
        return Pieces({strip: Partials() for strip in self.strips})

    def add(
        self, pieces: Pieces, run: Run, window: Window, numbering: Numbering, sign: int
    ) -> None:
        """Give each strip a partial count: its rows' offsets in it, then their entries."""
        rows, bits = self.sums.matrix.rows, self.sums.column_bits
        columns = look_up(numbering.rows, run.stream, np.empty_like(run.stream))
        if run.targets is not None:
            columns[~run.targets] = rows.size
        starts, positions = group_positions(columns[run.first : run.last], run.first, rows.size)
        columns = look_up(numbering.columns[window.first_column], run.stream, columns)
        weights, window = np.array(run.weights, np.uint64), replace(window, weights=run.weights)
        sides = window.contexts * window.sided, window.columns
        occurrences = np.diff(starts).astype(np.int64)
        room = max(_most_entries(occurrences[strip], window, bits) for strip in rows)
        entries = np.empty(room + 1, np.uint32)
        for strip in self.strips:
            bounds = starts[rows[strip].start : rows[strip].stop + 1]
            offsets = count_neighbours(columns, bounds, positions, weights, *sides, bits, entries)
            part = np.empty(len(offsets) + offsets[-1], np.uint32)
            np.add(offsets, len(offsets), out=part[: len(offsets)])
            np.add(entries[: offsets[-1]], window.first_column, out=part[len(offsets) :])
            pieces[strip].setdefault((window.first_column, sign), []).append(part)

    def with_margins(self, segment: Segment, *lexicons: Lexicon) -> tuple[Tokens, slice]:
        """Return a segment's tokens with all their contexts, and where its own lie among them."""
        left, right = (self._margin(segment, side, lexicons) for side in (-1, 1))
        body = (chunk.tokens() for chunk in segment.body)
        tokens = Tokens.join([LINE_END, left, *body, right, LINE_END])
        return tokens, slice(1 + len(left.ids), len(tokens.ids) - len(right.ids) - 1)

    def drawn(self, tokens: Tokens, chances: np.ndarray, position: int) -> np.ndarray:
        """Say which tokens subsampling keeps. `position` is that of the first word."""
        return draw_kept(tokens.ids, chances, position, np.uint64(self.seed))

    def _words(self, segment: Segment, lexicon: Lexicon) -> SegmentWords:
        tokens, body = self.with_margins(segment, lexicon)
        words = lexicon.words_of(tokens.spellings)
        rates = {window.subsample for window in self.sums.windows} - {0}
        position = margin_position(segment, body)
        kept = {rate: self.drawn(tokens, lexicon.chances(rate)[words], position) for rate in rates}
        return SegmentWords(look_up(words, tokens.ids, tokens.ids), body, kept, segment.body)

    def _margin(self, segment: Segment, side: int, lexicons: Sequence[Lexicon]) -> Tokens:
        """Read on until the line ends, or the margin surely holds a window of kept tokens."""
        reach = max(len(window.weights) for window in self.sums.windows)
        rate = max(window.subsample for window in self.sums.windows)
        end = segment.position + sum(chunk.length - chunk.lines for chunk in segment.body)
        length = 64 * reach
        while True:
            margin, ends_line = segment.margin(side, length)
            if ends_line or not rate:
                return margin
            chances = [own.chances(rate)[own.words_of(margin.spellings)] for own in lexicons]
            position = segment.position - length if side < 0 else end
            kept = self.drawn(margin, np.min(chances, axis=0), position)
            if np.count_nonzero(kept) >= reach:
                return margin
            length *= 8


def margin_position(segment: Segment, body: slice) -> int:
    """Return the position of the first word of `with_margins`, which starts with a line end."""
    return segment.position - (body.start - 1)


def _most_entries(occurrences: np.ndarray, window: Window, column_bits: int) -> int:
    distinct = np.minimum(occurrences * 2 * len(window.weights), window.columns).sum()
    overflow = int(occurrences.sum()) * 2 * sum(window.weights) // (0xFFFFFFFF >> column_bits)
    return int(distinct) + overflow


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
        lexicon, columns = Lexicon.load(vocabulary), {}
        for window in windows:
            ranks = lexicon.context_of[:-1]
            seen = np.where(ranks < window.contexts, ranks, np.uint32(window.columns))
            columns[window.first_column] = np.append(seen, BREAK)
        return cls(lexicon, lexicon.row_of, columns)

    def within(self, later: Numbering) -> Numbering:
        """Give the words that have a row or a column here the one that they have `later`."""
        entries = later.lexicon.spellings.find(self.lexicon.spellings)
        unknown = len(later.lexicon.spellings)
        entries = np.append(entries, [unknown, unknown + 1])

        def moved(own: np.ndarray, new: np.ndarray) -> np.ndarray:
            return new[np.where(own == own[-2], unknown, entries)]

        pairs = zip(self.columns.values(), later.columns.items(), strict=True)
        columns = {first: moved(own, new) for own, (first, new) in pairs}
        return Numbering(self.lexicon, moved(self.rows, later.rows), columns)


def nearby(text: SegmentWords, window: Window) -> Iterator[Run]:
    stream, first, last = text.stream, text.body.start, text.body.stop
    if window.subsample:
        kept = text.kept[window.subsample]
        first, last = (int(np.count_nonzero(kept[:end])) for end in (first, last))
        stream = keep_only(stream, kept)
    yield Run(stream, first, last, window.weights)


NEARBY = ContextKind(nearby)
