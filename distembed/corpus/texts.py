"""What the stages that make a stream of tokens have in common."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import dask.bag

from distembed.corpus.tokens.stream import ChunkRecord
from distembed.runtime.collections import bag_of
from distembed.runtime.memory import BYTES_PER_WORD, MB, MemoryNeed
from distembed.runtime.stage import JobSize, StageCost, StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.store.location import Location
from distembed.store.manifest import StoredStage, fingerprint
from distembed.store.metadata import METADATA

BYTES_PER_TEXT_BYTE, DISK_PER_TOKEN = 20, 2.6
SMALLER = "lower --partition-size"


class TextRecord(StageRecord):
    tokens: int
    chunks: list[ChunkRecord]


Text = StoredStage[TextRecord]


def text_record(parts: Iterable[list[ChunkRecord]], summary: str = "") -> TextRecord:
    chunks = [chunk for part in parts for chunk in part]
    return {"summary": summary, "tokens": sum(c["tokens"] for c in chunks), "chunks": chunks}


def measure_text(text: Text, size: JobSize) -> JobSize:
    chunks = text.record["chunks"]
    return replace(
        size,
        tokens=text.record["tokens"],
        chunks=len(chunks),
        chunk_tokens=max(chunk["length"] for chunk in chunks),
        chunk_spellings=max(chunk["spellings"] for chunk in chunks),
    )


def reading_need(partition_size: int) -> MemoryNeed:
    """For any stage that takes the text a partition at a time."""
    return MemoryNeed(16 * MB + BYTES_PER_TEXT_BYTE * partition_size, remedy=SMALLER)


def rewriting_cost(size: JobSize) -> StageCost:
    own = 16 * MB + 2 * BYTES_PER_TEXT_BYTE * size.partition_size
    need = MemoryNeed(own, resident=size.known * BYTES_PER_WORD, remedy=SMALLER)
    return StageCost(need, DISK_PER_TOKEN * size.tokens, size.chunks + 1)


def rewritten(
    ctx: StageContext,
    name: str,
    text: Text,
    rewrite: Callable[..., Any],
    arguments: Iterable[Sequence[Any]],
) -> dask.bag.Bag:
    """Return the records that `rewrite(root, path, *arguments)` gives for each of a text's chunks.

    A path digests its input's, so what an interrupted run wrote is kept only if it was cut alike.
    """
    rows: list[tuple[Any, ...]] = []
    for at, (chunk, own) in enumerate(zip(text.record["chunks"], arguments, strict=True)):
        path = f"{ctx.location.name}/{at}-{fingerprint(chunk['path'])[:8]}"
        written = ctx.has(text.root / path / METADATA)
        rows.append((_stored, text.root, path) if written else (rewrite, text.root, path, *own))
    return bag_of(name, operator.call, rows)


def _stored(root: Location, path: str) -> list[Any]:
    return [StoredStage.open(root, path).record]
