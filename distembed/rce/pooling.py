"""RCE's sentence vectors: the paper's Eq. 8, and how many levels a sentence gets.

Eq. 8 is recursive: a sentence's vector at level `k` is the mean of its words, plus the mean of its
two halves' vectors at level `k - 1`. It is also linear in the word vectors. So it is unrolled here
into one weight for each word, which depends only on the sentence's length and depth.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache

import numpy as np

from distembed.config import PoolingOptions
from distembed.model.pooling.averages import sif_sums, without_component
from distembed.model.pooling.batch import Sentences, per_sentence

# The English words that open a clause, for adaptive depth.
_RELATIVE = "who whom whose which that whoever whichever whatever when whenever where wherever"
_SUBORDINATING = "although though because since unless until if whether while whereas after before"
CLAUSE_WORDS = frozenset(_RELATIVE.split() + _SUBORDINATING.split())
# The weights of sentences of up to this many words are kept for the next batch.
_LONGEST_CACHED = 256


def recursive(sentences: Sentences) -> np.ndarray:
    """Return each sentence's vector at its last level; shape (sentences, dim)."""
    return sentences.weighted_sums(_last_level_weights(sentences))


def recursive_sif(sentences: Sentences) -> np.ndarray:
    """Return `recursive` with frequent words weighed down, and the common component removed."""
    sums = sif_sums(sentences, _last_level_weights(sentences))
    return without_component(sums, sentences.component)


def level_vectors(sentence: Sentences) -> np.ndarray:
    """Return one sentence's vector at each level; shape (depth, dim)."""
    [depth] = _sentence_depths(sentence).tolist()
    vectors = []
    for level in range(1, depth + 1):
        to_level = replace(sentence, options=PoolingOptions(pooling="rce", depth=level))
        vectors.append(recursive(to_level))
    return np.reshape(vectors, (depth, sentence.vectors.shape[1]))


def _last_level_weights(sentences: Sentences) -> np.ndarray:
    return token_weights(sentences.lengths, _sentence_depths(sentences))


# Eq. 8 as weights


def level_steps(length: int, depth: int) -> np.ndarray:
    """Return weights of shape (depth, length), whose row `k` makes `x^(k+1) - x^k`; `x^0 = 0`.

    That step is a weighted mean of the means of the spans that halving `k` times leaves. Each
    halving splits a span's share equally between its halves.
    """
    # For each word: the size and the share of the span that it is in, and its position there.
    size = np.full(length, length)
    share = np.ones(length)
    position = np.arange(length)
    steps = np.empty((depth, length))
    for level in range(depth):
        steps[level] = share / size
        left_size = size // 2
        is_right = position >= left_size
        share = np.where(size > 1, share / 2, share)  # A single word is its own only half.
        position = np.where(is_right, position - left_size, position)
        size = np.where(is_right, size - left_size, left_size)
    return steps


_cached_level_steps = lru_cache(maxsize=2048)(level_steps)


def token_weights(lengths: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """Return the weight of every token of some sentences in its sentence's last vector."""
    # Sentences of one length and depth have the same weights, which are worked out once.
    base = int(depths.max(initial=0)) + 1
    codes, code_of_sentence = np.unique(lengths * base + depths, return_inverse=True)
    tables = [np.empty(0)]
    for code in codes.tolist():
        length, depth = divmod(code, base)
        steps_of = _cached_level_steps if length <= _LONGEST_CACHED else level_steps
        tables.append(steps_of(length, depth).sum(axis=0))

    # A token's index in the joined tables is its own, shifted from its sentence to its table.
    table_starts = np.cumsum([len(table) for table in tables])
    sentence_starts = np.cumsum(lengths) - lengths
    shifts = np.repeat(table_starts[code_of_sentence] - sentence_starts, lengths)
    return np.concatenate(tables)[shifts + np.arange(len(shifts))]


# Depth


def depths_of(depth: str | int, lengths: np.ndarray, clause_counts: np.ndarray) -> np.ndarray:
    """Return each sentence's number of levels, given how many of its words open a clause.

    "full" gives `floor(log2(length)) + 1`. "adaptive" gives 2, and one more for each clause, but
    never more than "full".
    """
    if isinstance(depth, int):
        return np.full(len(lengths), depth)
    _, bit_lengths = np.frexp(lengths)
    full = bit_lengths.astype(np.int64)
    if depth == "full":
        return full
    return np.minimum(full, clause_counts + 2)


def opens_clause(spellings: list[str], clause_words: Collection[str] | None) -> np.ndarray:
    """Say which spellings are among the user's clause words, or else the English ones."""
    words = CLAUSE_WORDS if clause_words is None else {word.lower() for word in clause_words}
    return np.array([spelling.lower() in words for spelling in spellings], bool)


def _sentence_depths(sentences: Sentences) -> np.ndarray:
    options = sentences.options
    clause_counts = np.zeros_like(sentences.lengths)
    if options.depth == "adaptive":
        is_clause_word = opens_clause(sentences.spellings, options.listed_clause_words)
        clause_counts = per_sentence(is_clause_word[sentences.tokens.ids], sentences.line_ends)
    return depths_of(options.depth, sentences.lengths, clause_counts)
