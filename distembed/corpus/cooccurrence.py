"""Exact co-occurrence counts: each segment is counted alone, then each strip of rows is summed."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial

import numpy as np

from distembed.corpus.windows import Lexicon, SegmentCounter, Window, keep_chances
from distembed.errors import InputError
from distembed.kernels.counting import merge_rows
from distembed.kernels.spans import PADDING, copy_spans
from distembed.runtime.runner import Record, Runner, Work
from distembed.store.arrays import narrowed, write_array, write_group
from distembed.store.manifest import Stage
from distembed.store.scratch import Scratch
from distembed.store.tiles import Strips, Tile, TiledMatrix
from distembed.text.chunks import Segment, batches, chunks_of

_NONZEROS_PER_TILE = 600_000
_WIDEST_STRIP = 1 << 14
_TOKENS_PER_PARTITION_BYTE = 2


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

    def make(work: Work) -> Record:
        matrix = TiledMatrix(work.location / "tiles", *_tiling(vocabulary, windows))
        segments = _segments(corpus, runner, any(window.addon for window in windows))
        count = partial(_count_segment, work.scratch, vocabulary, windows, seed, matrix)
        work.map(count, enumerate(segments))
        write_group(matrix.location)
        merge = partial(_merge_strip, work.scratch, len(segments), windows, matrix)
        row_totals, column_totals, nonzeros = zip(
            *work.map(merge, range(len(matrix.rows))), strict=True
        )
        if not sum(nonzeros):
            raise InputError(
                "No word has a context word within its window on the same line. Put whole "
                "sentences on a line, widen the bands, or pass --subsample 0."
            )
        write_array(work.location / "row_totals", np.concatenate(row_totals))
        write_array(work.location / "column_totals", np.sum(column_totals, axis=0))
        return {
            "summary": f"{sum(nonzeros):,} non-zeros",
            "nonzeros": sum(nonzeros),
            "row_edges": matrix.rows.edges,
            "column_edges": matrix.columns.edges,
            "windows": [asdict(window) for window in windows],
        }

    return runner.stage(name, [corpus, vocabulary], [[*map(asdict, windows)], seed], make)


def _tiling(vocabulary: Stage, windows: list[Window]) -> tuple[Strips, Strips]:
    """Balance strips by expected non-zeros, from the word counts alone.

    Nothing about the workers enters, so floating-point sums over tiles are the same on any number.
    """
    counts, tokens = vocabulary.read("counts"), vocabulary.record["tokens"]
    targets, contexts = counts[vocabulary.read("targets")], counts[vocabulary.read("contexts")]

    def expected(counts: np.ndarray, window: Window, partners: int) -> np.ndarray:
        pairs = counts * keep_chances(counts, tokens, window.subsample) * 2 * len(window.weights)
        return partners * (1 - (1 + 4 * pairs**0.9 / partners) ** -0.25)

    row_loads = sum(expected(targets, window, window.columns) for window in windows)
    total = np.sum(row_loads)
    count = 2 * round(np.sqrt(total / _NONZEROS_PER_TILE) / 2) or 1
    edges = [0]
    for window in windows:  # Windows are weighted apart, so no strip spans two.
        loads = np.tile(
            expected(contexts[: window.contexts], window, len(targets)), 1 + window.sided
        )
        share = max(1, round(count * expected(targets, window, window.columns).sum() / total))
        strips = Strips.balanced(loads, share, _WIDEST_STRIP)
        edges += [window.first_column + edge for edge in strips.edges[1:]]
    return Strips.balanced(np.asarray(row_loads), count, _WIDEST_STRIP), Strips(tuple(edges))


def _segments(corpus: Stage, runner: Runner, addon: bool) -> list[Segment]:
    """Make as many segments as keeps every worker busy, and as few as memory allows."""
    chunks, workers = chunks_of(corpus), runner.executor.workers
    lengths = [chunk.length for chunk in chunks]
    longest = runner.resources.partition_size * _TOKENS_PER_PARTITION_BYTE
    if addon:  # A token has about five pairs, of three entries each.
        longest = -(-longest // 8)
    rounds = -(-sum(lengths) // (longest * workers))
    return [
        Segment.of(chunks, body) for body in batches(lengths, sum(lengths) / rounds / workers + 1)
    ]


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
    scratch: Scratch, segments: int, windows: Sequence[Window], matrix: TiledMatrix, strip: int
) -> tuple[np.ndarray, np.ndarray, int]:
    """Write a strip's tiles. Return its row totals by window, column totals and non-zeros."""
    row_totals, column_totals, nonzeros = [], np.zeros(matrix.columns.size, np.uint64), 0
    edges = np.array(matrix.columns.edges)
    for kind, window in enumerate(windows):
        parts = [
            scratch.get(f"{strip}/{number}.{kind}.{source}")
            for number in range(segments)
            for source in range(1 + window.addon)
        ]
        bases = np.cumsum([0, *map(len, parts[:-1])])
        offsets = (
            np.stack([part[: matrix.rows.width(strip) + 1] for part in parts]) + bases[:, None]
        )
        counts, indices, sizes, by_row, by_column = merge_rows(
            np.concatenate(parts), offsets, _column_bits(matrix), edges
        )
        starts = (np.cumsum(sizes) - sizes.ravel()).reshape(sizes.shape)
        span = slice(window.first_column, window.first_column + window.columns)
        for column, _ in matrix.columns.covering(span):
            spans = starts[:, column].copy(), sizes[:, column].copy()
            data = narrowed(copy_spans(counts, *spans)[:-PADDING])
            indptr = np.concatenate([[0], np.cumsum(spans[1])], dtype=np.int32)
            matrix.write(strip, column, Tile(data, copy_spans(indices, *spans)[:-PADDING], indptr))
        row_totals.append(by_row)
        column_totals += by_column
        nonzeros += len(counts)
    return np.column_stack(row_totals), column_totals, nonzeros
