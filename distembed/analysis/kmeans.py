"""dask-ml's KMeans over unit vectors that are read a chunk at a time."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from distembed.config import PoolingOptions
from distembed.errors import InputError
from distembed.model.model import Model
from distembed.model.neighbours import nearest, unit

Reader = Callable[[], np.ndarray]
_MOST_PASSES = 30
_SETTLED = 1e-4  # The squared step of a centre, on average.
_LABEL_WORDS = 8
LABEL_CANDIDATES = 20_000
_WORDS_AT_ONCE = 2048


def unit_rows(read: Reader) -> np.ndarray:
    """Return a chunk's unit vectors, without the zero ones."""
    vectors = read()
    return unit(vectors[vectors.any(axis=1)])


def fit_centres(
    chunks: Sequence[tuple[Reader, int]], sample: np.ndarray, groups: int, seed: int, scheduler: Any
) -> np.ndarray:
    """Return the centres of chunks, each given with its number of non-zero rows."""
    import dask.array
    from dask_ml.cluster import KMeans
    from sklearn.cluster import kmeans_plusplus

    if (distinct := len(np.unique(sample, axis=0))) < groups:
        raise InputError(f"Only {distinct:,} vectors differ, too few for {groups}. Lower --groups.")
    # dask-ml's own start takes several passes over everything, and depends on the chunks.
    start, _ = kmeans_plusplus(sample, groups, random_state=seed % 2**32)
    parts = [
        dask.array.from_delayed(
            dask.delayed(unit_rows)(dask.delayed(read, traverse=False)),
            (rows, sample.shape[1]),
            np.float32,
        )
        for read, rows in chunks
        if rows
    ]
    with dask.config.set(scheduler=scheduler):
        means = KMeans(groups, init=start, max_iter=_MOST_PASSES, tol=_SETTLED * groups)
        return np.asarray(means.fit(dask.array.concatenate(parts)).cluster_centers_)


def assign(vectors: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each vector's nearest centre, or -1 for a zero vector, and its product with it."""
    products = unit(vectors) @ centres.T
    groups = np.argmax(products - np.sum(centres**2, axis=1) / 2, axis=1).astype(np.int32)
    own = products[np.arange(len(groups)), groups]
    return np.where(vectors.any(axis=1), groups, np.int32(-1)), own


def label(model: Model, centres: np.ndarray, among: int = LABEL_CANDIDATES) -> list[list[str]]:
    """Return the frequent words nearest to each centre. Rare ones would tell a reader little."""
    words, units = model._first_words(among), unit(model._stored_vectors.read(0, among))
    lengths = np.ones(len(units), np.float32)
    return [[words[at] for at, _ in nearest(units, lengths, c, _LABEL_WORDS)] for c in centres]


def label_sentences(model: Model, centres: np.ndarray, pooling: PoolingOptions) -> list[list[str]]:
    """Return the frequent words nearest to each centre of sentence vectors.

    Pooling turns and widens the space, so each word is pooled as a sentence of its own.
    """
    # What all groups share is taken out, or words such as "the" would label each of them.
    shared = centres.mean(axis=0) if len(centres) > 1 else 0
    directions = unit(centres - shared)
    words = model._first_words(LABEL_CANDIDATES)
    scores = np.empty((len(centres), len(words)), np.float32)
    for start in range(0, len(words), _WORDS_AT_ONCE):
        batch = slice(start, start + _WORDS_AT_ONCE)
        pooled = model._pooler.embed_items([[word] for word in words[batch]], pooling, True)
        scores[:, batch] = directions @ pooled.T
    # Frequency counts too, or rare words that only start like the group's own would win.
    scores *= np.log1p(model.counts[: len(words)])
    best = (np.argsort(-group_scores, kind="stable")[:_LABEL_WORDS] for group_scores in scores)
    return [[words[row] for row in rows.tolist()] for rows in best]
