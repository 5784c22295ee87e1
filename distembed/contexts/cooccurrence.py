"""Exact co-occurrence counts: each segment is counted alone, then each strip of rows is summed."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import partial

import numpy as np

from distembed.contexts.tile_plan import Tiling, plan_tiles
from distembed.contexts.windows import Lexicon, SegmentCounter, Window
from distembed.errors import InputError
from distembed.kernels.pairs import add_partials, merge_rows
from distembed.kernels.spans import PADDING, copy_spans
from distembed.runtime import needs
from distembed.runtime.runner import Record, Runner
from distembed.runtime.work import Sizing, Work
from distembed.store.arrays import narrowed, write_array, write_group
from distembed.store.manifest import Stage
from distembed.store.scratch import Scratch
from distembed.store.tiles import Tile, TiledMatrix
from distembed.tokens.stream import Segment, batches, chunks_of

_TOKENS_PER_PARTITION_BYTE = 2
# Every segment sends an object to every strip, so a large corpus gets longer segments, not more.
_ENOUGH_SEGMENTS, _LONGEST_SEGMENT = 32, 1 << 26
_ADDON_GROWTH = 8  # A token has about five add-on pairs, of three entries each.


def count_cooccurrences(
    runner: Runner,
    corpus: Stage,
    vocabulary: Stage,
    windows: list[Window],
    seed: int,
    name: str = "cooccurrence",
) -> Stage:
    if not any(window.subsample for window in windows):
        seed = 0  # Nothing is drawn, so every seed shares these counts.
    counts, tokens = vocabulary.read("counts"), vocabulary.record["tokens"]
    chosen = (counts[vocabulary.read(role)] for role in ("targets", "contexts"))
    tiling = plan_tiles(next(chosen), next(chosen), tokens, windows)
    chunks = chunks_of(corpus)
    growth = _ADDON_GROWTH if any(window.addon for window in windows) else 1
    lengths = [chunk.length * growth for chunk in chunks]
    wanted = wanted_segment(sum(lengths), runner.resources.partition_size)
    need = needs.cooccurrence(len(counts), tiling.strip_nonzeros, max(lengths), wanted)

    def make(work: Work) -> Record:
        size = needs.DISK_PER_NONZERO * tiling.nonzeros
        needs.require_disk(work.location, size, "the counts", "lower --max-contexts or --max-vocab")
        count = segment_count(sum(lengths), len(counts), work.sizing)
        bodies = batches(lengths, sum(lengths) / count + 1)
        segments = [Segment.of(chunks, body) for body in bodies]
        return _count(work, vocabulary, windows, seed, tiling, segments)

    return runner.stage(name, [corpus, vocabulary], [[*map(asdict, windows)], seed], make, need)


def wanted_segment(tokens: int, partition_size: int) -> int:
    long = min(tokens // _ENOUGH_SEGMENTS, _LONGEST_SEGMENT)
    return min(tokens, max(partition_size * _TOKENS_PER_PARTITION_BYTE, long))


def segment_count(tokens: int, words: int, sizing: Sizing) -> int:
    """Make as many segments as keeps every worker busy, and as few as memory allows."""
    fitting = (sizing.task_bytes - needs.lookups(words)) // needs.BYTES_PER_COUNTED_TOKEN
    longest = min(fitting, wanted_segment(tokens, sizing.partition_size))
    return -(-tokens // (longest * sizing.workers)) * sizing.workers


def _count(
    work: Work,
    vocabulary: Stage,
    windows: list[Window],
    seed: int,
    tiling: Tiling,
    segments: list[Segment],
) -> Record:
    matrix = TiledMatrix(work.location / "tiles", tiling.rows, tiling.columns)
    count = partial(_count_segment, work.scratch, vocabulary, windows, seed, matrix)
    work.map(count, enumerate(segments))
    write_group(matrix.location)
    most = work.sizing.task_bytes // (2 * needs.BYTES_PER_MERGED_ENTRY)
    merge = partial(_merge_strip, work.scratch, len(segments), most, windows, matrix)
    row_totals, column_totals, nonzeros = [], np.zeros(matrix.columns.size, np.uint64), []
    for by_row, by_column, found in work.stream(merge, range(len(matrix.rows))):
        row_totals.append(by_row)
        column_totals += by_column
        nonzeros.append(found)
    if not sum(nonzeros):
        raise InputError(
            "No word has a context word within its window on the same line. Put whole "
            "sentences on a line, widen the bands, or pass --subsample 0."
        )
    write_array(work.location / "row_totals", np.concatenate(row_totals))
    write_array(work.location / "column_totals", column_totals)
    return {
        "summary": f"{sum(nonzeros):,} non-zeros",
        "nonzeros": sum(nonzeros),
        "strip_nonzeros": nonzeros,
        "row_edges": matrix.rows.edges,
        "column_edges": matrix.columns.edges,
        "windows": [asdict(window) for window in windows],
    }


def _column_bits(matrix: TiledMatrix) -> int:
    return matrix.columns.size.bit_length()


def _count_segment(
    scratch: Scratch,
    vocabulary: Stage,
    windows: list[Window],
    seed: int,
    matrix: TiledMatrix,
    task: tuple[int, Segment],
) -> None:
    number, segment = task
    lexicon = scratch.memory.recent.fetch(vocabulary.folder, lambda: Lexicon.load(vocabulary))
    counter = SegmentCounter(segment, lexicon, windows, seed)
    for kind, window in enumerate(windows):
        for source, count in enumerate([counter.count, counter.count_addons][: 1 + window.addon]):
            for strip, partial_count in enumerate(count(window, matrix.rows, _column_bits(matrix))):
                scratch.put(f"{strip}/{number}.{kind}.{source}", partial_count)


def _merge_strip(
    scratch: Scratch,
    segments: int,
    most_entries: int,
    windows: Sequence[Window],
    matrix: TiledMatrix,
    strip: int,
) -> tuple[np.ndarray, np.ndarray, int]:
    """Write a strip's tiles. Return its row totals by window, column totals and non-zeros."""
    row_totals, column_totals, nonzeros = [], np.zeros(matrix.columns.size, np.uint64), 0
    for kind, window in enumerate(windows):
        parts = (
            scratch.get(f"{strip}/{number}.{kind}.{source}", once=True)
            for number in range(segments)
            for source in range(1 + window.addon)
        )
        by_row, by_column, found = _write_tiles(parts, most_entries, window, matrix, strip)
        row_totals.append(by_row)
        column_totals += by_column
        nonzeros += found
    return np.column_stack(row_totals), column_totals, nonzeros


def _write_tiles(
    parts: Iterable[np.ndarray], most_entries: int, window: Window, matrix: TiledMatrix, strip: int
) -> tuple[np.ndarray, np.ndarray, int]:
    rows, bits = matrix.rows.width(strip), _column_bits(matrix)
    waiting: list[np.ndarray] = []
    entries = 0
    for part in parts:
        if entries > most_entries:
            waiting, entries = [add_partials(*_drained(waiting, rows), bits)], 0
        waiting.append(part)
        entries += len(part)
    counts, indices, sizes, by_row, by_column = merge_rows(
        *_drained(waiting, rows), bits, np.array(matrix.columns.edges)
    )
    starts = (np.cumsum(sizes) - sizes.ravel()).reshape(sizes.shape)
    span = slice(window.first_column, window.first_column + window.columns)
    for column, _ in matrix.columns.covering(span):
        spans = starts[:, column].copy(), sizes[:, column].copy()
        data = narrowed(copy_spans(counts, *spans)[:-PADDING])
        indptr = np.concatenate([[0], np.cumsum(spans[1])], dtype=np.int32)
        matrix.write(strip, column, Tile(data, copy_spans(indices, *spans)[:-PADDING], indptr))
    return by_row, by_column, len(counts)


def _drained(parts: list[np.ndarray], rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Empty a list of partial counts into one array; return it, and where their rows start."""
    bases = np.cumsum([0, *map(len, parts[:-1])])
    offsets = np.stack([part[: rows + 1] for part in parts]) + bases[:, None]
    entries = np.concatenate(parts)
    parts.clear()
    return entries, offsets
