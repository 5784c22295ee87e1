"""The data of the searchable map: frequent words, their groups, positions and neighbours."""

from typing import Any

import numpy as np
from plotly.colors import qualitative
from threadpoolctl import threadpool_limits

from distembed.analysis.kmeans import assign, fit_centres, label_word_centres, unit_rows
from distembed.analysis.report.cards import chart, escaped, rounded
from distembed.model.model import Model
from distembed.model.neighbours import unit

# The map has this many of the most frequent words. Their neighbours come from a larger number.
_MAPPED_WORDS = 4000
NEIGHBOUR_CANDIDATES = 30_000
_NEIGHBOURS = 10
_QUERIES_PER_BATCH = 500
# The settings of t-SNE.
_PERPLEXITY = 30
_LAYOUT_STEPS = 500
# There is a group for each colour, or fewer if they would be smaller than this on average.
_COLOURS = qualitative.Bold[:10] + qualitative.Vivid[:10]
_WORDS_PER_GROUP = 25
_LABEL_WORDS = 4


def word_map(model: Model) -> dict[str, Any]:
    """Return what the page's script needs to draw and search the map.

    `words` has the mapped words first, and then their other neighbours. `neighbours` indexes it.
    """
    candidates = model.internal.first_words(NEIGHBOUR_CANDIDATES)
    units = unit(model.internal.stored_vectors.read(0, NEIGHBOUR_CANDIDATES))
    mapped = units[:_MAPPED_WORDS]
    centres = _group_centres(mapped)
    groups, _ = assign(mapped, centres)
    group_labels = label_word_centres(model, centres, _MAPPED_WORDS)
    x, y = _lay_out(mapped).T

    # The page lists only the words that it can show, so the neighbours are numbered anew.
    neighbour_rows, cosines = _neighbours(mapped, units)
    listed_rows = np.union1d(np.arange(len(mapped)), neighbour_rows)
    words = [candidates[row] for row in listed_rows]
    hidden_axis = {"visible": False}
    return {
        "words": words,
        "labels": [escaped(word) for word in words[: len(mapped)]],
        "counts": model.counts[: len(mapped)].tolist(),
        "x": rounded(x),
        "y": rounded(y),
        "groups": groups.tolist(),
        "group_words": [label[:_LABEL_WORDS] for label in group_labels],
        "colours": _COLOURS,
        "neighbours": np.searchsorted(listed_rows, neighbour_rows).tolist(),
        "cosines": rounded(cosines, 2),
        "layout": chart([], xaxis=hidden_axis, yaxis=hidden_axis, showlegend=False)["layout"],
    }


def _group_centres(vectors: np.ndarray) -> np.ndarray:
    """Run k-means in this process, on the vectors as one chunk."""
    units = unit_rows(vectors.copy)
    distinct = len(np.unique(units, axis=0))
    groups = max(1, min(len(_COLOURS), distinct // _WORDS_PER_GROUP))
    chunks = [(units.copy, len(units))]
    return fit_centres(chunks, units, groups, seed=0, scheduler="synchronous")


def _lay_out(vectors: np.ndarray) -> np.ndarray:
    """Return positions by t-SNE, which keeps neighbours together; shape (words, 2)."""
    from sklearn.manifold import TSNE

    if len(vectors) < 4:  # These are too few for t-SNE, and go on a triangle's corners.
        return np.eye(3, 2)[: len(vectors)]
    perplexity = min(_PERPLEXITY, (len(vectors) - 1) / 3)
    tsne = TSNE(perplexity=perplexity, init="random", max_iter=_LAYOUT_STEPS, random_state=0)
    with threadpool_limits(1):  # Or the order of its sums, and so the map, would vary.
        return tsne.fit_transform(vectors)


def _neighbours(queries: np.ndarray, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each query's nearest rows of `units`, nearest first, and their cosines.

    The queries are the first rows of `units`, and none is its own neighbour.
    """
    count = min(_NEIGHBOURS, len(units) - 1)
    rows = []
    cosines = []
    for start in range(0, len(queries), _QUERIES_PER_BATCH):
        distances = -queries[start : start + _QUERIES_PER_BATCH] @ units.T
        np.fill_diagonal(distances[:, start:], np.inf)
        unordered = np.argpartition(distances, count, axis=1)[:, :count]
        order = np.take_along_axis(distances, unordered, axis=1).argsort(axis=1)
        nearest = np.take_along_axis(unordered, order, axis=1)
        rows.append(nearest)
        cosines.append(-np.take_along_axis(distances, nearest, axis=1))
    return np.concatenate(rows), np.concatenate(cosines)
