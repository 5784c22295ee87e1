"""From the words of sentences to one vector each."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from distembed.config import PoolingOptions
from distembed.config.extensions import HIERARCHY, POOLINGS
from distembed.corpus.tokens.items import (
    Batch,
    TokeniserFunction,
    call_tokeniser,
    item_batches,
    packed,
    require_function,
    texts_in,
)
from distembed.corpus.tokens.phrase_table import PhraseTable
from distembed.corpus.tokens.scanner import LINE_END, Tokens, scan
from distembed.corpus.tokens.tokeniser import Tokeniser
from distembed.errors import EmptySentenceWarning
from distembed.kernels.sketches import scale_to_unit
from distembed.model.neighbours import unit
from distembed.model.pooling.batch import Sentences
from distembed.model.pooling.rarity import Rarity
from distembed.model.subwords import Subwords

_BATCH_BYTES = 1 << 21


@dataclass(frozen=True)
class Pooler:
    """What pooling needs of a model. A sentence's vector never depends on its batch."""

    tokeniser: Tokeniser
    phrases: Sequence[PhraseTable]
    rows: Mapping[str, int]
    vectors: np.ndarray
    frequencies: np.ndarray
    tokens: int
    subwords: Subwords | None
    component: np.ndarray
    splits_by_function: bool
    tokeniser_function: TokeniserFunction | None

    @cached_property
    def rarity(self) -> Rarity:
        return Rarity.of([*self.rows], self.frequencies, self.tokens, self.vectors, self.component)

    def embed(self, tokens: Tokens, options: PoolingOptions, normalise: bool = True) -> np.ndarray:
        """Return a vector for each line; zero for one without a known word."""
        pooled = POOLINGS[options.pooling](self.sentences(tokens, options))
        if normalise and options.is_hashed:  # Its rows are too wide to copy.
            scale_to_unit(pooled)
            return pooled
        return unit(pooled) if normalise else pooled

    def embed_items(
        self, sentences: Iterable[Any], options: PoolingOptions, normalise: bool
    ) -> np.ndarray:
        """Return a vector for each text or list of tokens in a container."""
        batches = self.scan_items(texts_in(sentences))
        parts = [self.embed(tokens, options, normalise) for tokens in batches]
        if len(parts) == 1:
            return parts[0]
        return np.concatenate(parts or [np.empty((0, self.width(options)), np.float32)])

    def width(self, options: PoolingOptions) -> int:
        return self.embed(LINE_END, options).shape[1]

    def scan(self, text: bytes, split: bool) -> Tokens:
        """Tokenise lines of UTF-8. If they are `split` already, NUL parts their tokens."""
        tokeniser, known = self.tokeniser, self.rows
        # Missing texts among lists of tokens come as empty lines, which need no function.
        if self.splits_by_function and not split and text.strip(b"\n"):
            return scan(self._split_by_function(text), tokeniser, split=True)
        if tokeniser.split != "vocabulary":
            return scan(text, tokeniser, split)
        tokens = scan(text, replace(tokeniser, keep_case=True), split)
        if split:
            return tokens.respelled(
                lambda own: [tokeniser.known_form(own, known) or tokeniser.normalise(own)]
            )
        return tokens.respelled(lambda own: tokeniser.by_vocabulary(own, known))

    def _split_by_function(self, text: bytes) -> bytes:
        function = require_function(self.tokeniser_function)
        lines = text.decode().split("\n")[:-1]
        token_lists = [packed(call_tokeniser(function, line)) for line in lines]
        return Batch(token_lists, split=True).lines()

    def scan_items(self, sentences: Iterable[Any]) -> Iterator[Tokens]:
        return (self.scan(own.lines(), own.split) for own in item_batches(sentences, _BATCH_BYTES))

    def sentences(self, tokens: Tokens, options: PoolingOptions) -> Sentences:
        for phrases in self.phrases:
            tokens = phrases.join(tokens)
        spellings = tokens.spellings.to_list()
        table = self._word_table(spellings)
        return Sentences(tokens, spellings, *table, self.component, lambda: self.rarity, options)

    def levels(self, sentence: str | Sequence[str], options: PoolingOptions) -> np.ndarray:
        [tokens] = self.scan_items([sentence])
        return HIERARCHY["levels"](self.sentences(tokens, options))

    def _word_table(self, spellings: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return each spelling's vector, zero if it has none, and its frequency."""
        rows = np.array([self.rows.get(spelling, -1) for spelling in spellings], np.int64)
        table, frequencies = self.vectors[rows], self.frequencies[rows]
        unknown = np.flatnonzero(rows < 0)
        table[unknown] = frequencies[unknown] = 0
        words = [at for at in unknown.tolist() if spellings[at].strip()]
        if self.subwords and words:
            table[words] = self.subwords.guess([spellings[at] for at in words])
        return table, frequencies


def zero_rows(vectors: np.ndarray) -> int:
    return int(np.count_nonzero(~vectors[vectors[:, 0] == 0].any(axis=1)))


def warn_of_empty(empty: int, total: int) -> None:
    if empty:
        message = f"{empty:,} of {total:,} sentences have no known word, and got zero vectors."
        warnings.warn(message, EmptySentenceWarning, stacklevel=3)
