"""The window, and RCE's add-on contexts: each centre with the other words of its span."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from distembed.contexts.counter import ContextKind, Run, SegmentWords
from distembed.contexts.kinds.nearby import nearby
from distembed.contexts.windows import Window
from distembed.tokens.nodes import Nodes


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
