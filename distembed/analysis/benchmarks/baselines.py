"""What words alone achieve, on the model's tokens: TF-IDF and BM25."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

Tokenise = Callable[[str], list[str]]
_SATURATION, _LENGTH_SHARE = 1.2, 0.75


def tf_idf(tokenise: Tokenise) -> Any:
    """Return scikit-learn's vectorizer, unfitted."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    # It refuses texts without any token.
    return TfidfVectorizer(analyzer=lambda text: tokenise(text) or [""])


def bm25(
    tokenise: Tokenise, documents: Sequence[str], queries: Sequence[str]
) -> Iterator[np.ndarray]:
    """Yield each query's score for every document, by Lucene's formula."""
    from sklearn.feature_extraction.text import CountVectorizer

    counter = CountVectorizer(analyzer=lambda text: tokenise(text) or [""], dtype=float)
    counts = counter.fit_transform(documents).T.tocsr()
    lengths, having = np.ravel(counts.sum(axis=0)), np.diff(counts.indptr)
    damping = _SATURATION * (1 + _LENGTH_SHARE * (lengths / lengths.mean() - 1))
    rarities = np.log1p((len(documents) - having + 0.5) / (having + 0.5))
    counts.data *= np.repeat(rarities, having) / (counts.data + damping[counts.indices])
    return ((query @ counts).toarray()[0] for query in counter.transform(queries))
