"""Dropping every line whose tokens repeat an earlier line's."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from distembed.kernels.lines import hash_lines
from distembed.runtime import needs
from distembed.runtime.runner import Record, Runner
from distembed.runtime.work import Work
from distembed.store.location import Location
from distembed.store.manifest import Stage
from distembed.store.scratch import Scratch
from distembed.tokens.stream import Chunk, ChunkRecord, Segment, batches, chunks_of, write_chunk

_BYTES_PER_LINE = 150


def drop_duplicate_lines(runner: Runner, corpus: Stage) -> Stage:
    """Hash the lines, find repeats one bucket of hashes at a time, and write the rest.

    A line belongs to the chunk in which it ends. Lines are compared by a 128-bit hash.
    """

    def make(work: Work) -> Record:
        chunks = chunks_of(corpus)
        lengths = [chunk.length + chunk.lines * _BYTES_PER_LINE // 10 for chunk in chunks]
        groups = batches(lengths, work.sizing.partition_size * 4)
        lines = sum(chunk.lines for chunk in chunks)
        buckets = 1 + lines * _BYTES_PER_LINE // work.sizing.task_bytes
        segments = [(number, Segment.of(chunks, group)) for number, group in enumerate(groups)]
        work.map(partial(_hash_group, work.scratch, buckets), segments)
        found = work.map(partial(_find_repeats, work.scratch, len(groups)), range(buckets))
        # A group's last line may end in a later group, where it is line 0.
        ends_line = [any(chunk.lines for chunk in chunks[group]) for group in groups]
        owners = [
            next((later for later in range(group + 1, len(groups)) if ends_line[later]), group)
            for group in range(len(groups))
        ]
        write = partial(_write_rest, corpus.root, work.location.name, work.scratch, buckets)
        tasks = [(number, chunks[group], owners[number]) for number, group in enumerate(groups)]
        kept = [chunk for written in work.map(write, tasks) for chunk in written]
        return {
            "summary": f"{sum(found):,} repeated lines dropped",
            "dropped_lines": sum(found),
            "tokens": sum(chunk["tokens"] for chunk in kept),
            "chunks": kept,
        }

    return runner.stage(
        "unique", [corpus], None, make, needs.rewriting(runner.resources.partition_size)
    )


def _hash_group(scratch: Scratch, buckets: int, task: tuple[int, Segment]) -> None:
    """Store rows of (hash, hash, line number) for the non-empty lines that end in the group."""
    group, segment = task
    state = np.zeros(2, np.uint64)
    for chunk in _start_of_line(segment):
        _hash_chunk(chunk, state)
    hashes = np.concatenate([_hash_chunk(chunk, state) for chunk in segment.body])
    rows = np.column_stack([hashes, np.arange(len(hashes), dtype=np.uint64)])[hashes.any(axis=1)]
    for bucket in range(buckets):
        scratch.put(f"hashes/{group}.{bucket}", rows[rows[:, 0] % np.uint64(buckets) == bucket])


def _start_of_line(segment: Segment) -> list[Chunk]:
    """Return the earlier chunks back to the one in which the segment's first line starts."""
    if not any(chunk.lines for chunk in segment.body):
        return []
    needed = []
    for chunk in segment.before:
        needed.append(chunk)
        if chunk.lines:
            break
    return needed[::-1]


def _hash_chunk(chunk: Chunk, state: np.ndarray) -> np.ndarray:
    tokens = chunk.tokens()
    spellings = tokens.spellings
    return hash_lines(tokens.ids, spellings.hashes(), spellings.are_line_ends(), state)


def _find_repeats(scratch: Scratch, groups: int, bucket: int) -> int:
    parts = [scratch.get(f"hashes/{group}.{bucket}") for group in range(groups)]
    rows = np.concatenate(parts)
    order = np.lexsort((rows[:, 1], rows[:, 0]))  # Stable, so the earliest line comes first.
    repeats = np.zeros(len(rows), bool)
    repeats[order[1:]] = (rows[order[1:], :2] == rows[order[:-1], :2]).all(axis=1)
    ends = np.cumsum([len(part) for part in parts])
    for group, (part, repeated) in enumerate(zip(parts, np.split(repeats, ends), strict=False)):
        scratch.put(f"repeats/{group}.{bucket}", part[repeated, 2].astype(np.int64))
    return int(repeats.sum())


def _write_rest(
    root: Location,
    folder: str,
    scratch: Scratch,
    buckets: int,
    task: tuple[int, Sequence[Chunk], int],
) -> list[ChunkRecord]:
    group, chunks, owner_of_last = task

    def repeats(group: int) -> np.ndarray:
        return np.concatenate([scratch.get(f"repeats/{group}.{b}") for b in range(buckets)])

    dropped = np.zeros(sum(chunk.lines for chunk in chunks) + 1, bool)
    dropped[repeats(group)] = True
    dropped[-1] = 0 in repeats(owner_of_last)
    records, first_line = [], 0
    for number, chunk in enumerate(chunks):
        tokens = chunk.tokens()
        lengths = np.diff(tokens.line_ends() + 1, prepend=0, append=chunk.length)
        kept = np.repeat(~dropped[first_line : first_line + len(lengths)], lengths)
        records += write_chunk(root, f"{folder}/{group}.{number}", tokens.select(kept))
        first_line += chunk.lines
    return records
