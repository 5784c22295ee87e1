"""Exact co-occurrence counts: each segment is counted alone, then each strip of rows is summed."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
from dask.delayed import Delayed

from distembed.config import BuildOptions
from distembed.config.extensions import CONTEXTS
from distembed.corpus.counting.counter import Numbering, SegmentCounter
from distembed.corpus.counting.recount import Earlier, corrections, text_change
from distembed.corpus.counting.strip_sums import (
    BYTES_PER_MERGED_ENTRY,
    StripSums,
    Totals,
    add_totals,
)
from distembed.corpus.counting.windows import Window, plan_tiles, windows_of
from distembed.corpus.texts import SMALLER, Text
from distembed.corpus.tokens.stream import Segment, batches, chunks_of, segments_of
from distembed.corpus.vocabulary import FEWER_WORDS, Vocabulary, lookup_bytes, measure_vocabulary
from distembed.errors import DamagedModelError, InputError
from distembed.runtime.graphs import shuffle, task, tasks, tree
from distembed.runtime.memory import MemoryNeed
from distembed.runtime.stage import JobSize, Stage, StageCost, StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import write_array
from distembed.store.manifest import AnyStage, StoredStage
from distembed.store.metadata import METADATA, write_group
from distembed.store.tiles import Strips, TiledMatrix

logger = logging.getLogger(__name__)
_BYTES_PER_COUNTED_TOKEN = 28
_DISK_PER_NONZERO = 2.0
_TOKENS_PER_PARTITION_BYTE = 2
# A long segment repeats more of its pairs, so a large corpus gets longer ones before it gets more.
_ENOUGH_SEGMENTS, _LONGEST_SEGMENT = 32, 1 << 26
_FAN_IN = 16
_BYTES_PER_WAITING_ENTRY = 16  # As it is read back, joined and added up.


class CountsRecord(StageRecord):
    nonzeros: int
    strip_nonzeros: list[int]
    row_edges: Sequence[int]
    column_edges: Sequence[int]
    windows: list[dict[str, Any]]


Counts = StoredStage[CountsRecord]


def cooccurrence_stage(
    options: BuildOptions, previous: Mapping[str, AnyStage] | None = None
) -> Stage[CountsRecord]:
    """The counts of a `previous` release save work, and change nothing in the result."""
    stage = counting_stage("cooccurrence", "vocabulary", partial(windows_of, options), options.seed)
    stages = [(previous or {}).get(name) for name in ("corpus", "vocabulary", "cooccurrence")]
    if None in stages or options.contexts != "window":
        return stage
    earlier = Earlier(*stages)  # type: ignore[arg-type]
    if earlier.counts.folder != stage.folder([earlier.text, earlier.vocabulary]):
        return stage
    return replace(stage, graph=partial(stage.graph, earlier=earlier))


def counting_stage(
    name: str, vocabulary: str, windows_for: Callable[[int], list[Window]], seed: int
) -> Stage[CountsRecord]:
    """`windows_for` takes the number of context words."""
    if not any(window.subsample for window in windows_for(1)):
        seed = 0  # Nothing is drawn, so every seed shares these counts.
    settings = [[*map(asdict, windows_for(1))], seed]
    graph, cost = partial(count_pairs, windows_for, seed), partial(_cost, windows_for)
    inputs = "text", vocabulary
    return Stage(name, CountsRecord, inputs, settings, graph, cost, revision=2, finished=_measure)


def count_pairs(
    windows_for: Callable[[int], list[Window]],
    seed: int,
    ctx: StageContext,
    text: Text,
    vocabulary: Vocabulary,
    earlier: Earlier | None = None,
) -> Delayed:
    size = measure_vocabulary(vocabulary, JobSize(0))
    windows = windows_for(len(size.contexts))
    tiling = plan_tiles(size.targets, size.contexts, size.tokens, windows)
    spans = Strips((*(window.first_column for window in windows), tiling.columns.size))
    matrix = TiledMatrix(ctx.location / "tiles", tiling.rows, tiling.columns, spans)
    sums = StripSums(matrix, windows, ctx.allowance.task // (2 * BYTES_PER_MERGED_ENTRY))
    strips = range(len(matrix.rows))
    stored = [strip for strip in strips if _is_stored(ctx, matrix, strip)]
    totals = dict(zip(stored, tasks("total-strip", sums.read, zip(stored)), strict=True))
    left = [strip for strip in strips if strip not in totals]
    subsampled = any(window.subsample for window in windows)
    change = earlier and text_change(earlier.text, text, subsampled)
    if left:
        counter = SegmentCounter(sums, [CONTEXTS[window.kind] for window in windows], left, seed)
        numbering = task("number-words", Numbering.load, vocabulary, windows)
        cut, carried = partial(cut_segments, ctx, size.known, _growth(windows)), dict[int, Any]()
        if earlier and change:
            counted, carried = corrections(ctx, counter, earlier, numbering, cut, text, change)
        else:
            segments = cut(text, [slice(0, len(text.record["chunks"]))])
            counted = tasks("count", counter, [(segment, numbering) for segment in segments])
        pairs = size.tokens * _growth(windows) * len(windows[0].weights) // len(strips)
        fan_in = _fan_in(ctx, pairs, tiling.strip_nonzeros)
        pieces = zip(left, shuffle("counts", counted, left, sums.add, fan_in), strict=True)
        arguments = [(strip, own + carried.get(strip, [])) for strip, own in pieces]
        totals |= dict(zip(left, tasks("write-counts", sums.write, arguments), strict=True))
    total = tree("count-totals", add_totals, [totals[strip] for strip in strips], _FAN_IN)
    record = task("cooccurrence-record", _record, sums, total, bool(change))
    try:
        return ctx.persist(record)[0]
    except DamagedModelError as error:
        if not change:
            raise
        logger.warning("The last release is damaged, so all pairs are counted again: %s", error)
        return count_pairs(windows_for, seed, ctx, text, vocabulary)


def cut_segments(
    ctx: StageContext, known: int, growth: int, text: Text, spans: list[slice]
) -> list[Segment]:
    """Cut spans of chunks into as few segments as fit, and as many for each thread."""
    lengths = [chunk.length * growth for chunk in chunks_of(text)]
    total, allowance = sum(sum(lengths[span]) for span in spans), ctx.allowance
    room = allowance.task - lookup_bytes(known)
    # A segment's counts wait beside the merges, in what is held or else in the task's own room.
    longest = min(room, (room + allowance.held // allowance.threads) // 2)
    count = -(-total // (longest // _BYTES_PER_COUNTED_TOKEN * ctx.threads)) * ctx.threads
    cuts = [
        slice(span.start + own.start, span.start + own.stop)
        for span in spans
        for own in batches(lengths[span], total / count + 1)
    ]
    return segments_of(text, cuts) if cuts else []


def _record(sums: StripSums, totals: Totals, updated: bool) -> CountsRecord:
    if not sum(totals.nonzeros):
        raise InputError(
            "No word has a context word within its window on the same line. Put whole "
            "sentences on a line, widen the bands, or pass --subsample 0."
        )
    matrix = sums.matrix
    write_group(matrix.location)
    write_array(matrix.location.parent / "row_totals", totals.rows, "word", "window")
    write_array(matrix.location.parent / "column_totals", totals.columns, "context")
    return {
        "summary": f"{sum(totals.nonzeros):,} non-zeros"
        + ", updated from the last release" * updated,
        "nonzeros": sum(totals.nonzeros),
        "strip_nonzeros": totals.nonzeros,
        "row_edges": matrix.rows.edges,
        "column_edges": matrix.columns.edges,
        "windows": [asdict(window) for window in sums.windows],
    }


def _is_stored(ctx: StageContext, matrix: TiledMatrix, strip: int) -> bool:
    return all(ctx.has(matrix.group(strip, at) / METADATA) for at in range(len(matrix.windows)))


def _growth(windows: Sequence[Window]) -> int:
    return max(CONTEXTS[window.kind].growth for window in windows)


def _fan_in(ctx: StageContext, strip_pairs: int, strip_nonzeros: int) -> int:
    """A strip's task holds all its pieces, and none has more than the strip's non-zeros."""
    allowance = ctx.allowance
    entries = (
        allowance.task + allowance.held // (2 * allowance.threads)
    ) // _BYTES_PER_WAITING_ENTRY
    return (
        _FAN_IN
        if strip_pairs <= entries
        else int(np.clip(entries // max(strip_nonzeros, 1), 2, _FAN_IN))
    )


def _cost(windows_for: Callable[[int], list[Window]], size: JobSize) -> StageCost:
    windows = windows_for(len(size.contexts))
    tiling = plan_tiles(size.targets, size.contexts, size.tokens, windows)
    tokens, strips = size.tokens * _growth(windows), len(tiling.rows)
    long = min(tokens // _ENOUGH_SEGMENTS, _LONGEST_SEGMENT)
    segment = min(tokens, max(size.partition_size * _TOKENS_PER_PARTITION_BYTE, long))
    merging = 2 * tiling.strip_nonzeros * BYTES_PER_MERGED_ENTRY
    least, wanted = (
        lookup_bytes(size.known) + max(merging, own * _BYTES_PER_COUNTED_TOKEN)
        for own in (size.chunk_tokens * _growth(windows), segment)
    )
    segments = math.ceil(tokens / segment)
    return StageCost(
        MemoryNeed(least, wanted, 100 * size.known, f"{FEWER_WORDS} or {SMALLER}"),
        disk=_DISK_PER_NONZERO * tiling.nonzeros,
        tasks=2 + strips + segments + min(segments, _FAN_IN) * max(strips, segments),
        scratch=2.2 * tokens * len(windows[0].weights),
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
    loads, columns = counts.record["strip_nonzeros"], counts.record["column_edges"][-1]
    return replace(
        size, columns=columns, nonzeros=sum(loads), strips=len(loads), strip_nonzeros=max(loads)
    )
