"""From text to sentence vectors: tokenise it, look up its words, and call the chosen pooling."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from distembed.config import PoolingOptions
from distembed.config.extensions import HIERARCHY, POOLINGS
from distembed.corpus.tokens.items import (
    TokeniserFunction,
    item_batches,
    require_function,
    split_by_function,
    texts_in,
)
from distembed.corpus.tokens.phrase_table import PhraseTable
from distembed.corpus.tokens.scanner import LINE_END, Tokens, scan, scan_runs
from distembed.corpus.tokens.tokeniser import Phrases, Tokeniser, with_phrases
from distembed.model.neighbours import scale_to_unit, unit
from distembed.model.pooling.batch import Sentences
from distembed.model.pooling.rarity import Rarity
from distembed.model.subwords import Subwords

# Texts that are in memory are pooled in batches of about this size.
_BATCH_BYTES = 1 << 21
# Text up to this size is tokenised in plain Python, so that a query waits for no compiler.
_SHORT_TEXT_BYTES = 1 << 15


@dataclass(frozen=True)
class Pooler:
    """All that pooling needs of a model. A sentence's vector never depends on its batch.

    Attributes
    ----------
    frequencies
        Each word's share of the corpus; shape (words,).
    fitted_words, tokens
        The words and the size of the corpus, without those of any updates.
    component
        SIF's common component; shape (dim,).
    tokeniser, phrases, rows, vectors, subwords, splits_by_function, tokeniser_function
        As in `ModelInternals`.
    words_of_run
        For an index, its words for a run of characters between spaces.
    """

    tokeniser: Tokeniser
    phrases: Sequence[tuple[Phrases, int]]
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
            scale_to_unit(pooled)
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
        """Tokenise lines of UTF-8, and join their phrases.

        If the lines are `split` already, NUL separates their tokens.
        """
        # Missing texts among lists of tokens come as empty lines, which need no function.
        if self.splits_by_function and not split and text.strip(b"\n"):
            return self.scan(self._split_by_function(text), split=True)
        if len(text) <= _SHORT_TEXT_BYTES:
            return Tokens.of(self._tokens_of_short_text(text.decode(), split))
        tokens = self._scan_long_text(text, split)
        for table in self.phrase_tables:
            tokens = table.join(tokens)
        return tokens

    def _tokens_of_short_text(self, text: str, split: bool) -> Iterator[str]:
        tokens_of_run = cache(partial(self._tokens_of_run, split=split))
        for line in text.split("\n")[:-1]:
            if split and not self.words_of_run:
                runs = line.split("\0")
            else:
                runs = self.tokeniser.runs_between_spaces(line)
            tokens = [token for run in runs if run for token in tokens_of_run(run)]
            for phrases, longest in self.phrases:
                tokens = with_phrases(tokens, phrases, longest)
            yield from tokens
            yield "\n"

    def _scan_long_text(self, text: bytes, split: bool) -> Tokens:
        tokens_of_run = partial(self._tokens_of_run, split=split)
        if self.words_of_run:
            return scan_runs(text).respelled(tokens_of_run)
        if self.tokeniser.split == "vocabulary":
            # Each run keeps its case at first, since the vocabulary decides how it is spelled.
            runs = scan(text, replace(self.tokeniser, keep_case=True), split)
            return runs.respelled(tokens_of_run)
        return scan(text, self.tokeniser, split, is_word=self.rows.__contains__)

    def _tokens_of_run(self, run: str, split: bool) -> list[str]:
        """Return the tokens of a run between spaces; or if the text is `split`, of one token."""
        if self.words_of_run:
            return self.words_of_run(run)
        if self.tokeniser.split == "vocabulary":
            if not split:
                return self.tokeniser.by_vocabulary(run, self.rows)
            return [self.tokeniser.known_form(run, self.rows) or self.tokeniser.normalise(run)]
        if split:
            return [self.tokeniser.spelling(run)]
        # A word of the vocabulary stays whole, whichever segmenter made it.
        return self.tokeniser.spellings(run, is_word=self.rows.__contains__)

    def _split_by_function(self, text: bytes) -> bytes:
        function = require_function(self.tokeniser_function)
        return split_by_function(function, text.decode().split("\n")[:-1])

    @cached_property
    def phrase_tables(self) -> list[PhraseTable]:
        """The phrases, in the form that joins those of a long text."""
        return [PhraseTable.of(phrases) for phrases, _ in self.phrases]

    # From tokens to what a pooling gets.

    def sentences(self, tokens: Tokens, options: PoolingOptions) -> Sentences:
        """Look up each distinct token once."""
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
