"""Looking words up in a model and asking for their neighbours, with gensim's meanings."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Sequence
from functools import cached_property
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np

from distembed.corpus.tokens.items import word_of
from distembed.corpus.tokens.tokeniser import Phrases, Tokeniser, read_phrases, with_phrases
from distembed.errors import InputError, UnknownWordError, UnknownWordWarning, warn_caller
from distembed.model.neighbours import best_rows, nearest, unit
from distembed.model.subwords import Subwords
from distembed.store.manifest import AnyStage

Word = str | int
_SPELLINGS_SEARCHED, _WORDS_AT_ONCE = 50_000, 1 << 15
_WORDS_NAMED = 5


class WordQueries:
    """The part of `Model` that is about single words. An integer id is the word of its digits."""

    _tokeniser: Tokeniser
    _phrase_stages: list[AnyStage]
    _has_estimated_counts: bool
    if TYPE_CHECKING:

        @cached_property
        def words(self) -> list[str]: ...
        @cached_property
        def counts(self) -> np.ndarray: ...
        @cached_property
        def vectors(self) -> np.ndarray: ...
        @cached_property
        def _subwords(self) -> Subwords | None: ...

    def __contains__(self, word: object) -> bool:
        """Whether the word, as the tokeniser spells it, is in the vocabulary."""
        return _is_word(word) and self.index(str(word)) is not None

    def __getitem__(self, words: Word | Iterable[Word]) -> np.ndarray:
        """Return a word's vector, shape (dim,), or a row for each of several words.

        A word that is not `in` the model gets its vector from subwords, with an
        `UnknownWordWarning`. If the model knows none of them, `UnknownWordError` suggests close
        spellings.
        """
        if isinstance(words, str | bytes) or not isinstance(words, Iterable):
            return self[[word_of(words)]][0]
        listed = [word_of(word) for word in words]
        vectors = np.array([self._vector(word) for word in listed], np.float32)
        if guessed := [word for word in listed if word not in self]:
            _warn_of(guessed, "Not in the vocabulary, and so guessed from spelling alone")
        return vectors.reshape(len(listed), self.vectors.shape[1])

    def index(self, word: Word) -> int | None:
        """Return a word's row, or None if it is not in the vocabulary."""
        if (row := self._rows.get(word := word_of(word))) is not None:
            return row
        known = self._tokeniser.known_form(self._spelling(word), self._rows)
        return None if known is None else self._rows[known]

    def tokenise(self, text: str) -> list[str]:
        """Split text as the model's corpus was split."""
        tokens = []
        for line in text.splitlines():
            if self._tokeniser.split == "vocabulary":
                words = [
                    w
                    for own in line.split()
                    for w in self._tokeniser.by_vocabulary(own, self._rows)
                ]
            else:
                words = self._tokeniser(line)
            for phrases, longest in self._phrases:
                words = with_phrases(words, phrases, longest)
            tokens += words
        return tokens

    def most_similar(
        self,
        positive: Any = (),
        negative: Any = (),
        topn: int | None = 10,
        restrict_vocab: int | None = None,
    ) -> Any:
        """Return the nearest words and their cosines, best first, without the query's own.

        A word with a zero vector has no neighbours, and is nobody's neighbour.

        Parameters
        ----------
        positive, negative
            Words or vectors, alone, listed, or paired with weights. The query is their sum, each
            at unit length; a negative one has the weight -1 unless it is paired.
        topn
            How many; None for an array of every word's cosine.
        restrict_vocab
            Look only among this many of the most frequent words.
        """
        terms = [*_terms(positive, 1), *_terms(negative, -1)]
        if not terms or (topn is not None and topn < 1):
            raise InputError("Give at least one word, and ask for at least one neighbour.")
        query = np.asarray(sum(weight * unit(self[t] if _is_word(t) else t) for t, weight in terms))
        vectors = self.vectors[: restrict_vocab or None]
        if topn is None:
            return unit(vectors) @ unit(query)
        own = [self.index(term) for term, _ in terms if _is_word(term)]
        own = [row for row in own if row is not None and row < len(vectors)]
        found = nearest(vectors, self._lengths[: len(vectors)], query, topn, own)
        return [(self.words[row], cosine) for row, cosine in found]

    def neighbours(
        self, words: Iterable[Word], topn: int = 10, restrict_vocab: int | None = None
    ) -> list[list[tuple[str, float]]]:
        """Return `most_similar` of each of many words, from one pass over the vectors."""
        if isinstance(words, str) or topn < 1:
            raise InputError("Give a list of words, and ask for at least one neighbour.")
        listed, vectors = list(words), self.vectors[: restrict_vocab or None]
        chunks = (
            vectors[at : at + _WORDS_AT_ONCE] for at in range(0, len(vectors), _WORDS_AT_ONCE)
        )
        found = best_rows(unit(self[listed]), chunks, topn + 1) if listed else []
        return [
            [(self.words[row], cosine) for row, cosine in best if row != own][:topn]
            for own, best in zip(map(self.index, listed), found, strict=True)
        ]

    def analogy(self, a: Word, b: Word, c: Word, topn: int = 10) -> list[tuple[str, float]]:
        """Complete "a is to b as c is to ?" with the words nearest to `b - a + c`."""
        return self.most_similar([b, c], [a], topn)

    def n_similarity(self, first: Iterable[Word], second: Iterable[Word]) -> float:
        """Return the cosine of two lists' mean vectors. Words without a vector are left out."""
        means = [self[self._with_vectors(own)].mean(axis=0) for own in (first, second)]
        return float(np.dot(*map(unit, means)))

    def doesnt_match(self, words: Iterable[Word]) -> Word:
        """Return the word that is furthest from the mean of all that have a vector."""
        units = unit(self[kept := self._with_vectors(words)])
        return kept[int(np.argmin(units @ units.mean(axis=0)))]

    def to_gensim(self) -> Any:
        """Return the vectors as gensim `KeyedVectors`, with the corpus's counts."""
        from gensim.models import KeyedVectors

        keyed = KeyedVectors(self.vectors.shape[1])
        keyed.index_to_key, keyed.key_to_index = list(self.words), dict(self._rows)
        # Where gensim has no counts, it counts the words down.
        counts = np.arange(len(self.words), 0, -1) if self._has_estimated_counts else self.counts
        keyed.vectors, keyed.expandos["count"] = np.array(self.vectors), np.array(counts)
        return keyed

    @cached_property
    def wv(self) -> Any:
        """One `to_gensim()`, for the rest of gensim's queries."""
        return self.to_gensim()

    def _vector(self, word: str) -> np.ndarray:
        if (row := self.index(word)) is not None:
            return self.vectors[row]
        if self._subwords and (guess := self._subwords.guess([self._spelling(word)])[0]).any():
            return guess
        close = difflib.get_close_matches(self._spelling(word), self.words[:_SPELLINGS_SEARCHED])
        hint = f"Did you mean {', '.join(map(repr, close))}?" if close else "Try another word."
        raise UnknownWordError(
            f"{word!r} is not in the vocabulary. {self._why_unknown(word) or hint}"
        )

    def _with_vectors(self, words: Iterable[Word]) -> list[Word]:
        listed: list[Word] = [words] if isinstance(words, str) else list(words)
        if not listed:
            raise InputError("Give at least one word.")
        kept = [
            word
            for word in listed
            if word in self
            or (self._subwords and self._subwords.guess([self._spelling(str(word))]).any())
        ]
        if not kept:
            return listed  # Looking them up will name an unknown one.
        if len(kept) < len(listed):
            _warn_of([word for word in listed if word not in kept], "Unknown, and so left out")
        return kept

    @cached_property
    def _rows(self) -> dict[str, int]:
        return dict(zip(self.words, range(len(self.words)), strict=True))

    @cached_property
    def _lengths(self) -> np.ndarray:
        return np.sqrt(np.einsum("ij,ij->i", self.vectors, self.vectors))

    @cached_property
    def _phrases(self) -> list[tuple[Phrases, int]]:
        """Each stage's phrases, and the most words that one has."""
        tables = (read_phrases(stage.location) for stage in self._phrase_stages)
        return [(own, max(map(len, own), default=0)) for own in tables]

    def _spelling(self, word: str) -> str:
        spelling = self._tokeniser.normalise(word.strip())
        return "_".join(spelling.split()) if self._phrase_stages else spelling

    def _why_unknown(self, word: str) -> str:
        """Say so if the tokeniser could never have made this word."""
        tokens = self._tokeniser(word)
        if self._tokeniser.split == "vocabulary" or tokens == [
            self._tokeniser.normalise(word.strip())
        ]:
            return ""
        if len(word.split()) > 1 or (
            self._phrase_stages and "_".join(tokens) == self._spelling(word)
        ):
            return "To join several words, build with --phrases or --phrase-list."
        fate = f"splits it into {', '.join(map(repr, tokens))}" if tokens else "drops it"
        return f"The tokeniser {fate}; build with --tokeniser identifiers or whitespace."


def _warn_of(words: Sequence[Word], fate: str) -> None:
    shown = ", ".join(map(repr, words[:_WORDS_NAMED]))
    if len(words) > _WORDS_NAMED:
        shown += f" and {len(words) - _WORDS_NAMED:,} more"
    warn_caller(f"{fate}: {shown}.", UnknownWordWarning)


def _is_word(term: Any) -> bool:
    return isinstance(term, str | Integral) and not isinstance(term, bool)


def _terms(side: Any, weight: float) -> Sequence[tuple[Any, float]]:
    if side is None:
        return []
    if _is_word(side) or (
        isinstance(side, np.ndarray) and side.ndim == 1 and side.dtype.kind in "fiu"
    ):
        return [(side, weight)]
    return [
        own
        if isinstance(own, tuple) and len(own) == 2 and isinstance(own[1], Real)
        else (own, weight)
        for own in side
    ]
