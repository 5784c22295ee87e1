"""What the stages that store a text have in common: their record, their cost, and resuming.

A text is one stream of tokens, stored in consecutive chunks. The `corpus` stage makes the first.
Grouping rows, dropping repeated lines, joining phrases and cutting sentences each write it again.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from dask.delayed import Delayed

from distembed.corpus.tokens.stream import ChunkRecord
from distembed.runtime.graphs import tasks
from distembed.runtime.memory import BYTES_PER_WORD, MB, MemoryNeed
from distembed.runtime.stage import JobSize, Stage, StageCost, StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.store.layout import METADATA
from distembed.store.location import Location
from distembed.store.manifest import StoredStage, fingerprint

# The memory that tokenising takes for each byte of a partition.
BYTES_PER_TEXT_BYTE = 20
# The bytes that a stored token takes, after compression.
DISK_PER_TOKEN = 2.6
# What to tell a user when one partition does not fit in memory.
SMALLER_PARTITIONS = "lower --partition-size"


class TextRecord(StageRecord):
    """The number of a text's tokens, without line ends, and its chunks in order."""

    tokens: int
    chunks: list[ChunkRecord]


Text = StoredStage[TextRecord]
Record = TypeVar("Record", bound=TextRecord)


def text_record(written: Iterable[list[ChunkRecord]]) -> TextRecord:
    """Return a text's record, given the chunks that each task wrote. Its summary is left empty."""
    chunks = [chunk for task_chunks in written for chunk in task_chunks]
    tokens = sum(chunk["tokens"] for chunk in chunks)
    return {"summary": "", "tokens": tokens, "chunks": chunks}


def count_lines(text: TextRecord) -> int:
    """Return how many line ends a text has. A chunk's length counts them, and its tokens do not."""
    return sum(chunk["length"] for chunk in text["chunks"]) - text["tokens"]


def rewriting_stage(
    name: str,
    record: type[Record],
    graph: Callable[..., Delayed],
    settings: Any = None,
    other_inputs: Sequence[str] = (),
) -> Stage[Record]:
    """Declare a stage that takes the latest text, and whose output later stages take instead."""
    return Stage(
        name=name,
        record=record,
        inputs=("text", *other_inputs),
        settings=settings,
        graph=graph,
        cost=rewriting_cost,
        role="text",
        finished=measure_text,
    )


def rewrite_chunks(
    ctx: StageContext,
    name: str,
    text: Text,
    rewrite: Callable[..., list[ChunkRecord]],
    arguments: Sequence[Sequence[Any]],
) -> list[Delayed]:
    """Return `rewrite(root, path, *arguments[number])` for each chunk, unless it is written."""
    paths = unwritten_paths(ctx, text)
    calls = [(text.root, path, *arguments[number]) for number, path in paths.items()]
    writes = dict(zip(paths, tasks(name, rewrite, calls), strict=True))
    return with_resumed_chunks(ctx, text, writes)


def unwritten_paths(ctx: StageContext, text: Text) -> dict[int, str]:
    """Return where to write each chunk, by its number, less what an interrupted run has written."""
    unwritten = {}
    for number, path in enumerate(_output_paths(ctx, text)):
        if not ctx.has(text.root / path / METADATA):
            unwritten[number] = path
    return unwritten


def with_resumed_chunks(
    ctx: StageContext, text: Text, writes: Mapping[int, Delayed]
) -> list[Delayed]:
    """Return the records of all chunks in order: from `writes`, or else from the stored chunk."""
    paths = _output_paths(ctx, text)
    resumed = [number for number in range(len(paths)) if number not in writes]
    reads = tasks(
        "resume-chunk", read_chunk_record, [(text.root, paths[number]) for number in resumed]
    )
    records = dict(zip(resumed, reads, strict=True))
    records.update(writes)
    return [records[number] for number in range(len(paths))]


def _output_paths(ctx: StageContext, text: Text) -> list[str]:
    """A path holds a digest of its input's, so a run resumes only if the text was cut alike."""
    paths = []
    for number, chunk in enumerate(text.record["chunks"]):
        digest = fingerprint(chunk["path"])[:8]
        paths.append(f"{ctx.location.name}/{number}-{digest}")
    return paths


def read_chunk_record(root: Location, path: str) -> list[Any]:
    """Return what `write_chunk` returned when an interrupted run wrote a chunk."""
    return [StoredStage.open(root, path).record]


def measure_text(text: StoredStage[Record], size: JobSize) -> JobSize:
    """Return the job's size with what a finished text says about it."""
    chunks = text.record["chunks"]
    return replace(
        size,
        tokens=text.record["tokens"],
        chunks=len(chunks),
        chunk_tokens=max((chunk["length"] for chunk in chunks), default=0),
        chunk_spellings=max((chunk["spellings"] for chunk in chunks), default=0),
    )


def reading_need(partition_size: int) -> MemoryNeed:
    """Return the memory of a task that tokenises one partition of this many bytes."""
    return MemoryNeed(16 * MB + BYTES_PER_TEXT_BYTE * partition_size, remedy=SMALLER_PARTITIONS)


def rewriting_cost(size: JobSize) -> StageCost:
    """Return the cost of a stage whose tasks each hold a chunk twice, as read and as rewritten."""
    task_bytes = 16 * MB + 2 * BYTES_PER_TEXT_BYTE * size.partition_size
    need = MemoryNeed(task_bytes, resident=size.known * BYTES_PER_WORD, remedy=SMALLER_PARTITIONS)
    return StageCost(need, disk=DISK_PER_TOKEN * size.tokens, tasks=size.chunks + 1)
