"""The data of the searchable map: frequent words, their groups, places and neighbours."""

from typing import Any

import numpy as np
from plotly.colors import qualitative
from threadpoolctl import threadpool_limits

from distembed.analysis.cluster import assign, fit_centres, label, unit_rows
from distembed.analysis.report.cards import chart, plain, rounded
from distembed.model.model import Model
from distembed.model.neighbours import unit

MAPPED_WORDS, NEIGHBOUR_CANDIDATES = 4000, 30_000
_PERPLEXITY, _LAYOUT_STEPS = 30, 500
_GROUPS, _WORDS_PER_GROUP = 20, 25
_NEIGHBOURS, _QUERIES_AT_ONCE = 10, 500


def word_map(model: Model) -> dict[str, Any]:
    """`words` starts with the mapped ones; `neighbours` index it."""
    units = unit(model.internal.stored_vectors.read(0, NEIGHBOUR_CANDIDATES))
    mapped = units[:MAPPED_WORDS]
    filled = unit_rows(mapped.copy)
    count = min(_GROUPS, len(np.unique(filled, axis=0)) // _WORDS_PER_GROUP) or 1
    centres = fit_centres([(filled.copy, len(filled))], filled, count, 0, "synchronous")
    neighbours, cosines = _neighbours(mapped, units)
    used, places = np.unique([*range(len(mapped)), *neighbours.ravel()], return_inverse=True)
    every = model.internal.first_words(NEIGHBOUR_CANDIDATES)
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
    """Lay words out by t-SNE, which keeps neighbours together. Long distances mean little."""
    from sklearn.manifold import TSNE

    if len(vectors) < 4:
        return np.eye(3, 2)[: len(vectors)]
    perplexity = min(_PERPLEXITY, (len(vectors) - 1) / 3)
    layout = TSNE(perplexity=perplexity, init="random", max_iter=_LAYOUT_STEPS, random_state=0)
    with threadpool_limits(1):  # Or the order of its sums, and so the map, would vary.
        return layout.fit_transform(vectors)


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
