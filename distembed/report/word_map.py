"""The data of the searchable map: frequent words, their groups, places and neighbours."""

from typing import Any

import numpy as np
from plotly.colors import qualitative

from distembed.analysis.kmeans import assign, fit_centres, label, unit_rows
from distembed.model.model import Model
from distembed.model.neighbours import unit
from distembed.report.cards import chart, plain, rounded

MAPPED_WORDS, NEIGHBOUR_CANDIDATES = 4000, 30_000
_GROUPS, _WORDS_PER_GROUP = 20, 25
_NEIGHBOURS, _QUERIES_AT_ONCE = 10, 500


def word_map(model: Model) -> dict[str, Any]:
    """`words` starts with the mapped ones; `neighbours` index it."""
    units = unit(model._stored_vectors.read(0, NEIGHBOUR_CANDIDATES))
    mapped = units[:MAPPED_WORDS]
    filled = unit_rows(mapped.copy)
    count = min(_GROUPS, len(np.unique(filled, axis=0)) // _WORDS_PER_GROUP) or 1
    centres = fit_centres([(filled.copy, len(filled))], filled, count, 0, "synchronous")
    neighbours, cosines = _neighbours(mapped, units)
    used, places = np.unique([*range(len(mapped)), *neighbours.ravel()], return_inverse=True)
    every = model._first_words(NEIGHBOUR_CANDIDATES)
    words, (x, y) = [every[row] for row in used], _plane(mapped).T
    hidden = {"visible": False}
    return {
        "words": words,
        "labels": [plain(word) for word in words[: len(mapped)]],
        "counts": model.counts[: len(mapped)].tolist(),
        "x": rounded(x),
        "y": rounded(y),
        "groups": assign(mapped, centres)[0].tolist(),
        "group_words": [near[:4] for near in label(model, centres, MAPPED_WORDS)],
        "colours": qualitative.Bold[:10] + qualitative.Vivid[:10],
        "neighbours": places[len(mapped) :].reshape(neighbours.shape).tolist(),
        "cosines": rounded(cosines, 2),
        "layout": chart([], xaxis=hidden, yaxis=hidden, showlegend=False)["layout"],
    }


def _plane(vectors: np.ndarray) -> np.ndarray:
    import dask.array
    from dask_ml.decomposition import PCA

    # Zeros make even a tiny model tall and two-dimensional, as the exact PCA needs.
    dim = max(2, vectors.shape[1])
    padded = np.pad(vectors, ((0, max(0, dim + 1 - len(vectors))), (0, dim - vectors.shape[1])))
    with dask.config.set(scheduler="synchronous"):
        fitted = PCA(2, svd_solver="full").fit(dask.array.from_array(padded, chunks=-1))
    return (padded[: len(vectors)] - fitted.mean_) @ fitted.components_.T


def _neighbours(queries: np.ndarray, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count, rows, cosines = min(_NEIGHBOURS, len(units) - 1), [], []
    for start in range(0, len(queries), _QUERIES_AT_ONCE):
        distances = -queries[start : start + _QUERIES_AT_ONCE] @ units.T
        np.fill_diagonal(distances[:, start:], np.inf)
        best = np.argpartition(distances, count, axis=1)[:, :count]
        best = np.take_along_axis(best, np.take_along_axis(distances, best, 1).argsort(axis=1), 1)
        rows.append(best)
        cosines.append(-np.take_along_axis(distances, best, 1))
    return np.concatenate(rows), np.concatenate(cosines)
