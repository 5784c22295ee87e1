"""Bringing an earlier release's counts up to date, to the very counts of a fresh build.

Its rows and columns are renumbered. Added text is counted, and removed text is taken off. In the
text that stays, a few words have gained a row or a column, and the new frequencies keep or drop
a few other tokens: around those alone, the old pairs are taken off and the new ones added.
"""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed

from distembed.corpus.counting.counter import Numbering, Run, SegmentCounter, margin_position
from distembed.corpus.counting.strip_sums import Partials
from distembed.corpus.counting.windows import Window
from distembed.corpus.texts import Text
from distembed.corpus.tokens.stream import Segment, chunk_positions, chunks_of
from distembed.corpus.vocabulary import Vocabulary
from distembed.kernels.changes import carry_rows, within_reach
from distembed.kernels.pairs import look_up
from distembed.runtime.graphs import Pieces, task, tasks
from distembed.runtime.stage_context import StageContext
from distembed.store.manifest import AnyStage
from distembed.store.tiles import TiledMatrix, count_matrix

# Past this share of the text that stays, most windows hold a change.
_MOST_CHANGED = 0.3


class Earlier(NamedTuple):
    """An earlier release's stages, counted with the same settings."""

    text: Text
    vocabulary: Vocabulary
    counts: AnyStage


class TextChange(NamedTuple):
    """Spans of chunks: of the new text that `stays` or is `added`, and of the old that is gone."""

    stays: list[slice]
    added: list[slice]
    removed: list[slice]


def text_change(old: Text, new: Text, subsampled: bool) -> TextChange | None:
    """Compare two texts by their runs of whole lines. None means that counting anew is faster.

    Subsampling draws by position, so `subsampled` text that has moved counts as changed.
    """
    stays, added = _among(new, old, subsampled)
    change = TextChange(stays, added, _among(old, new, subsampled)[1])
    stayed, *changed = (
        sum(chunk["length"] for span in spans for chunk in text.record["chunks"][span])
        for spans, text in zip(change, (new, new, old), strict=True)
    )
    return change if sum(changed) <= _MOST_CHANGED * stayed else None


def corrections(
    ctx: StageContext,
    counter: SegmentCounter,
    earlier: Earlier,
    numbering: Delayed,
    cut: Callable[[Text, list[slice]], list[Segment]],
    text: Text,
    change: TextChange,
) -> tuple[list[Delayed], dict[int, list[Delayed]]]:
    """Return the tasks that count what has changed, and for each strip its rows' earlier counts."""
    windows = [Window(**own) for own in earlier.counts.record["windows"]]
    own = task("number-words", Numbering.load, earlier.vocabulary, windows)
    old = task("number-words", Numbering.within, own, numbering)
    moves = task("match-words", _moves, own, old, windows, counter.sums.windows)
    numbering, old, moves = ctx.persist(numbering, old, moves)
    around = partial(_count_around_changes, counter)
    counted = [
        *tasks("count-changes", around, [(s, old, numbering) for s in cut(text, change.stays)]),
        *tasks("count", counter, [(s, numbering) for s in cut(text, change.added)]),
        *tasks("uncount", counter, [(s, old, -1) for s in cut(earlier.text, change.removed)]),
    ]
    matrix, [(rows, _)] = count_matrix(earlier.counts), ctx.compute(moves)
    strip_of = np.searchsorted(counter.sums.matrix.rows.edges, rows, "right") - 1
    routes = [sorted({*strip_of[span].tolist()} & {*counter.strips}) for span in matrix.rows]
    carry = partial(_carried, counter, matrix, windows)
    sources = tasks("carry-counts", carry, [(*own, moves) for own in enumerate(routes)])
    wanted = [(source, to) for source, own in zip(sources, routes, strict=True) for to in own]
    carried: dict[int, list[Delayed]] = {strip: [] for strip in counter.strips}
    for (_, strip), piece in zip(wanted, tasks("carry-split", Pieces.get, wanted), strict=True):
        carried[strip].append(piece)
    return counted, carried


def _among(text: Text, other: Text, by_position: bool) -> tuple[list[slice], list[slice]]:
    """Return the spans of a text's chunks that the other has as well, and the rest."""
    left = collections.Counter(paths for _, paths in _whole_lines(other, by_position))
    shared: list[slice] = []
    rest: list[slice] = []
    for span, paths in _whole_lines(text, by_position):
        left[paths] -= 1
        spans = shared if left[paths] >= 0 else rest
        follows = spans and spans[-1].stop == span.start
        spans.append(slice(spans.pop().start, span.stop) if follows else span)
    return shared, rest


def _whole_lines(text: Text, by_position: bool) -> Iterator[tuple[slice, tuple[Any, ...]]]:
    start, chunks = 0, chunks_of(text)
    positions = chunk_positions(text)
    for stop, chunk in enumerate(chunks, 1):
        if chunk.ends_line or stop == len(chunks):
            position = positions[start] if by_position else None
            yield slice(start, stop), (position, *(own.location for own in chunks[start:stop]))
            start = stop


def _count_around_changes(
    counter: SegmentCounter, segment: Segment, old: Numbering, new: Numbering
) -> Pieces:
    tokens, body = counter.with_margins(segment, old.lexicon, new.lexicon)
    ids, ends_line, pieces = tokens.ids, tokens.spellings.are_line_ends(), counter.no_pieces()
    was, now = (own.lexicon.words_of(tokens.spellings) for own in (old, new))
    position = margin_position(segment, body)
    new_rows = np.flatnonzero(_tokens_of(old.rows[was] != new.rows[now], ids))
    for window in counter.sums.windows:
        kept = [np.ones(len(ids), bool)] * 2
        if window.subsample:
            kept = [
                counter.drawn(tokens, own.lexicon.chances(window.subsample)[words], position)
                for own, words in ((old, was), (new, now))
            ]
        always, first = kept[0] & kept[1], window.first_column
        new_columns = _tokens_of(old.columns[first][was] != new.columns[first][now], ids)
        near = ids, ends_line, always, len(window.weights)
        targets = within_reach(np.flatnonzero(kept[0] ^ kept[1] | new_columns & always), *near)
        targets[new_rows] = True
        targets[: body.start] = targets[body.stop :] = False
        # Each target's windows lie whole in the excerpt, so its pieces may touch.
        excerpt = np.flatnonzero(within_reach(np.flatnonzero(targets), *near))
        for numbering, words, own, sign in ((old, was, kept[0], -1), (new, now, kept[1], 1)):
            places = np.concatenate([[0], excerpt[own[excerpt]], [0]])
            run = Run(words[ids[places]], 0, len(places), window.weights, targets[places])
            counter.add(pieces, run, window, numbering, sign)
    return pieces


def _tokens_of(marks: np.ndarray, ids: np.ndarray) -> np.ndarray:
    return look_up(marks, ids, np.empty(len(ids), bool))


def _moves(
    own: Numbering, moved: Numbering, windows: Sequence[Window], later: Sequence[Window]
) -> tuple[np.ndarray, np.ndarray]:
    """Return where each earlier row is now, or past the last; and each column, or -1."""
    columns = []
    for was, now in zip(windows, later, strict=True):
        seen = moved.columns[now.first_column][own.columns[was.first_column] < was.contexts]
        for side in range(1 + now.sided):
            first = now.first_column + side * now.contexts
            columns.append(np.where(seen < now.contexts, seen.astype(np.int32) + first, -1))
    return moved.rows[own.rows != own.rows[-1]], np.concatenate(columns)


def _carried(
    counter: SegmentCounter,
    matrix: TiledMatrix,
    windows: Sequence[Window],
    strip: int,
    receivers: Sequence[int],
    moves: tuple[np.ndarray, np.ndarray],
) -> Pieces:
    """Return an earlier strip's rows as partial counts of the strips that they are in now."""
    rows, pieces = moves[0][matrix.rows[strip]], Pieces({to: Partials() for to in receivers})
    for number, now in enumerate(counter.sums.windows):
        tiles = [
            (*tile, moves[1][matrix.columns[at]], counter.sums.column_bits)
            for at, tile in zip(
                matrix.column_strips(number), matrix.read(strip, number), strict=True
            )
        ]
        sizes = np.zeros(len(rows), np.int64)
        for tile in tiles:
            carry_rows(*tile, sizes, np.empty(0, np.uint32))
        spans = [counter.sums.matrix.rows[to] for to in receivers]
        ends, entries, parts = _laid_out(rows, sizes, spans)
        for tile in tiles:
            carry_rows(*tile, ends, entries)
        for to, part in zip(receivers, parts, strict=True):
            pieces[to][now.first_column, 1] = [entries[part].copy()]
    return pieces


def _laid_out(
    rows: np.ndarray, sizes: np.ndarray, spans: Sequence[slice]
) -> tuple[np.ndarray, np.ndarray, list[slice]]:
    """Make room for a partial count of each span, after some for the rows that are in none.

    Returns where each row starts; the room, with the offsets filled in; and each span's part.
    """
    starts, filled, parts = np.zeros(len(rows), np.int64), int(sizes.max()), []
    room = np.empty(filled + sizes.sum() + sum(s.stop - s.start + 1 for s in spans), np.uint32)
    for span in spans:
        inside = (span.start <= rows) & (rows < span.stop)
        offsets = np.zeros(span.stop - span.start + 1, np.int64)
        offsets[0], offsets[rows[inside] - span.start + 1] = len(offsets), sizes[inside]
        room[filled : filled + len(offsets)] = np.cumsum(offsets, out=offsets)
        starts[inside] = filled + offsets[rows[inside] - span.start]
        parts.append(slice(filled, filled := filled + int(offsets[-1])))
    return starts, room, parts
