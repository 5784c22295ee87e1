"""The stage that counts how often each word has each context, exactly.

Each segment of the text is counted alone. A shuffle then brings together what all segments found
for one strip of rows, and their sum is a chunk of the matrix.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any, NamedTuple

import dask.array
import numpy as np
from dask.delayed import Delayed

from distembed.config import BuildOptions
from distembed.config.extensions import CONTEXTS
from distembed.corpus.counting.counter import Numbering, SegmentCounter
from distembed.corpus.counting.partial_counts import BYTES_PER_MERGED_ENTRY, CountMerger
from distembed.corpus.counting.windows import Tiling, Window, plan_tiles, windows_of
from distembed.corpus.texts import SMALLER_PARTITIONS, Text
from distembed.corpus.tokens.stream import Segment, batches, chunks_of, segments_of
from distembed.corpus.vocabulary import FEWER_WORDS, Vocabulary, lookup_bytes, measure_vocabulary
from distembed.errors import InputError
from distembed.kernels.sparse import add_totals
from distembed.linalg.sparse_block import SparseBlock
from distembed.runtime.collections import array_of, delayed_chunks
from distembed.runtime.graphs import shuffle, task, tasks, tree
from distembed.runtime.memory import MemoryNeed
from distembed.runtime.stage import JobSize, Stage, StageCost, StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import write_array
from distembed.store.layout import METADATA
from distembed.store.manifest import StoredStage
from distembed.store.metadata import write_group
from distembed.store.tiles import Strips, TiledMatrix

_BYTES_PER_COUNTED_TOKEN = 28
# An entry of a partial count takes this much as it is read back, joined and added up.
_BYTES_PER_WAITING_ENTRY = 16
_DISK_PER_NONZERO = 2.0
_SCRATCH_PER_PAIR = 2.2
_TOKENS_PER_PARTITION_BYTE = 2
# A long segment repeats more of its pairs, so a large corpus gets longer ones before it gets more.
_ENOUGH_SEGMENTS = 32
_LONGEST_SEGMENT = 1 << 26
# The most results that one task of the shuffle or of a sum takes.
_FAN_IN = 16

# Takes the number of context words.
WindowsFor = Callable[[int], list[Window]]


class CountsRecord(StageRecord):
    nonzeros: int
    strip_nonzeros: list[int]
    row_edges: Sequence[int]
    column_edges: Sequence[int]
    windows: list[dict[str, Any]]


Counts = StoredStage[CountsRecord]


class _Totals(NamedTuple):
    """The totals of some strips: of each row by window, of each column, and their non-zeros."""

    rows: np.ndarray
    columns: np.ndarray
    nonzeros: list[int]


def count_pairs(
    windows_for: WindowsFor,
    seed: int,
    may_be_empty: bool,
    ctx: StageContext,
    text: Text,
    vocabulary: Vocabulary,
) -> Delayed:
    """Store the matrix of counts, with the totals of its rows and columns."""
    size = measure_vocabulary(vocabulary, JobSize(0))
    windows = windows_for(len(size.contexts))
    tiling = plan_tiles(size.targets, size.contexts, size.tokens, windows)
    window_spans = Strips.of_widths([window.columns for window in windows])
    matrix = TiledMatrix(ctx.location / "tiles", tiling.rows, tiling.columns, window_spans)

    missing = [strip for strip in range(len(matrix.rows)) if not _is_stored(ctx, matrix, strip)]
    counts = _counts_array(ctx, text, vocabulary, windows, seed, size, tiling, matrix, missing)
    arguments = [
        (matrix, strip, chunk, strip in missing)
        for strip, chunk in enumerate(delayed_chunks(counts))
    ]
    totals = tasks("write-counts", _write_strip, arguments)
    total = tree("count-totals", _joined_totals, totals, _FAN_IN)
    return task("cooccurrence-record", _record, matrix, windows, may_be_empty, total)


def _counts_array(
    ctx: StageContext,
    text: Text,
    vocabulary: Vocabulary,
    windows: Sequence[Window],
    seed: int,
    size: JobSize,
    tiling: Tiling,
    matrix: TiledMatrix,
    missing: Sequence[int],
) -> dask.array.Array:
    """Return the counts, a strip to a chunk. An interrupted run has stored all but the missing."""
    sources = {}
    merger = count_merger(ctx, matrix.rows, matrix.columns, windows)
    if missing:
        counter = SegmentCounter(
            merger, [CONTEXTS[window.kind] for window in windows], missing, seed
        )
        numbering = task("number-words", Numbering.load, vocabulary, windows)
        segments = cut_segments(ctx, text, size.known, _growth(windows))
        counted = tasks("count", counter, [(segment, numbering) for segment in segments])
        pairs = size.tokens * _growth(windows) * len(windows[0].weights)
        fan_in = _fan_in(ctx, pairs // len(matrix.rows), tiling.strip_nonzeros)
        shuffled = shuffle("counts", counted, missing, merger.add, fan_in)
        sources = dict(zip(missing, shuffled, strict=True))
    return array_of(
        "merge-counts",
        partial(_merge_or_read, merger, matrix),
        lambda strip, _: [strip, sources.get(strip)],
        (matrix.rows.widths, (matrix.columns.size,)),
        meta=SparseBlock.empty(np.int64),
    )


def count_merger(
    ctx: StageContext, rows: Strips, columns: Strips, windows: Sequence[Window]
) -> CountMerger:
    """Return a merger that takes half of a task's memory."""
    return CountMerger(rows, columns, windows, ctx.allowance.task // (2 * BYTES_PER_MERGED_ENTRY))


def cut_segments(ctx: StageContext, text: Text, known: int, growth: int = 1) -> list[Segment]:
    """Cut the text into as few segments as fit, and into equally many for each thread.

    `known` is the size of the vocabulary, and `growth` that of a `ContextKind`.
    """
    lengths = [chunk.length * growth for chunk in chunks_of(text)]
    total = sum(lengths)
    room = ctx.allowance.task - lookup_bytes(known)
    # A segment's counts wait beside the merges, in what is held or else in the task's own room.
    held_for_each_thread = ctx.allowance.held // ctx.allowance.threads
    room = min(room, (room + held_for_each_thread) // 2)
    longest = room // _BYTES_PER_COUNTED_TOKEN
    count = math.ceil(total / (longest * ctx.threads)) * ctx.threads
    return segments_of(text, list(batches(lengths, total / count + 1)))


def _merge_or_read(
    merger: CountMerger, matrix: TiledMatrix, strip: int, sources: list[Any] | None
) -> SparseBlock:
    if sources is None:
        return SparseBlock.read(matrix, matrix.rows[strip])
    return merger.to_block(strip, sources)


def _write_strip(matrix: TiledMatrix, strip: int, counts: SparseBlock, is_new: bool) -> _Totals:
    [tiles] = counts.tiles
    if is_new:
        matrix.write_strip(strip, tiles)
    row_totals = np.zeros((len(matrix.windows), counts.rows.size), np.uint64)
    column_totals = np.zeros(matrix.columns.size, np.uint64)
    for window in range(len(matrix.windows)):
        for column in matrix.column_strips(window):
            add_totals(*tiles[column], row_totals[window], column_totals[matrix.columns[column]])
    return _Totals(row_totals.T, column_totals, [counts.nnz])


def _joined_totals(totals: Sequence[_Totals]) -> _Totals:
    return _Totals(
        rows=np.concatenate([total.rows for total in totals]),
        columns=np.sum([total.columns for total in totals], axis=0),
        nonzeros=[count for total in totals for count in total.nonzeros],
    )


def _record(
    matrix: TiledMatrix, windows: Sequence[Window], may_be_empty: bool, totals: _Totals
) -> CountsRecord:
    nonzeros = sum(totals.nonzeros)
    if not nonzeros and not may_be_empty:
        raise InputError(
            "No word has a context word within its window on the same line. Put whole "
            "sentences or baskets on a line, or group a table's rows with --group-by. Otherwise "
            "widen the bands, or pass --subsample 0."
        )
    write_group(matrix.location)
    folder = matrix.location.parent
    write_array(folder / "row_totals", np.ascontiguousarray(totals.rows), "word", "window")
    write_array(folder / "column_totals", totals.columns, "context")
    return {
        "summary": f"{nonzeros:,} non-zeros",
        "nonzeros": nonzeros,
        "strip_nonzeros": totals.nonzeros,
        "row_edges": matrix.rows.edges,
        "column_edges": matrix.columns.edges,
        "windows": [asdict(window) for window in windows],
    }


def _is_stored(ctx: StageContext, matrix: TiledMatrix, strip: int) -> bool:
    groups = (matrix.group(strip, window) for window in range(len(matrix.windows)))
    return all(ctx.has(group / METADATA) for group in groups)


def _growth(windows: Sequence[Window]) -> int:
    return max(CONTEXTS[window.kind].growth for window in windows)


def _fan_in(ctx: StageContext, strip_pairs: int, strip_nonzeros: int) -> int:
    """Return how many partial counts a merge can hold. None has more than the strip's non-zeros."""
    allowance = ctx.allowance
    room = allowance.task + allowance.held // (2 * allowance.threads)
    entries = room // _BYTES_PER_WAITING_ENTRY
    if strip_pairs <= entries:
        return _FAN_IN
    return int(np.clip(entries // max(strip_nonzeros, 1), 2, _FAN_IN))


def cooccurrence_stage(options: BuildOptions, may_be_empty: bool = False) -> Stage[CountsRecord]:
    windows_for = partial(windows_of, options)
    return counting_stage("cooccurrence", "vocabulary", windows_for, options.seed, may_be_empty)


def counting_stage(
    name: str, vocabulary: str, windows_for: WindowsFor, seed: int, may_be_empty: bool = False
) -> Stage[CountsRecord]:
    """Return a stage that counts the latest text, by the stage that is called `vocabulary`."""
    windows = windows_for(1)
    if not any(window.subsample for window in windows):
        seed = 0  # Nothing is drawn, so every seed shares these counts.
    return Stage(
        name,
        CountsRecord,
        inputs=("text", vocabulary),
        settings=[[asdict(window) for window in windows], seed],
        graph=partial(count_pairs, windows_for, seed, may_be_empty),
        cost=partial(_cost, windows_for),
        revision=3,
        finished=_measure,
    )


def _cost(windows_for: WindowsFor, size: JobSize) -> StageCost:
    """A task counts a segment, which is at least one chunk of tokens, or merges a strip."""
    windows = windows_for(len(size.contexts))
    tiling = plan_tiles(size.targets, size.contexts, size.tokens, windows)
    strips = len(tiling.rows)
    tokens = size.tokens * _growth(windows)

    shortest_segment = size.chunk_tokens * _growth(windows)
    usual_segment = size.partition_size * _TOKENS_PER_PARTITION_BYTE
    long_segment = min(tokens // _ENOUGH_SEGMENTS, _LONGEST_SEGMENT)
    best_segment = min(tokens, max(usual_segment, long_segment))
    segments = math.ceil(tokens / best_segment)

    lookup = lookup_bytes(size.known)
    merging = 2 * tiling.strip_nonzeros * BYTES_PER_MERGED_ENTRY
    least = lookup + max(merging, shortest_segment * _BYTES_PER_COUNTED_TOKEN)
    wanted = lookup + max(merging, best_segment * _BYTES_PER_COUNTED_TOKEN)
    shuffle_tasks = min(segments, _FAN_IN) * max(strips, segments)
    return StageCost(
        MemoryNeed(least, wanted, 130 * size.known, f"{FEWER_WORDS} or {SMALLER_PARTITIONS}"),
        disk=_DISK_PER_NONZERO * tiling.nonzeros,
        tasks=2 + 2 * strips + segments + shuffle_tasks,
        scratch=_SCRATCH_PER_PAIR * tokens * len(windows[0].weights),
        too_large=("the counts", "lower --max-contexts or --max-vocab"),
        size=replace(
            size,
            columns=tiling.columns.size,
            nonzeros=tiling.nonzeros,
            strips=strips,
            strip_nonzeros=tiling.strip_nonzeros,
        ),
    )


def _measure(counts: Counts, size: JobSize) -> JobSize:
    strip_nonzeros = counts.record["strip_nonzeros"]
    return replace(
        size,
        columns=counts.record["column_edges"][-1],
        nonzeros=sum(strip_nonzeros),
        strips=len(strip_nonzeros),
        strip_nonzeros=max(strip_nonzeros),
    )
