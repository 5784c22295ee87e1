"""The flattened RCE contexts: whole sentences of bounded length, with one row per node."""

from functools import partial

import dask.bag
import numpy as np

from distembed.kernels.centres import bounded_spans
from distembed.kernels.spans import PADDING, copy_spans
from distembed.runtime import needs
from distembed.runtime.runner import Record, Runner
from distembed.runtime.work import Work
from distembed.store.location import Location
from distembed.store.manifest import Stage
from distembed.tokens.nodes import Nodes
from distembed.tokens.scanner import LINE_END, Tokens
from distembed.tokens.stream import ChunkRecord, Segment, single_chunks, write_chunk


def flatten_contexts(runner: Runner, text: Stage, max_span: int) -> Stage:
    """Write the text again as chunks of whole sentences, each with its nodes."""

    def make(work: Work) -> Record:
        tasks, behind = [], 0
        for number, segment in enumerate(single_chunks(text)):
            tasks.append((number, segment, behind))
            [chunk] = segment.body
            behind = chunk.tail + (0 if chunk.lines else behind)
        flatten = partial(_flatten, text.root, work.location.name, max_span)
        written = work.gather(
            dask.bag.from_sequence(tasks, partition_size=1).map(flatten).flatten()
        )
        rows = sum(chunk["tokens"] for chunk in written)
        sentences = sum(chunk["length"] for chunk in written) - rows
        return {
            "summary": f"{rows:,} rows of {sentences:,} sentences",
            "tokens": rows,
            "sentences": sentences,
            "addon_pairs": sum(chunk["addon_pairs"] for chunk in written),
            "chunks": written,
        }

    return runner.stage(
        "contexts", [text], max_span, make, needs.rewriting(runner.resources.partition_size)
    )


def _flatten(
    root: Location, folder: str, max_span: int, task: tuple[int, Segment, int]
) -> list[ChunkRecord]:
    """Write the sentences that start in one chunk, which begins `behind` tokens into a line."""
    number, segment, behind = task
    [chunk] = segment.body
    tokens = Tokens.join([chunk.tokens(), segment.margin(1, 2 * max_span)[0], LINE_END])
    starts, lengths = bounded_spans(tokens.line_ends(), behind, chunk.length, max_span).T.copy()
    if not len(starts):
        return []
    ids = copy_spans(tokens.ids, starts, (lengths + 1).astype(np.int32))[:-PADDING]
    ids[np.cumsum(lengths + 1) - 1] = tokens.ids[-1]
    nodes, path = Nodes.of(lengths), f"{folder}/{number}"
    nodes.write(root / path)
    [record] = write_chunk(root, path, Tokens(ids, tokens.spellings).select(slice(None)))
    return [record | {"addon_pairs": int((nodes.stop - nodes.start - 1).sum())}]
