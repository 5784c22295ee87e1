"""k-means on unit vectors, and naming each centre by the words that are nearest to it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from distembed.config import PoolingOptions
from distembed.errors import InputError
from distembed.model.model import Model
from distembed.model.neighbours import nearest, unit
from distembed.sentences.embedded_files import VectorReader

# k-means stops after this many passes, or when a centre's squared step is this on average.
_MOST_PASSES = 30
_TOLERANCE = 1e-4
# A label is this many words, chosen among the most frequent. Rare ones tell a reader little.
LABEL_WORDS = 8
LABEL_CANDIDATES = 20_000
_WORDS_PER_BATCH = 2048


def fit_centres(
    chunks: Sequence[tuple[VectorReader, int]],
    sample: np.ndarray,
    groups: int,
    seed: int,
    scheduler: Any,
) -> np.ndarray:
    """Return the centres of k-means; shape (groups, dim).

    Each chunk is given with its number of non-zero rows. The first centres are chosen from
    `sample`, which holds some of their unit vectors.
    """
    import dask.array
    from dask_ml.cluster import KMeans
    from sklearn.cluster import kmeans_plusplus

    require_distinct(sample, groups)
    # dask-ml's own start takes several passes over everything, and depends on the chunks.
    start, _ = kmeans_plusplus(sample, groups, random_state=seed % 2**32)

    blocks = []
    for read, rows in chunks:
        if rows > 0:
            units = dask.delayed(unit_rows)(dask.delayed(read, traverse=False))
            blocks.append(dask.array.from_delayed(units, (rows, sample.shape[1]), np.float32))
    kmeans = KMeans(groups, init=start, max_iter=_MOST_PASSES, tol=_TOLERANCE * groups)
    with dask.config.set(scheduler=scheduler):
        kmeans.fit(dask.array.concatenate(blocks))
        return np.asarray(kmeans.cluster_centers_)


def require_distinct(vectors: np.ndarray, groups: int) -> None:
    """Refuse to make more groups than there are different vectors."""
    distinct = len({vector.tobytes() for vector in vectors})
    if distinct < groups:
        raise InputError(f"Only {distinct:,} vectors differ, too few for {groups}. Lower --groups.")


def unit_rows(read: VectorReader) -> np.ndarray:
    """Return a chunk's unit vectors, without the zero ones."""
    vectors = read()
    return unit(vectors[vectors.any(axis=1)])


def assign(vectors: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each vector's nearest centre, or -1 for a zero vector, and its product with it."""
    products = unit(vectors) @ centres.T
    # For a unit vector x, |x - c|² is least where x·c - |c|² / 2 is greatest.
    groups = np.argmax(products - np.sum(centres**2, axis=1) / 2, axis=1).astype(np.int32)
    closeness = products[np.arange(len(groups)), groups]
    groups[~vectors.any(axis=1)] = -1
    return groups, closeness


def label_word_centres(
    model: Model, centres: np.ndarray, candidates: int = LABEL_CANDIDATES
) -> list[list[str]]:
    """Return the frequent words nearest to each centre of word vectors."""
    words = model.internal.first_words(candidates)
    units = unit(model.internal.stored_vectors.read(0, candidates))
    lengths = np.ones(len(units), np.float32)
    labels = []
    for centre in centres:
        labels.append([words[row] for row, _ in nearest(units, lengths, centre, LABEL_WORDS)])
    return labels


def label_sentence_centres(
    model: Model, centres: np.ndarray, pooling: PoolingOptions, counts: Mapping[str, int]
) -> list[list[str]]:
    """Return the words of `counts` that are nearest to each centre of sentence vectors.

    Pooling turns and widens the space, so each word is pooled as a sentence of its own.
    """
    # What all groups share is taken out, or words such as "the" would label each of them.
    shared = centres.mean(axis=0) if len(centres) > 1 else 0
    directions = unit(centres - shared)
    words = list(counts)
    scores = np.empty((len(centres), len(words)), np.float32)
    for start in range(0, len(words), _WORDS_PER_BATCH):
        batch = slice(start, start + _WORDS_PER_BATCH)
        sentences = [[word] for word in words[batch]]
        pooled = model.internal.pooler.embed_items(sentences, pooling, normalise=True)
        scores[:, batch] = directions @ pooled.T
    # Frequency counts too, or rare words that only start like the group's own would win.
    scores *= np.log1p(list(counts.values()))

    labels = []
    for group_scores in scores:
        best_rows = np.argsort(-group_scores, kind="stable")[:LABEL_WORDS]
        labels.append([words[row] for row in best_rows.tolist() if group_scores[row] > 0])
    return labels
