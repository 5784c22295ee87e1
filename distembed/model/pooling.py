"""From the words of sentences to one vector each."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from distembed.errors import EmptySentenceWarning, InputError
from distembed.model.levels import depths_of, opens_clause, per_sentence, token_weights
from distembed.model.neighbours import unit
from distembed.model.ngrams import Subwords
from distembed.options import PoolingOptions
from distembed.text.phrases import PhraseTable
from distembed.text.scanning import Tokens, from_lines, item_batches, one_line_each, scan
from distembed.text.tokeniser import Tokeniser

SIF_SMOOTHING = 1e-3
_BATCH_BYTES = 1 << 21


def sif_weights(vectors: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Return SIF's weight of each word, divided by its vector's length."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return SIF_SMOOTHING / (SIF_SMOOTHING + frequencies) / np.where(lengths > 0, lengths, np.inf)


@dataclass(frozen=True)
class Pooler:
    """What pooling needs of a model. A sentence's vector never depends on its batch."""

    tokeniser: Tokeniser
    phrases: PhraseTable | None
    row_of: Callable[[str, int], int]
    vectors: np.ndarray
    frequencies: np.ndarray
    subwords: Subwords | None
    component: np.ndarray

    def embed(self, tokens: Tokens, options: PoolingOptions, normalise: bool = True) -> np.ndarray:
        """Return a vector for each line; zero for one without a known word."""
        pooled = self.weighted_means(tokens, options)
        if options.pooling in ("sif", "rce-sif"):
            pooled -= (pooled * self.component).sum(axis=1, keepdims=True) * self.component
        return unit(pooled) if normalise else pooled

    def embed_items(
        self, sentences: Iterable[Any], options: PoolingOptions, normalise: bool
    ) -> np.ndarray:
        if isinstance(sentences, bytes) or getattr(sentences, "ndim", 1) != 1:
            raise InputError("Sentences must be a flat list of strings. Select one column.")
        parts = [self.embed(tokens, options, normalise) for tokens in self._scan(sentences)]
        return np.concatenate([np.empty((0, self.vectors.shape[1]), np.float32), *parts])

    def _scan(self, sentences: Iterable[Any]) -> Iterator[Tokens]:
        for batch in item_batches(sentences, _BATCH_BYTES):
            if isinstance(batch[0], str):
                yield scan(one_line_each(batch), self.tokeniser)
            else:
                yield from_lines(batch, self.tokeniser)

    def weighted_means(self, tokens: Tokens, options: PoolingOptions) -> np.ndarray:
        """Return the sentences' vectors before the common component is removed."""
        tokens = self.phrases.join(tokens) if self.phrases else tokens
        spellings, ends = tokens.spellings.to_list(), tokens.line_ends()
        table, frequencies = self._word_table(spellings)
        known = table.any(axis=1).take(tokens.ids)
        ids, lengths = tokens.ids[known], per_sentence(known, ends)
        if options.pooling in ("rce", "rce-sif"):
            weights = token_weights(lengths, self._depths(tokens, spellings, lengths, options))
        else:
            weights = np.repeat(1 / np.maximum(lengths, 1), lengths)
        if options.pooling in ("sif", "rce-sif"):
            weights *= sif_weights(table, frequencies)[ids]
        arrays = weights.astype(np.float32), ids.astype(np.int32), np.append(0, np.cumsum(lengths))
        return scipy.sparse.csr_array(arrays, shape=(len(lengths), len(table))) @ table

    def levels(self, sentence: str | Sequence[str], options: PoolingOptions) -> np.ndarray:
        [tokens] = self._scan([sentence])
        joined = self.phrases.join(tokens) if self.phrases else tokens
        spellings = joined.spellings.to_list()
        length = self._word_table(spellings)[0].any(axis=1).take(joined.ids).sum(keepdims=True)
        [depth] = self._depths(joined, spellings, length, options).tolist()
        each = (PoolingOptions("rce", level + 1) for level in range(depth))
        return np.reshape(
            [self.weighted_means(tokens, o) for o in each], (depth, self.vectors.shape[1])
        )

    def _depths(
        self, tokens: Tokens, spellings: list[str], lengths: np.ndarray, options: PoolingOptions
    ) -> np.ndarray:
        clauses = np.zeros_like(lengths)
        if options.depth == "adaptive":
            opens = opens_clause(spellings, options.listed_clause_words)
            clauses = per_sentence(opens[tokens.ids], tokens.line_ends())
        return depths_of(options.depth, lengths, clauses)

    def _word_table(self, spellings: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return each spelling's vector, zero if it has none, and its frequency."""
        rows = np.array([self.row_of(spelling, -1) for spelling in spellings], np.int64)
        table, frequencies = self.vectors[rows], self.frequencies[rows]
        unknown = np.flatnonzero(rows < 0)
        table[unknown] = frequencies[unknown] = 0
        words = [at for at in unknown.tolist() if spellings[at].strip()]
        if self.subwords and words:
            table[words] = self.subwords.guess([spellings[at] for at in words])
        return table, frequencies


def warn_of_empty(empty: int, total: int) -> None:
    if empty:
        message = f"{empty:,} of {total:,} sentences have no known word, and got zero vectors."
        warnings.warn(message, EmptySentenceWarning, stacklevel=3)
