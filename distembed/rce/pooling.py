"""Eq. 8 of the RCE paper as weights on a sentence's words, and how deep it goes."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache

import numpy as np

from distembed.config import PoolingOptions
from distembed.model.pooling.averages import sif_sums, without_component
from distembed.model.pooling.batch import Sentences, per_sentence

_RELATIVE = "who whom whose which that whoever whichever whatever when whenever where wherever"
_SUBORDINATING = "although though because since unless until if whether while whereas after before"
CLAUSE_WORDS = frozenset(_RELATIVE.split() + _SUBORDINATING.split())


def level_steps(length: int, depth: int) -> np.ndarray:
    """Return weights of shape (depth, length), whose row `k` makes `x^(k+1) - x^k`; `x^0 = 0`.

    Unrolled, Eq. 8 adds at each level the mean of the last level's halves' means.
    """
    position, size, share = np.arange(length), np.full(length, length), np.ones(length)
    steps = np.empty((depth, length))
    for level in range(depth):
        steps[level] = share / size
        half = size // 2  # A single word is its own only half.
        right = position >= half
        share = np.where(half > 0, share / 2, share)
        position, size = position - half * right, np.where(right, size - half, half)
    return steps


@lru_cache(maxsize=2048)
def _short_steps(length: int, depth: int) -> np.ndarray:
    return level_steps(length, depth)


def token_weights(lengths: np.ndarray, depths: np.ndarray, level: int | None = None) -> np.ndarray:
    """Return every token's weight in its sentence's last vector, or in one level's step."""
    base = int(depths.max(initial=0)) + 1
    kinds, kind_of = np.unique(lengths * base + depths, return_inverse=True)
    tables = [np.empty(0)]
    for length, depth in zip(*(part.tolist() for part in np.divmod(kinds, base)), strict=True):
        steps = (_short_steps if length <= 256 else level_steps)(length, depth)
        tables.append((steps if level is None else steps[level : level + 1]).sum(axis=0))
    table_starts = np.cumsum([len(table) for table in tables])[kind_of]
    shifts = np.repeat(table_starts - (np.cumsum(lengths) - lengths), lengths)
    return np.concatenate(tables)[shifts + np.arange(len(shifts))]


def depths_of(depth: str | int, lengths: np.ndarray, clause_words: np.ndarray) -> np.ndarray:
    """Return each sentence's depth, given how many of its words open a clause."""
    if isinstance(depth, int):
        return np.full(len(lengths), depth)
    full = np.frexp(lengths)[1].astype(np.int64)  # The bit length.
    return full if depth == "full" else np.minimum(full, clause_words + 2)


def opens_clause(spellings: list[str], clause_words: Collection[str] | None) -> np.ndarray:
    words = CLAUSE_WORDS if clause_words is None else {word.lower() for word in clause_words}
    return np.array([spelling.lower() in words for spelling in spellings], bool)


def recursive(sentences: Sentences) -> np.ndarray:
    return sentences.weighted_sums(level_weights(sentences))


def level_weights(sentences: Sentences) -> np.ndarray:
    return token_weights(sentences.lengths, depths(sentences))


def depths(sentences: Sentences) -> np.ndarray:
    options, tokens = sentences.options, sentences.tokens
    clauses = np.zeros_like(sentences.lengths)
    if options.depth == "adaptive":
        opens = opens_clause(sentences.spellings, options.listed_clause_words)
        clauses = per_sentence(opens[tokens.ids], tokens.line_ends())
    return depths_of(options.depth, sentences.lengths, clauses)


def recursive_sif(sentences: Sentences) -> np.ndarray:
    return without_component(sif_sums(sentences, level_weights(sentences)), sentences.component)


def level_vectors(sentence: Sentences) -> np.ndarray:
    """Return one sentence's vector at each level; shape (depth, dim)."""
    [depth] = depths(sentence).tolist()
    levels = [replace(sentence, options=PoolingOptions("rce", n + 1)) for n in range(depth)]
    return np.reshape([recursive(level) for level in levels], (depth, sentence.vectors.shape[1]))
