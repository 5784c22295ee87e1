"""The words within a window, once frequent ones are thinned out."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from distembed.contexts.counter import ContextKind, Run, SegmentWords
from distembed.contexts.windows import Window
from distembed.kernels.pairs import keep_only


def nearby(text: SegmentWords, window: Window) -> Iterator[Run]:
    stream, first, last = text.stream, text.body.start, text.body.stop
    if window.subsample:
        kept = text.kept[window.subsample]
        first, last = (int(np.count_nonzero(kept[:end])) for end in (first, last))
        stream = keep_only(stream, kept)
    yield Run(stream, first, last, window.weights)


NEARBY = ContextKind(nearby)
