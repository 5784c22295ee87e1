"""The section on what centring does to similarities."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from distembed.analysis.report.cards import BLUE, ORANGE, Card, Section, chart, plain, rounded
from distembed.errors import InputError
from distembed.model.model import Model
from distembed.model.similarity import similarity_among

_SAMPLED_WORDS, _SAMPLED_AMONG, _BINS = 300, 30_000, 80
_LABEL_PLACES = ["bottom center", "middle right", "top right"]
_STATES = {"before centring": ORANGE, "after centring": BLUE}


def centring_section(model: Model, words: Sequence[str]) -> Section:
    if "weights" not in model.internal.stages:
        if words:
            raise InputError("--word needs a whole model from `distembed build`. Leave it out.")
        return Section("Centring")
    among = min(len(model), _SAMPLED_AMONG)
    sample = np.random.default_rng(0).permutation(among)[:_SAMPLED_WORDS]
    cards = (
        [_distribution(similarity_among(model.internal.stages, sample), among)] if among > 1 else []
    )
    if words:
        rows = [model.index(word) for word in words]
        if None in rows or len(set(rows)) < 2:
            unknown = f"{words[rows.index(None)]!r} is unknown. " if None in rows else ""
            raise InputError(f"{unknown}Give --word two or more words of the vocabulary.")
        matrices = similarity_among(model.internal.stages, np.array(rows))
        cards += [_arrows(words, m, state) for m, state in zip(matrices, _STATES, strict=True)]
        table = [(word, *(float(m[0, at]) for m in matrices)) for at, word in enumerate(words)]
        cards.append(
            Card(f"Similarity to {words[0]}", header=["Word", "Before", "After"], rows=table[1:])
        )
    return Section("Centring", cards)


def _distribution(matrices: Sequence[np.ndarray], among: int) -> Card:
    pairs = [matrix[np.triu_indices(len(matrix), 1)] for matrix in matrices]
    edges = np.histogram_bin_edges(np.quantile(pairs, [0.001, 0.995], axis=1), _BINS)
    middles = rounded((edges[1:] + edges[:-1]) / 2, 6)
    bars = [
        go.Bar(
            x=middles,
            y=np.histogram(values, edges)[0],
            name=state,
            marker_color=colour,
            opacity=0.7,
        )
        for values, (state, colour) in zip(pairs, _STATES.items(), strict=True)
    ]
    note = f"{len(pairs[0]):,} random pairs of the {among:,} most frequent words, before reduction."
    return Card(
        "Similarities", note, chart(bars, "similarity", "pairs", barmode="overlay", bargap=0)
    )


def _arrows(words: Sequence[str], matrix: np.ndarray, state: str) -> Card:
    """Draw the two leading dimensions of the words' own block of the matrix."""
    values, vectors = np.linalg.eigh(matrix)
    points = vectors[:, :-3:-1] * np.sqrt(np.maximum(values[:-3:-1], 0))
    points *= np.where(points[0] < 0, -1, 1)
    turn = np.arctan2(points[:, 1], points[:, 0]).argsort().argsort()  # Neighbours differ.
    colour, reach = _STATES[state], 1.3 * float(np.abs(points).max())
    x, y = ([value for end in rounded(axis) for value in (0, end, None)] for axis in points.T)
    traces = [
        go.Scatter(x=x, y=y, mode="lines", line={"color": colour, "width": 1}, hoverinfo="skip"),
        go.Scatter(
            x=x[1::3],
            y=y[1::3],
            text=[*map(plain, words)],
            mode="markers+text",
            textposition=np.take(_LABEL_PLACES, turn % len(_LABEL_PLACES)),
            marker_color=colour,
            cliponaxis=False,
        ),
    ]
    axis = {"range": [-reach, reach], "showgrid": False}
    figure = chart(traces, showlegend=False, xaxis=axis, yaxis=axis | {"scaleanchor": "x"})
    return Card(f"Words {state}", "The two leading dimensions of their similarities.", figure)
