"""The flattened RCE contexts: whole sentences of bounded length, with one row per node."""

from __future__ import annotations

import dask.bag
import numpy as np
from dask.delayed import Delayed

from distembed.corpus.texts import (
    Text,
    TextRecord,
    measure_text,
    rewriting_cost,
    rewritten,
    text_record,
)
from distembed.kernels.centres import bounded_spans
from distembed.kernels.spans import PADDING, copy_spans
from distembed.runtime.dask_collections import parts_of
from distembed.runtime.graphs import task
from distembed.runtime.stages import Stage
from distembed.runtime.work import Work
from distembed.store.location import Location
from distembed.tokens.nodes import Nodes
from distembed.tokens.scanner import LINE_END, Tokens
from distembed.tokens.stream import ChunkRecord, Segment, segments_of, write_chunk


class ContextsRecord(TextRecord):
    sentences: int
    addon_pairs: int


def contexts_stage(max_span: int) -> Stage[ContextsRecord]:
    def graph(work: Work, text: Text) -> Delayed:
        return task("contexts-record", _record, parts_of(flatten(work, text, max_span)))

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


def flatten(work: Work, text: Text, max_span: int) -> dask.bag.Bag:
    """Write the text again as chunks of whole sentences, each with its nodes."""
    arguments, behind = [], 0
    for segment in segments_of(text):
        arguments.append((segment, behind, max_span))
        [chunk] = segment.body
        behind = chunk.tail + (0 if chunk.lines else behind)
    return rewritten(work, "flatten-contexts", text, _flatten, arguments)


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
