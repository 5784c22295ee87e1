"""Cutting a text down to what stands near some of its words."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from distembed.corpus.tokens.scanner import LINE_END, Tokens
from distembed.corpus.tokens.spellings import Spellings
from distembed.corpus.tokens.stream import LEFT, RIGHT, Chunk, ChunkReader, Segment
from distembed.kernels.pairs import ENDS_LINE, MARKED, excerpt_positions


class Excerpts(NamedTuple):
    """Excerpts, a line each. Those `in_body` are the segment's own, and the rest its margins'."""

    tokens: Tokens
    in_body: slice


def excerpts_of(
    segment: Segment,
    marks: Callable[[Spellings], np.ndarray],
    reach: int,
    read: ChunkReader = Chunk.tokens,
) -> Excerpts:
    """Return the tokens within reach of a word on their line, for the words that `marks` marks.

    An excerpt may cross the segment's ends, so that is read with a margin on each side.
    """
    left, _ = segment.margin(LEFT, reach + 1, read)
    body = [read(chunk) for chunk in segment.body]
    right, _ = segment.margin(RIGHT, reach, read)
    tokens = Tokens.join([left, *body, right, LINE_END])

    kinds = np.where(marks(tokens.spellings), np.uint8(MARKED), np.uint8(0))
    kinds[tokens.spellings.are_line_ends()] = ENDS_LINE
    listed = excerpt_positions(tokens.ids, kinds, reach)
    # The token after an excerpt gives way to a line end, such as the last of all.
    ends_excerpt = listed < 0
    kept = tokens.select(np.where(ends_excerpt, len(tokens.ids) - 1, listed))

    body_edges = [len(left.ids), len(tokens.ids) - len(right.ids) - 1]
    first, last = np.searchsorted(np.where(ends_excerpt, ~listed, listed), body_edges).tolist()
    return Excerpts(kept, slice(first, last))
