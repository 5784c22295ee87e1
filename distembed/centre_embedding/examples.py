"""What gensim is given to train on."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from distembed.tokens.nodes import Nodes
from distembed.tokens.stream import Chunk


class Examples:
    """Each sentence, for its windows, and then each of its add-on pairs as a two-word sentence."""

    def __init__(self, chunks: list[Chunk], addon: bool) -> None:
        self._chunks, self._addon = chunks, addon
        self._failure: Exception | None = None

    def __iter__(self) -> Iterator[list[str]]:
        try:
            for chunk in self._chunks:
                yield from self._examples(chunk)
        except Exception as error:  # Raised in gensim's reading thread, it would hang training.
            self._failure = error

    def raise_failure(self) -> None:
        if self._failure:
            raise self._failure

    def _examples(self, chunk: Chunk) -> Iterator[list[str]]:
        tokens = chunk.tokens()
        words, ends = np.array(tokens.spellings.to_list(), object)[tokens.ids], tokens.line_ends()
        pairs = (
            Nodes.read(chunk.location).addon_pairs(tokens) if self._addon else np.empty((0, 2), int)
        )
        pair_ends = np.cumsum(np.bincount(np.searchsorted(ends, pairs[:, 0]), minlength=len(ends)))
        start = pair_start = 0
        for end, pair_end in zip(ends.tolist(), pair_ends.tolist(), strict=True):
            yield words[start:end].tolist()
            yield from words[pairs[pair_start:pair_end]].tolist()
            start, pair_start = end + 1, pair_end
