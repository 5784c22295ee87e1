"""The `unique` stage, which drops every line whose tokens repeat an earlier line's."""

from __future__ import annotations

import numpy as np
from dask.delayed import Delayed

from distembed.corpus.texts import (
    Text,
    TextRecord,
    count_lines,
    rewrite_chunks,
    rewriting_stage,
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
from distembed.runtime.graphs import ByTarget, shuffle, task, tasks
from distembed.runtime.stage import Stage
from distembed.runtime.stage_context import StageContext
from distembed.store.location import Location

# The memory that it takes to sort one line's hash among the others.
_BYTES_PER_LINE = 150


class UniqueRecord(TextRecord):
    dropped_lines: int


def unique_stage() -> Stage[UniqueRecord]:
    return rewriting_stage("unique", UniqueRecord, drop_repeats)


def drop_repeats(ctx: StageContext, text: Text) -> Delayed:
    """Hash the lines, find the repeats one bucket of hashes at a time, and write the rest.

    Lines are compared by a 128-bit hash, and a line belongs to the chunk in which it ends.
    """
    chunks = chunks_of(text)
    # The number of each chunk's first line, and then the number of all lines.
    first_lines = np.cumsum([0, *(chunk.lines for chunk in chunks)])
    line_count = int(first_lines[-1])
    bucket_count = 1 + line_count * _BYTES_PER_LINE // ctx.allowance.task

    hashing = [
        (segment, int(first_lines[number]), bucket_count)
        for number, segment in enumerate(segments_of(text))
    ]
    hashes = tasks("hash-lines", _hash_into_buckets, hashing)
    buckets = shuffle("hashes", hashes, range(bucket_count), _concatenate)

    repeats = tasks("find-repeats", _find_repeats, [(bucket, first_lines) for bucket in buckets])
    repeats_by_chunk = shuffle("repeats", repeats, range(len(chunks)), _concatenate)

    writing = list(zip(chunks, repeats_by_chunk, strict=True))
    written = rewrite_chunks(ctx, "drop-repeats", text, _write_without_repeats, writing)
    return task("unique-record", _record, written, line_count)


def _hash_into_buckets(segment: Segment, first_line: int, bucket_count: int) -> ByTarget:
    """Return for each bucket a row (hash, hash, line number) for its lines that end in a chunk."""
    [chunk] = segment.body
    # The hash of the line so far, which `hash_lines` carries from one chunk to the next.
    state = np.zeros(2, np.uint64)
    if chunk.lines:
        for earlier_chunk in reversed(list(segment.outwards(-1))):
            _hash_chunk(earlier_chunk, state)
    hashes = _hash_chunk(chunk, state)

    line_numbers = np.arange(first_line, first_line + len(hashes), dtype=np.uint64)
    has_tokens = hashes.any(axis=1)  # An empty line hashes to zero, and is never a repeat.
    rows = np.column_stack([hashes, line_numbers])[has_tokens]
    bucket_of = rows[:, 0] % np.uint64(bucket_count)
    return ByTarget({bucket: rows[bucket_of == bucket] for bucket in range(bucket_count)})


def _hash_chunk(chunk: Chunk, state: np.ndarray) -> np.ndarray:
    tokens = chunk.tokens()
    spellings = tokens.spellings
    return hash_lines(tokens.ids, spellings.hashes(), spellings.are_line_ends(), state)


def _concatenate(_target: int, arrays: list[np.ndarray]) -> np.ndarray:
    return np.concatenate(arrays)


def _find_repeats(bucket: list[np.ndarray], first_lines: np.ndarray) -> ByTarget:
    """Return for each chunk the lines of one bucket that repeat, counted from its first line."""
    rows = np.concatenate(bucket)
    # The sort is stable, so the earliest of equal lines comes first.
    rows = rows[np.lexsort((rows[:, 1], rows[:, 0]))]
    hashes = rows[:, :2]
    same_as_previous = (hashes[1:] == hashes[:-1]).all(axis=1)
    repeats = np.sort(rows[1:, 2][same_as_previous]).astype(np.int64)

    # A chunk may end with the start of the next one's first line, so it is told of that line too.
    starts = np.searchsorted(repeats, first_lines[:-1])
    stops = np.searchsorted(repeats, first_lines[1:], "right")
    by_chunk = ByTarget()
    for number in np.flatnonzero(starts < stops).tolist():
        by_chunk[number] = repeats[starts[number] : stops[number]] - first_lines[number]
    return by_chunk


def _write_without_repeats(
    root: Location, path: str, chunk: Chunk, repeats: list[np.ndarray | None]
) -> list[ChunkRecord]:
    tokens = chunk.tokens()
    line_is_kept = np.ones(chunk.lines + 1, bool)  # The last is the line that goes on.
    for lines in repeats:
        if lines is not None:
            line_is_kept[lines] = False
    line_lengths = np.diff(tokens.line_ends() + 1, prepend=0, append=chunk.length)
    token_is_kept = np.repeat(line_is_kept, line_lengths)
    return write_chunk(root, path, tokens.select(token_is_kept))


def _record(written: list[list[ChunkRecord]], lines_before: int) -> UniqueRecord:
    text = text_record(written)
    dropped = lines_before - count_lines(text)
    return {**text, "summary": f"{dropped:,} repeated lines dropped", "dropped_lines": dropped}
