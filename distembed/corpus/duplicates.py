"""Dropping every line whose tokens repeat an earlier line's."""

from __future__ import annotations

import itertools

import numpy as np
from dask.delayed import Delayed

from distembed.corpus.texts import (
    Text,
    TextRecord,
    measure_text,
    rewriting_cost,
    rewritten,
    text_record,
)
from distembed.corpus.tokens.stream import (
    Chunk,
    ChunkRecord,
    Segment,
    chunks_of,
    segments_of,
    write_chunk,
)
from distembed.kernels.spans import hash_lines
from distembed.runtime.collections import delayed_chunks
from distembed.runtime.graphs import Pieces, shuffle, task, tasks
from distembed.runtime.stage import Stage
from distembed.runtime.stage_context import StageContext
from distembed.store.location import Location

_BYTES_PER_LINE = 150


class UniqueRecord(TextRecord):
    dropped_lines: int


def unique_stage() -> Stage[UniqueRecord]:
    return Stage(
        "unique",
        UniqueRecord,
        ("text",),
        None,
        drop_repeats,
        rewriting_cost,
        "text",
        finished=measure_text,
    )


def drop_repeats(ctx: StageContext, text: Text) -> Delayed:
    """Hash the lines, find repeats one bucket of hashes at a time, and write the rest.

    A line belongs to the chunk in which it ends. Lines are compared by a 128-bit hash.
    """
    chunks = chunks_of(text)
    firsts = np.cumsum([0, *(chunk.lines for chunk in chunks)])
    buckets = 1 + int(firsts[-1]) * _BYTES_PER_LINE // ctx.allowance.task
    segments = zip(segments_of(text), firsts.tolist(), itertools.repeat(buckets))
    hashes = shuffle("hashes", tasks("hash-lines", _hash, segments), range(buckets), _joined)
    repeats = tasks("find-repeats", _repeats, [(own, firsts) for own in hashes])
    dropped = shuffle("repeats", repeats, range(len(chunks)), _joined)
    rest = rewritten(ctx, "drop-repeats", text, _write_rest, zip(chunks, dropped, strict=True))
    return task("unique-record", _record, delayed_chunks(rest), int(firsts[-1]))


def _hash(segment: Segment, first_line: int, buckets: int) -> Pieces:
    """Return rows of (hash, hash, line number) for the non-empty lines that end in a chunk."""
    [chunk], state = segment.body, np.zeros(2, np.uint64)
    for earlier in reversed(list(segment.outwards(-1) if chunk.lines else ())):
        _hash_chunk(earlier, state)
    hashes = _hash_chunk(chunk, state)
    numbers = np.arange(first_line, first_line + len(hashes), dtype=np.uint64)
    rows = np.column_stack([hashes, numbers])[hashes.any(axis=1)]
    bucket_of = rows[:, 0] % np.uint64(buckets)
    return Pieces({bucket: rows[bucket_of == bucket] for bucket in range(buckets)})


def _hash_chunk(chunk: Chunk, state: np.ndarray) -> np.ndarray:
    tokens = chunk.tokens()
    spellings = tokens.spellings
    return hash_lines(tokens.ids, spellings.hashes(), spellings.are_line_ends(), state)


def _joined(_target: int, pieces: list[np.ndarray]) -> np.ndarray:
    return np.concatenate(pieces)


def _repeats(pieces: list[np.ndarray], firsts: np.ndarray) -> Pieces:
    """Return each chunk's repeated lines, counted from its first. Its last may end further on."""
    rows = np.concatenate(pieces)
    rows = rows[np.lexsort((rows[:, 1], rows[:, 0]))]  # Stable, so the earliest line comes first.
    lines = np.sort(rows[1:, 2][(rows[1:, :2] == rows[:-1, :2]).all(axis=1)]).astype(np.int64)
    starts, stops = np.searchsorted(lines, firsts[:-1]), np.searchsorted(lines, firsts[1:], "right")
    touched = np.flatnonzero(starts < stops).tolist()
    return Pieces({at: lines[starts[at] : stops[at]] - firsts[at] for at in touched})


def _write_rest(
    root: Location, path: str, chunk: Chunk, repeats: list[np.ndarray | None]
) -> list[ChunkRecord]:
    tokens, kept = chunk.tokens(), np.ones(chunk.lines + 1, bool)
    for lines in repeats:
        if lines is not None:
            kept[lines] = False
    lengths = np.diff(tokens.line_ends() + 1, prepend=0, append=chunk.length)
    return write_chunk(root, path, tokens.select(np.repeat(kept, lengths)))


def _record(parts: list[list[ChunkRecord]], lines: int) -> UniqueRecord:
    text = text_record(parts)
    dropped = lines - sum(chunk["length"] - chunk["tokens"] for chunk in text["chunks"])
    return {**text, "summary": f"{dropped:,} repeated lines dropped", "dropped_lines": dropped}
