"""What matching words alone achieves, on the model's tokens: TF-IDF and BM25."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from distembed.corpus.tokens.terms import Analyser

Tokenise = Callable[[str], list[str]]

# BM25's k1: how soon further repeats of a word stop adding to the score.
_SATURATION = 1.2
# BM25's b: how far a document's length counts against it.
_LENGTH_SHARE = 0.75


def tf_idf(tokenise: Tokenise) -> Any:
    """Return scikit-learn's TF-IDF vectorizer, unfitted."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(analyzer=_never_empty(tokenise))


def bm25(
    tokenise: Tokenise, documents: Sequence[str], queries: Sequence[str]
) -> Iterator[np.ndarray]:
    """Yield each query's scores by Lucene's formula; shape (documents,)."""
    from sklearn.feature_extraction.text import CountVectorizer

    counter = CountVectorizer(analyzer=_never_empty(tokenise), dtype=float)
    matrix = counter.fit_transform(documents).T.tocsr()  # Counts; shape (terms, documents).
    lengths = np.ravel(matrix.sum(axis=0))
    document_frequencies = np.diff(matrix.indptr)

    # Each count becomes its weight: idf * count / (count + damping).
    damping = _SATURATION * (1 + _LENGTH_SHARE * (lengths / lengths.mean() - 1))
    idf = np.log1p((len(documents) - document_frequencies + 0.5) / (document_frequencies + 0.5))
    matrix.data *= np.repeat(idf, document_frequencies) / (matrix.data + damping[matrix.indices])
    return ((query @ matrix).toarray()[0] for query in counter.transform(queries))


def stemmed_bm25(
    analyser: Analyser, documents: Sequence[str], queries: Sequence[str]
) -> Iterator[np.ndarray]:
    """Do the same as search engines do it: on plain words' stems, and without stop words."""
    plain_words = replace(analyser.tokeniser, split="words")

    @cache
    def stems_of(run: str) -> list[str]:
        words = [word for word in plain_words(run) if word not in analyser.stop_words]
        return [str(term) for term in analyser.terms(words).tolist()]

    def stems(text: str) -> list[str]:
        return [stem for run in text.split() for stem in stems_of(run)]

    return bm25(stems, documents, queries)


def _never_empty(tokenise: Tokenise) -> Tokenise:
    """Give a text without words an empty token, since scikit-learn refuses an empty vocabulary."""

    def analyse(text: str) -> list[str]:
        return tokenise(text) or [""]

    return analyse
