"""Questions about single words, with the meanings that gensim gives them.

`Model` has a method for each of these functions, which documents it for users.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from distembed.corpus.tokens.items import word_of
from distembed.errors import InputError, UnknownWordWarning, warn_caller
from distembed.model.internals import ModelInternals
from distembed.model.neighbours import best_rows, nearest, unit

# An integer, such as the id of a product, stands for the word of its digits.
Word = str | int
# Words with their cosines to a query, best first.
Neighbours = list[tuple[str, float]]

# `neighbours` compares its queries with this many of the model's vectors at a time.
_WORDS_AT_ONCE = 1 << 15
# A warning names at most this many words.
_WORDS_NAMED = 5


def is_word(value: Any) -> bool:
    return isinstance(value, str | Integral) and not isinstance(value, bool)


def look_up(model: ModelInternals, words: Iterable[Word]) -> np.ndarray:
    """Return the words' vectors, and warn of those that are guessed; shape (words, dim)."""
    spellings = [word_of(word) for word in words]
    vectors = np.array([model.vector(word) for word in spellings], np.float32)
    guessed = [word for word in spellings if model.row_of(word) is None]
    if guessed:
        _warn_of(guessed, "Not in the vocabulary, and so guessed from spelling alone")
    return vectors.reshape(len(spellings), model.vectors.shape[1])


def most_similar(
    model: ModelInternals,
    positive: Any,
    negative: Any,
    topn: int | None,
    restrict_vocab: int | None,
) -> Neighbours | np.ndarray:
    """Return the words nearest to a weighted sum; or if `topn` is None, every word's cosine."""
    terms = _weighted_terms(positive, 1) + _weighted_terms(negative, -1)
    if not terms or (topn is not None and topn < 1):
        raise InputError("Give at least one word, and ask for at least one neighbour.")
    query = np.asarray(sum(weight * _direction(model, term) for term, weight in terms))
    candidates = _candidates(model, restrict_vocab)
    if topn is None:
        return unit(candidates) @ unit(query)

    query_rows = [model.row_of(word_of(term)) for term, _ in terms if is_word(term)]
    excluded = [row for row in query_rows if row is not None and row < len(candidates)]
    lengths = model.vector_lengths[: len(candidates)]
    best = nearest(candidates, lengths, query, topn, excluded)
    return [(model.words[row], cosine) for row, cosine in best]


def neighbours(
    model: ModelInternals, words: Iterable[Word], topn: int, restrict_vocab: int | None
) -> list[Neighbours]:
    """Return the nearest words to each of many, from one pass over the vectors."""
    if isinstance(words, str) or topn < 1:
        raise InputError("Give a list of words, and ask for at least one neighbour.")
    words = list(words)
    if not words:
        return []
    candidates = _candidates(model, restrict_vocab)
    starts = range(0, len(candidates), _WORDS_AT_ONCE)
    chunks = (candidates[start : start + _WORDS_AT_ONCE] for start in starts)
    # One more is sought, since a word finds itself.
    best_of_words = best_rows(unit(look_up(model, words)), chunks, topn + 1)

    answers = []
    for word, best in zip(words, best_of_words, strict=True):
        query_row = model.row_of(word_of(word))
        others = [(model.words[row], cosine) for row, cosine in best if row != query_row]
        answers.append(others[:topn])
    return answers


def n_similarity(model: ModelInternals, first: Iterable[Word], second: Iterable[Word]) -> float:
    """Return the cosine of two lists' mean vectors."""
    first_mean = look_up(model, _words_with_vectors(model, first)).mean(axis=0)
    second_mean = look_up(model, _words_with_vectors(model, second)).mean(axis=0)
    return float(np.dot(unit(first_mean), unit(second_mean)))


def doesnt_match(model: ModelInternals, words: Iterable[Word]) -> Word:
    """Return the word whose direction is furthest from the mean of all the directions."""
    kept = _words_with_vectors(model, words)
    directions = unit(look_up(model, kept))
    closeness = directions @ directions.mean(axis=0)
    return kept[int(np.argmin(closeness))]


def _weighted_terms(terms: Any, default_weight: float) -> list[tuple[Any, float]]:
    """Turn any form of `positive` or `negative` into pairs of a word or vector and its weight."""
    if terms is None:
        return []
    is_vector = isinstance(terms, np.ndarray) and terms.ndim == 1 and terms.dtype.kind in "fiu"
    if is_word(terms) or is_vector:
        return [(terms, default_weight)]
    pairs = []
    for term in terms:
        has_weight = isinstance(term, tuple) and len(term) == 2 and isinstance(term[1], Real)
        pairs.append(term if has_weight else (term, default_weight))
    return pairs


def _direction(model: ModelInternals, term: Any) -> np.ndarray:
    """Return the unit vector of a word, or of a vector."""
    if is_word(term):
        return unit(look_up(model, [term])[0])
    return unit(term)


def _candidates(model: ModelInternals, restrict_vocab: int | None) -> np.ndarray:
    """Return the vectors among which to search. As in gensim, 0 restricts nothing."""
    return model.vectors[:restrict_vocab] if restrict_vocab else model.vectors


def _words_with_vectors(model: ModelInternals, words: Iterable[Word]) -> list[Word]:
    """Leave out, with a warning, the words that have no vector, unless that is all of them."""
    listed: list[Word] = [words] if isinstance(words, str) else list(words)
    if not listed:
        raise InputError("Give at least one word.")
    kept = [word for word in listed if model.find_vector(str(word)) is not None]
    if not kept:
        return listed  # Looking them up will raise the error that names an unknown one.
    if len(kept) < len(listed):
        _warn_of([word for word in listed if word not in kept], "Unknown, and so left out")
    return kept


def _warn_of(words: Sequence[Word], problem: str) -> None:
    shown = ", ".join(map(repr, words[:_WORDS_NAMED]))
    if len(words) > _WORDS_NAMED:
        shown += f" and {len(words) - _WORDS_NAMED:,} more"
    warn_caller(f"{problem}: {shown}.", UnknownWordWarning)
