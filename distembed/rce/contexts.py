"""The flattened RCE contexts: whole sentences of bounded length, with one row per node."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import dask.bag
import numpy as np
from dask.delayed import Delayed

from distembed.config import ModelOptions
from distembed.corpus.counting.counter import ContextKind, Run, SegmentWords, nearby
from distembed.corpus.counting.windows import Window
from distembed.corpus.texts import (
    Text,
    TextRecord,
    measure_text,
    rewriting_cost,
    rewritten,
    text_record,
)
from distembed.corpus.tokens.scanner import LINE_END, Tokens
from distembed.corpus.tokens.stream import (
    Chunk,
    ChunkRecord,
    Segment,
    chunks_of,
    segments_of,
    write_chunk,
)
from distembed.kernels.centres import bounded_spans
from distembed.kernels.spans import PADDING, copy_spans
from distembed.rce.hierarchy import Nodes
from distembed.runtime.collections import delayed_chunks
from distembed.runtime.graphs import task
from distembed.runtime.stage import Stage
from distembed.runtime.stage_context import StageContext
from distembed.store.location import Location
from distembed.store.manifest import AnyStage


class ContextsRecord(TextRecord):
    sentences: int
    addon_pairs: int


def sentence_stages(options: ModelOptions) -> list[Stage[Any]]:
    """Return the stages between a corpus's unique sentences and its vocabulary."""
    return [contexts_stage(options.max_span)]


def contexts_stage(max_span: int) -> Stage[ContextsRecord]:
    def graph(ctx: StageContext, text: Text) -> Delayed:
        return task("contexts-record", _record, delayed_chunks(flatten(ctx, text, max_span)))

    return Stage(
        "contexts",
        ContextsRecord,
        ("text",),
        max_span,
        graph,
        rewriting_cost,
        "text",
        finished=measure_text,
    )


def flatten(ctx: StageContext, text: Text, max_span: int) -> dask.bag.Bag:
    """Write the text again as chunks of whole sentences, each with its nodes."""
    arguments, behind = [], 0
    for segment in segments_of(text):
        arguments.append((segment, behind, max_span))
        [chunk] = segment.body
        behind = chunk.tail + (0 if chunk.lines else behind)
    return rewritten(ctx, "flatten-contexts", text, _flatten, arguments)


def _flatten(
    root: Location, path: str, segment: Segment, behind: int, max_span: int
) -> list[ChunkRecord]:
    """Write the sentences that start in one chunk, which begins `behind` tokens into a line."""
    [chunk] = segment.body
    tokens = Tokens.join([chunk.tokens(), segment.margin(1, 2 * max_span)[0], LINE_END])
    starts, lengths = bounded_spans(tokens.line_ends(), behind, chunk.length, max_span).T.copy()
    if not len(starts):
        return []
    ids = copy_spans(tokens.ids, starts, (lengths + 1).astype(np.int32))[:-PADDING]
    ids[np.cumsum(lengths + 1) - 1] = tokens.ids[-1]
    nodes = Nodes.of(lengths)
    nodes.write(root / path)
    pairs = int((nodes.stop - nodes.start - 1).sum())
    return write_chunk(
        root, path, Tokens(ids, tokens.spellings).select(slice(None)), addon_pairs=pairs
    )


def _record(parts: list[list[ChunkRecord]]) -> ContextsRecord:
    text = text_record(parts)
    sentences = sum(chunk["length"] for chunk in text["chunks"]) - text["tokens"]
    return {
        **text,
        "summary": f"{text['tokens']:,} rows of {sentences:,} sentences",
        "sentences": sentences,
        "addon_pairs": sum(chunk["addon_pairs"] for chunk in text["chunks"]),
    }


def context_rows(contexts: AnyStage, window: int) -> dask.bag.Bag:
    chunks = chunks_of(contexts)
    firsts = np.cumsum([0, *(chunk.lines for chunk in chunks[:-1])]).tolist()
    parts = dask.bag.from_sequence(list(zip(chunks, firsts, strict=True)), partition_size=1)
    return parts.map_partitions(partial(_rows, window))


def _rows(window: int, parts: list[tuple[Chunk, int]]) -> Iterator[dict[str, Any]]:
    for chunk, first in parts:
        yield from Nodes.read(chunk.location).rows(chunk.tokens().to_lines(), window, first)


def with_addons(text: SegmentWords, window: Window) -> Iterator[Run]:
    """Count each add-on pair of kept tokens as a line of two words."""
    yield from nearby(text, window)
    line_end, start, lines = text.stream[:1], text.body.start, []
    for chunk in text.chunks:
        pairs = Nodes.read(chunk.location).addon_pairs(chunk.tokens()) + np.uint32(start)
        if window.subsample:
            pairs = pairs[text.kept[window.subsample][pairs].all(axis=1)]
        lines.append(np.column_stack([text.stream[pairs], line_end.repeat(len(pairs))]).ravel())
        start += chunk.length
    stream = np.concatenate([line_end, *lines])
    yield Run(stream, 1, len(stream), window.weights[:1])


ADDON = ContextKind(with_addons, growth=8)  # A token has about five pairs, of three entries each.
