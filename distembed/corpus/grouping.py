"""The `grouped` stage, which makes one line of all the rows that share a key of --group-by.

The lines come in the order in which their groups first appear. A line's rows follow --order-by, and
then their order in the files. That is one sort of all rows, by the key

    (the number of the group's first row, the value of --order-by, the row's own number)

No two rows have the same key, so the result does not depend on how the work is cut. It takes two
steps, in both of which a task holds only about a partition's worth of rows:

1. Each group's first row is found by a shuffle of the groups' keys, by their hashes.
2. A sample of the sort keys cuts their range into buckets of equal size, and a second shuffle fills
   those. A bucket becomes a chunk, and a huge group simply runs on over several.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed

from distembed.corpus.events import read_groups, read_order
from distembed.corpus.texts import (
    Text,
    TextRecord,
    count_lines,
    read_chunk_record,
    rewriting_cost,
    rewriting_stage,
    text_record,
)
from distembed.corpus.tokens.scanner import Tokens
from distembed.corpus.tokens.spellings import Spellings
from distembed.corpus.tokens.stream import Chunk, ChunkRecord, write_chunk
from distembed.runtime.graphs import ByTarget, shuffle, task, tasks
from distembed.runtime.stage import JobSize, Stage, StageCost
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import read_array, write_arrays
from distembed.store.layout import METADATA
from distembed.store.location import Location
from distembed.store.manifest import fingerprint

# A bucket has a token or a line end, or else a group's key, for so many bytes of a partition.
_PARTITION_BYTES_PER_TOKEN = 4
_PARTITION_BYTES_PER_GROUP = 8
# With so many samples for each, a bucket is hardly ever a third larger than planned.
_SAMPLES_PER_BUCKET = 128
# What a row takes while it waits to be sorted, which may be on disk.
_SCRATCH_PER_ROW = 48
# A shuffle takes about this many tasks for each chunk.
_TASKS_PER_SHUFFLE = 25
# In a sort key, the number of a row.
_ROW_NUMBER = np.dtype(">u8")


class GroupedRecord(TextRecord):
    groups: int


def grouped_stage() -> Stage[GroupedRecord]:
    return replace(rewriting_stage("grouped", GroupedRecord, group_rows), cost=_cost)


def group_rows(ctx: StageContext, text: Text) -> Delayed:
    """Sort the rows of the `corpus` stage, and keep only the line end of each group's last."""
    chunks = _row_chunks(ctx, text)
    row_count = count_lines(text.record)
    _store_first_rows(ctx, chunks)

    bucket_tokens = max(1, ctx.partition_size // _PARTITION_BYTES_PER_TOKEN)
    starts = _bucket_starts(ctx, chunks, bucket_tokens)
    # A path holds a digest of the bucket's range, so a run resumes only if that is the same.
    bounds = [None, *(start.hex() for start in starts.tolist()), None]
    paths = [
        f"{ctx.location.name}/{bucket}-{fingerprint(bounds[bucket : bucket + 2])[:8]}"
        for bucket in range(len(starts) + 1)
    ]
    finished = [path for path in paths if ctx.has(text.root / path / METADATA)]
    reads = tasks("resume-chunk", read_chunk_record, [(text.root, path) for path in finished])
    written = dict(zip(finished, reads, strict=True))

    missing = [bucket for bucket, path in enumerate(paths) if path not in written]
    if missing:
        # A shuffle merges neighbours, which in a sorted table would all send to the same buckets.
        mixed = np.random.default_rng(0).permutation(len(chunks))
        sent = tasks("sort-rows", _split_rows, [(chunks[number], starts) for number in mixed])
        received = shuffle("rows", sent, missing, _merge_rows)
        writing = [
            (text.root, paths[bucket], rows, starts[bucket : bucket + 1])
            for bucket, rows in zip(missing, received, strict=True)
        ]
        writes = tasks("write-groups", _write_groups, writing)
        written.update(zip([paths[bucket] for bucket in missing], writes, strict=True))
    return task("grouped-record", _record, [written[path] for path in paths], row_count)


@dataclass(frozen=True)
class _RowChunk:
    """A stored chunk of events.

    Attributes
    ----------
    first_row
        How many rows the chunks before it have.
    order_bytes
        The length of the longest key of --order-by in the whole corpus.
    scratch
        Where the first row of each of its groups is stored.
    """

    root: Location
    record: ChunkRecord
    first_row: int
    order_bytes: int
    scratch: Location

    def sort_keys(self) -> np.ndarray:
        """Return each row's key as a string of bytes."""
        first_rows = read_array(self.scratch / "first_rows")
        order_type = f"S{max(self.order_bytes, 1)}"
        key_type = np.dtype([("first", _ROW_NUMBER), ("order", order_type), ("row", _ROW_NUMBER)])
        keys = np.zeros(len(first_rows), key_type)
        keys["first"] = first_rows
        if self.order_bytes:
            keys["order"] = read_order(self.root, self.record)
        keys["row"] = np.arange(self.first_row, self.first_row + len(keys))
        return keys.view(f"S{key_type.itemsize}")

    def tokens(self) -> Tokens:
        return Chunk.of(self.root, self.record).tokens()


def _row_chunks(ctx: StageContext, text: Text) -> list[_RowChunk]:
    records = text.record["chunks"]
    order_bytes = max(record["order_bytes"] for record in records)
    chunks = []
    first_row = 0
    for record in records:
        scratch = ctx.temporary / fingerprint(record["path"], first_row)
        chunks.append(_RowChunk(text.root, record, first_row, order_bytes, scratch))
        first_row += record["groups"]["length"]
    return chunks


# Step 1: the first row of each row's group


@dataclass(frozen=True)
class _Appearances:
    """Keys of groups, each with the number of the row at which it first appears in some chunk."""

    keys: Spellings
    rows: np.ndarray

    def __sizeof__(self) -> int:
        """Dask asks this of a task's result, to know when to spill."""
        return sys.getsizeof(self.keys) + self.rows.nbytes


def _store_first_rows(ctx: StageContext, chunks: Sequence[_RowChunk]) -> None:
    missing = [
        number for number, chunk in enumerate(chunks) if not ctx.has(chunk.scratch / METADATA)
    ]
    if not missing:
        return
    # A key is sent once for each chunk that has it, and a long one counts for several.
    load = sum(
        chunk.record["groups"]["spellings"] + chunk.record["groups"]["letters"] // 64
        for chunk in chunks
    )
    bucket_count = math.ceil(load * _PARTITION_BYTES_PER_GROUP / max(ctx.partition_size, 64))
    sent = tasks("hash-groups", _split_groups, [(chunk, bucket_count) for chunk in chunks])
    buckets = shuffle("groups", sent, range(bucket_count), _join_appearances)

    chunk_starts = np.array([chunk.first_row for chunk in chunks])
    found = tasks("find-first-rows", _find_earlier, [(bucket, chunk_starts) for bucket in buckets])
    earlier = shuffle("first-rows", found, missing, _concatenate)
    writing = [(chunks[number], rows) for number, rows in zip(missing, earlier, strict=True)]
    ctx.compute(*tasks("write-first-rows", _write_first_rows, writing))


def _first_appearances(chunk: _RowChunk, groups: Tokens) -> np.ndarray:
    """Return the number of the chunk's first row with each spelling."""
    rows = np.full(len(groups.spellings), len(groups.ids))
    np.minimum.at(rows, groups.ids, np.arange(len(groups.ids)))
    return chunk.first_row + rows


def _split_groups(chunk: _RowChunk, bucket_count: int) -> ByTarget:
    groups = read_groups(chunk.root, chunk.record)
    keys = groups.spellings
    rows = _first_appearances(chunk, groups)
    starts = keys.starts()
    by_bucket = ByTarget()
    for bucket, chosen in _indices_by_value(keys.hashes() % np.uint64(bucket_count)).items():
        chosen_keys = Spellings.cut(keys.letters, starts[chosen], keys.lengths[chosen])
        by_bucket[bucket] = _Appearances(chosen_keys, rows[chosen])
    return by_bucket


def _join_appearances(_bucket: int, parts: list[_Appearances]) -> _Appearances:
    keys = Spellings.join([part.keys for part in parts])
    return _Appearances(keys, np.concatenate([part.rows for part in parts]))


def _find_earlier(bucket: list[_Appearances | None], chunk_starts: np.ndarray) -> ByTarget:
    """Tell each chunk of its groups that began earlier, as rows (its first row, the very first)."""
    parts = [part for part in bucket if part is not None]
    if not parts:
        return ByTarget()
    appearances = _join_appearances(0, parts)
    # The shuffle keeps the chunks' order, so a key's first occurrence is its earliest.
    ids, first_occurrences = appearances.keys.intern()
    earliest = appearances.rows[first_occurrences][ids]
    pairs = np.column_stack([appearances.rows, earliest])[earliest < appearances.rows]
    chunk_of_pair = np.searchsorted(chunk_starts, pairs[:, 0], "right") - 1
    by_chunk = _indices_by_value(chunk_of_pair)
    return ByTarget({chunk: pairs[chosen] for chunk, chosen in by_chunk.items()})


def _concatenate(_target: int, arrays: list[np.ndarray]) -> np.ndarray:
    return np.concatenate(arrays)


def _write_first_rows(chunk: _RowChunk, earlier: list[np.ndarray | None]) -> None:
    groups = read_groups(chunk.root, chunk.record)
    first_rows = _first_appearances(chunk, groups)
    for pairs in earlier:
        if pairs is not None:
            first_rows[groups.ids[pairs[:, 0] - chunk.first_row]] = pairs[:, 1]
    write_arrays(chunk.scratch, first_rows=first_rows[groups.ids])


def _indices_by_value(values: np.ndarray) -> dict[int, np.ndarray]:
    """Return the positions at which each distinct value stands, in rising order."""
    order = np.argsort(values, kind="stable")
    distinct, starts = np.unique(values[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(order, starts[1:]), strict=False))


# Step 2: sorting the rows


@dataclass(frozen=True)
class _Rows:
    """Rows with their sort keys, and a line of tokens for each."""

    keys: np.ndarray
    tokens: Tokens

    def __sizeof__(self) -> int:
        """Dask asks this of a task's result, to know when to spill."""
        return self.keys.nbytes + sys.getsizeof(self.tokens)


class _SortedRows(NamedTuple):
    """Rows in order. `edges` has where each one's tokens start, and where the last one's end."""

    keys: np.ndarray
    tokens: Tokens
    edges: np.ndarray


def _bucket_starts(ctx: StageContext, chunks: Sequence[_RowChunk], size: int) -> np.ndarray:
    """Return the first key of each bucket but the first, so that each has about `size` tokens."""
    stride = max(1, size // _SAMPLES_PER_BUCKET)
    samples = ctx.compute(*tasks("sample-rows", _sample, [(chunk, stride) for chunk in chunks]))
    keys = np.sort(np.concatenate(samples))
    step = size // stride
    return np.unique(keys[step::step])


def _sample(chunk: _RowChunk, stride: int) -> np.ndarray:
    """Return the row's key of one in `stride` tokens. Even steps could miss every other group."""
    generator = np.random.default_rng(chunk.first_row)
    length = chunk.record["length"]
    positions = generator.integers(length, size=generator.binomial(length, 1 / stride))
    return chunk.sort_keys()[np.searchsorted(chunk.tokens().line_ends(), positions)]


def _sorted(rows: _Rows) -> _SortedRows:
    # This sort is the fastest for runs that are sorted already, as those of a bucket are.
    order = np.argsort(rows.keys, kind="stable")
    old_edges = np.append(0, rows.tokens.line_ends() + 1)
    lengths = np.diff(old_edges)[order]
    edges = np.append(0, np.cumsum(lengths))
    positions = np.repeat(old_edges[order] - edges[:-1], lengths) + np.arange(edges[-1])
    tokens = Tokens(rows.tokens.ids[positions], rows.tokens.spellings)
    return _SortedRows(rows.keys[order], tokens, edges)


def _split_rows(chunk: _RowChunk, bucket_starts: np.ndarray) -> ByTarget:
    keys, tokens, edges = _sorted(_Rows(chunk.sort_keys(), chunk.tokens()))
    cuts = np.concatenate([[0], np.searchsorted(keys, bucket_starts), [len(keys)]])
    by_bucket = ByTarget()
    for bucket in np.flatnonzero(np.diff(cuts)).tolist():
        start, stop = cuts[bucket : bucket + 2]
        # A copy, so that a part that waits does not hold all the keys.
        bucket_keys = keys[start:stop].copy()
        by_bucket[bucket] = _Rows(bucket_keys, tokens.select(slice(edges[start], edges[stop])))
    return by_bucket


def _merge_rows(_bucket: int, parts: list[_Rows]) -> _Rows:
    keys = np.concatenate([part.keys for part in parts])
    return _Rows(keys, Tokens.merge([part.tokens for part in parts]))


def _write_groups(
    root: Location, path: str, bucket: list[_Rows | None], next_key: np.ndarray
) -> list[ChunkRecord]:
    """Write a bucket as a chunk. `next_key` holds the key of the row after it, if there is one."""
    parts = [part for part in bucket if part is not None]
    if not parts:
        return []
    keys, tokens, edges = _sorted(_merge_rows(0, parts))
    groups = np.concatenate([keys, next_key]).astype(f"S{_ROW_NUMBER.itemsize}")
    group_goes_on = np.flatnonzero(groups[:-1] == groups[1:])
    is_kept = np.ones(len(tokens.ids), bool)
    is_kept[edges[group_goes_on + 1] - 1] = False  # These are those rows' line ends.
    return write_chunk(root, path, tokens.select(is_kept))


def _record(written: list[list[ChunkRecord]], row_count: int) -> GroupedRecord:
    text = text_record(written)
    groups = count_lines(text)
    return {**text, "summary": f"{row_count:,} rows in {groups:,} groups", "groups": groups}


def _cost(size: JobSize) -> StageCost:
    """A row has at least one token, so the tokens bound the rows."""
    return replace(
        rewriting_cost(size),
        tasks=3 * _TASKS_PER_SHUFFLE * size.chunks,
        scratch=_SCRATCH_PER_ROW * size.tokens,
    )
