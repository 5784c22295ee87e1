"""`build --contexts rce`: counting RCE's add-on contexts along with the windows."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from distembed.corpus.counting.counter import ContextKind, Run, SegmentWords, nearby
from distembed.corpus.counting.windows import Window
from distembed.rce.contexts import Contexts

# Roughly how much larger the runs are than the text: a token has about five pairs.
_GROWTH = 8


def with_addons(text: SegmentWords, window: Window) -> Iterator[Run]:
    """Yield the text for its windows, and then each add-on pair as a line of two words.

    A pair counts as much as two adjacent words, and only if subsampling keeps both of them.
    """
    yield from nearby(text, window)

    line_end = text.stream[:1]
    lines = [line_end]
    chunk_start = text.body.start
    for chunk in text.chunks:
        pairs = Contexts.read(chunk).addon_pairs() + np.uint32(chunk_start)
        if window.subsample:
            is_kept = text.kept[window.subsample]
            pairs = pairs[is_kept[pairs].all(axis=1)]
        pair_lines = np.column_stack([text.stream[pairs], line_end.repeat(len(pairs))])
        lines.append(pair_lines.ravel())
        chunk_start += chunk.length
    stream = np.concatenate(lines)
    yield Run(stream, 1, len(stream), window.weights[:1])


ADDON = ContextKind(with_addons, growth=_GROWTH)
