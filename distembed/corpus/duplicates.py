"""The stages that drop lines by their tokens.

`unique` drops every line that repeats an earlier one. `unseen` drops the lines of changed files
that a model counted in their earlier versions.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from dask.delayed import Delayed

from distembed.corpus.counted_files import CountedFile
from distembed.corpus.texts import (
    Text,
    TextRecord,
    count_lines,
    rewrite_chunks,
    rewriting_stage,
    text_record,
)
from distembed.corpus.tokens.stream import (
    LEFT,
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
# The line number that stands for any line of an earlier file.
_EARLIER = np.iinfo(np.uint64).max


class UniqueRecord(TextRecord):
    dropped_lines: int


def unique_stage() -> Stage[UniqueRecord]:
    return rewriting_stage("unique", UniqueRecord, drop_repeats)


def unseen_stage(earlier: Sequence[CountedFile]) -> Stage[UniqueRecord]:
    """Declare the stage that drops each line as often as the `earlier` files have it."""
    graph = partial(drop_repeats, earlier=earlier)
    return rewriting_stage("unseen", UniqueRecord, graph, [file.key for file in earlier])


def drop_repeats(ctx: StageContext, text: Text, earlier: Sequence[CountedFile] = ()) -> Delayed:
    """Hash the lines, find the repeats one bucket of hashes at a time, and write the rest.

    Lines are compared by a 128-bit hash, and a line belongs to the chunk in which it ends. With
    `earlier` files, only what repeats their lines is dropped.
    """
    chunks = chunks_of(text)
    first_lines = _first_lines(text)
    line_count = int(first_lines[-1])
    hashed_lines = line_count + sum(len(file.lines) for file in earlier)
    bucket_count = 1 + hashed_lines * _BYTES_PER_LINE // ctx.allowance.task

    hashing = [
        (segment, int(first_lines[number]), bucket_count)
        for number, segment in enumerate(segments_of(text))
    ]
    hashes = tasks("hash-lines", partial(_hash_earlier, bucket_count), _chunks_with(earlier))
    hashes += tasks("hash-lines", _hash_into_buckets, hashing)
    buckets = shuffle("hashes", hashes, range(bucket_count), _concatenate)

    find = partial(_find_repeats, _repeats_earlier if earlier else _repeats_any, first_lines)
    repeats = tasks("find-repeats", find, zip(buckets))
    repeats_by_chunk = shuffle("repeats", repeats, range(len(chunks)), _concatenate)

    writing = list(zip(chunks, repeats_by_chunk, strict=True))
    written = rewrite_chunks(ctx, "drop-repeats", text, _write_without_repeats, writing)
    return task("unique-record", _record, written, line_count)


def _first_lines(text: Text) -> np.ndarray:
    """Return the number of each chunk's first line, and then the number of all lines."""
    return np.cumsum([0, *(chunk.lines for chunk in chunks_of(text))])


def _chunks_with(files: Sequence[CountedFile]) -> Iterator[tuple[Segment, int, list[range]]]:
    """Yield each chunk in which lines of the files end, its first line, and those files' lines."""
    for corpus in {file.corpus.folder: file.corpus for file in files}.values():
        first_lines = _first_lines(corpus)
        ranges_by_chunk = defaultdict(list)
        for lines in (file.lines for file in files if file.corpus.folder == corpus.folder):
            first, last = np.searchsorted(first_lines, [lines.start, lines.stop - 1], "right") - 1
            for number in range(max(first, 0), min(last + 1, len(first_lines) - 1)):
                ranges_by_chunk[number].append(lines)
        segments = segments_of(corpus)
        for number, ranges in ranges_by_chunk.items():
            yield segments[number], int(first_lines[number]), ranges


def _hash_earlier(
    bucket_count: int, segment: Segment, first_line: int, ranges: list[range]
) -> ByTarget:
    """Return the rows of a chunk's lines in these ranges, marked as those of an earlier file."""
    edges = np.array([(lines.start, lines.stop) for lines in ranges], np.uint64).ravel()
    edges.sort()
    buckets = _hash_into_buckets(segment, first_line, bucket_count)
    for bucket, rows in buckets.items():
        is_inside = np.searchsorted(edges, rows[:, 2], "right") % 2 == 1
        rows[:, 2] = _EARLIER
        buckets[bucket] = rows[is_inside]
    return buckets


def _hash_into_buckets(segment: Segment, first_line: int, bucket_count: int) -> ByTarget:
    """Return for each bucket a row (hash, hash, line number) for its lines that end in a chunk."""
    [chunk] = segment.body
    # The hash of the line so far, which `hash_lines` carries from one chunk to the next.
    state = np.zeros(2, np.uint64)
    if chunk.lines:
        for earlier_chunk in reversed(list(segment.outwards(LEFT))):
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


def _repeats_any(is_first: np.ndarray, _lines: np.ndarray) -> np.ndarray:
    return ~is_first


def _repeats_earlier(is_first: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """In each run of equal lines, mark as many new ones as there are earlier ones before them."""
    run = np.cumsum(is_first) - 1
    place_in_run = np.arange(len(lines)) - np.flatnonzero(is_first)[run]
    is_earlier = lines == _EARLIER
    return ~is_earlier & (place_in_run < 2 * np.bincount(run, is_earlier)[run])


def _find_repeats(
    mark: Callable[[np.ndarray, np.ndarray], np.ndarray],
    first_lines: np.ndarray,
    bucket: list[np.ndarray],
) -> ByTarget:
    """Return for each chunk the lines of one bucket that repeat, counted from its first line.

    `mark` chooses them, given which of the sorted lines are the first of their kind.
    """
    rows = np.concatenate(bucket)
    # The sort is stable, so the earliest of equal lines comes first.
    rows = rows[np.lexsort((rows[:, 1], rows[:, 0]))]
    hashes = rows[:, :2]
    lines = rows[:, 2]
    is_first = np.ones(len(rows), bool)
    is_first[1:] = (hashes[1:] != hashes[:-1]).any(axis=1)
    repeats = np.sort(lines[mark(is_first, lines)]).astype(np.int64)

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
