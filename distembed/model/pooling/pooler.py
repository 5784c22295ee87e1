"""From text to sentence vectors: tokenise it, look up its words, and call the chosen pooling."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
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
    pack_tokens,
    require_function,
    texts_in,
)
from distembed.corpus.tokens.phrase_table import PhraseTable
from distembed.corpus.tokens.scanner import LINE_END, Tokens, scan, scan_runs
from distembed.corpus.tokens.tokeniser import Tokeniser
from distembed.kernels.sketches import scale_to_unit
from distembed.model.neighbours import unit
from distembed.model.pooling.batch import Sentences
from distembed.model.pooling.rarity import Rarity
from distembed.model.subwords import Subwords

# Texts that are in memory are pooled in batches of about this size.
_BATCH_BYTES = 1 << 21


@dataclass(frozen=True)
class Pooler:
    """All that pooling needs of a model. A sentence's vector never depends on its batch.

    Attributes
    ----------
    phrases
        The tables that join words to phrases, in the order in which they apply.
    frequencies
        Each word's share of the corpus; shape (words,).
    fitted_words, tokens
        The words and the size of the corpus, without those of any updates.
    component
        SIF's common component; shape (dim,).
    tokeniser, rows, vectors, subwords, splits_by_function, tokeniser_function
        As in `ModelInternals`.
    words_of_run
        For an index, its words for a run of characters between spaces.
    """

    tokeniser: Tokeniser
    phrases: Sequence[PhraseTable]
    rows: Mapping[str, int]
    vectors: np.ndarray
    frequencies: np.ndarray
    fitted_words: int
    tokens: int
    subwords: Subwords | None
    component: np.ndarray
    splits_by_function: bool
    tokeniser_function: TokeniserFunction | None
    words_of_run: Callable[[str], list[str]] | None = None

    def embed_items(
        self, sentences: Iterable[Any], options: PoolingOptions, normalise: bool
    ) -> np.ndarray:
        """Return a vector for each text or list of tokens in a container."""
        batches = self.scan_items(texts_in(sentences))
        pooled = [self.embed(tokens, options, normalise) for tokens in batches]
        if not pooled:
            return np.empty((0, self.width(options)), np.float32)
        if len(pooled) == 1:
            return pooled[0]  # Concatenating would copy it.
        return np.concatenate(pooled)

    def embed(self, tokens: Tokens, options: PoolingOptions, normalise: bool = True) -> np.ndarray:
        """Return a vector for each line of tokens; zero for one without a known word."""
        pooling = POOLINGS[options.pooling]
        pooled = pooling(self.sentences(tokens, options))
        if not normalise:
            return pooled
        if options.is_hashed:
            scale_to_unit(pooled)  # In place, since these rows are too wide to copy.
            return pooled
        return unit(pooled)

    def width(self, options: PoolingOptions) -> int:
        """Return the length of a pooling's vectors, by pooling an empty line."""
        return self.embed(LINE_END, options).shape[1]

    def levels(self, sentence: str | Sequence[str], options: PoolingOptions) -> np.ndarray:
        """Return one sentence's RCE vector at each level; shape (depth, dim)."""
        [tokens] = self.scan_items([sentence])
        return HIERARCHY["levels"](self.sentences(tokens, options))

    # From text to tokens.

    def scan_items(self, sentences: Iterable[Any]) -> Iterator[Tokens]:
        """Tokenise texts or lists of tokens, a batch at a time, with a line for each."""
        for batch in item_batches(sentences, _BATCH_BYTES):
            yield self.scan(batch.lines(), batch.split)

    def scan(self, text: bytes, split: bool) -> Tokens:
        """Tokenise lines of UTF-8. If they are `split` already, NUL separates their tokens."""
        if self.words_of_run:
            return scan_runs(text).respelled(self.words_of_run)
        # Missing texts among lists of tokens come as empty lines, which need no function.
        if self.splits_by_function and not split and text.strip(b"\n"):
            return scan(self._split_by_function(text), self.tokeniser, split=True)
        if self.tokeniser.split == "vocabulary":
            return self._scan_by_vocabulary(text, split)
        # A word of the vocabulary stays whole, whichever segmenter made it.
        return scan(text, self.tokeniser, split, is_word=self.rows.__contains__)

    def _split_by_function(self, text: bytes) -> bytes:
        function = require_function(self.tokeniser_function)
        lines = text.decode().split("\n")[:-1]
        token_lists = [pack_tokens(call_tokeniser(function, line)) for line in lines]
        return Batch(token_lists, split=True).lines()

    def _scan_by_vocabulary(self, text: bytes, split: bool) -> Tokens:
        """Keep each token's case at first, since the vocabulary decides how it is spelled."""
        tokens = scan(text, replace(self.tokeniser, keep_case=True), split)

        def respell(token: str) -> list[str]:
            if not split:
                return self.tokeniser.by_vocabulary(token, self.rows)
            known_form = self.tokeniser.known_form(token, self.rows)
            if known_form:
                return [known_form]
            return [self.tokeniser.normalise(token)]

        return tokens.respelled(respell)

    # From tokens to what a pooling gets.

    def sentences(self, tokens: Tokens, options: PoolingOptions) -> Sentences:
        """Join the phrases, and look up each distinct token once."""
        for phrases in self.phrases:
            tokens = phrases.join(tokens)
        spellings = tokens.spellings.to_list()
        vectors, frequencies = self._look_up(spellings)
        return Sentences(
            tokens=tokens,
            spellings=spellings,
            vectors=vectors,
            frequencies=frequencies,
            component=self.component,
            rarity=lambda: self.rarity,
            options=options,
        )

    def _look_up(self, spellings: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return each spelling's vector and its frequency, or zero where it has none."""
        rows = np.array([self.rows.get(spelling, -1) for spelling in spellings], np.int64)
        vectors = self.vectors[rows]
        frequencies = self.frequencies[rows]
        unknown = np.flatnonzero(rows < 0)
        vectors[unknown] = 0
        frequencies[unknown] = 0
        # A blank spelling, such as that of a line end, is no word to guess at.
        unseen = [index for index in unknown.tolist() if spellings[index].strip()]
        if self.subwords and unseen:
            vectors[unseen] = self.subwords.guess([spellings[index] for index in unseen])
        return vectors, frequencies

    @cached_property
    def rarity(self) -> Rarity:
        """The weights for hybrid pooling."""
        fitted = slice(self.fitted_words)
        words = list(self.rows)[fitted]
        frequencies = self.frequencies[fitted]
        return Rarity.of(words, frequencies, self.tokens, self.vectors[fitted], self.component)
