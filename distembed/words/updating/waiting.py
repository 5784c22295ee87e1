"""The `waiting` stage, which keeps the evidence for words that are still below the minimum count.

That evidence is a text: the tokens around each occurrence of an unknown word, with a line end
wherever some are left out. Each update cuts it from the last update's and from the new text. So a
word is counted with all its occurrences since the full fit, and no earlier text is read again.
"""

from __future__ import annotations

from functools import partial

import numpy as np
from dask.delayed import Delayed

from distembed.config import BuildOptions
from distembed.corpus.texts import Text, TextRecord, rewriting_stage, text_record
from distembed.corpus.tokens.excerpts import excerpts_of
from distembed.corpus.tokens.spellings import Spellings, SpellingTable
from distembed.corpus.tokens.stream import (
    ChunkRecord,
    Segment,
    batches,
    chunks_of,
    segments_of,
    write_chunk,
)
from distembed.runtime.graphs import task, tasks
from distembed.runtime.stage import Stage
from distembed.runtime.stage_context import StageContext
from distembed.store.location import Location
from distembed.words.updating.fit import Fit

# Subsampling closes the gaps that it makes, so a window reaches up to about this much further.
_SUBSAMPLED_REACH = 3
# A task takes one token for this many bytes of a partition.
_PARTITION_BYTES_PER_TOKEN = 4


def waiting_stage(fit: Fit) -> Stage[TextRecord]:
    return rewriting_stage("waiting", TextRecord, partial(_keep_excerpts, fit), fit.identity)


def _keep_excerpts(fit: Fit, ctx: StageContext, new_text: Text) -> Delayed:
    texts = [fit.stages["waiting"], new_text] if "waiting" in fit.stages else [new_text]
    segments = []
    for text in texts:
        lengths = [chunk.length for chunk in chunks_of(text)]
        if lengths:
            spans = batches(lengths, ctx.partition_size / _PARTITION_BYTES_PER_TOKEN)
            segments += segments_of(text, spans)

    known = task("read-words", SpellingTable.of, task("read-words", fit.known_spellings))
    write = partial(_write_excerpts, new_text.root, _reach(fit.options))
    arguments = [
        (f"{ctx.location.name}/{number}", segment, known) for number, segment in enumerate(segments)
    ]
    return task("waiting-record", _record, tasks("cut-excerpts", write, arguments))


def _reach(options: BuildOptions) -> int:
    """Return how many tokens to keep on each side of an unknown word."""
    window = options.window * _SUBSAMPLED_REACH if options.subsample else options.window
    return max(window, options.directional)


def _write_excerpts(
    root: Location, reach: int, path: str, segment: Segment, known: SpellingTable
) -> list[ChunkRecord]:
    def are_unknown(spellings: Spellings) -> np.ndarray:
        return (spellings.lengths > 0) & (known.find(spellings) == len(known.spellings))

    tokens, in_body = excerpts_of(segment, are_unknown, reach)
    return write_chunk(root, path, tokens.select(in_body))


def _record(written: list[list[ChunkRecord]]) -> TextRecord:
    text = text_record(written)
    return {**text, "summary": f"{text['tokens']:,} tokens around unknown words"}
