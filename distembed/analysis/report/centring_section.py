"""The section on what centring does to similarities."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from distembed.analysis.report.cards import (
    BLUE,
    ORANGE,
    Card,
    Section,
    chart,
    escaped,
    rounded,
    two_histograms,
)
from distembed.errors import InputError
from distembed.model.model import Model
from distembed.model.similarity import similarity_among

# The histogram shows all pairs of this many words, drawn from this many of the most frequent.
_SAMPLED_WORDS = 300
_FREQUENT_WORDS = 30_000
_BINS = 80
_LABEL_POSITIONS = ["bottom center", "middle right", "top right"]


def centring_section(model: Model, words: Sequence[str]) -> Section:
    """Compare similarities before and after centring: of random pairs, and among `words`."""
    if "weights" not in model.internal.stages:
        if words:
            raise InputError("--word needs a whole model from `distembed build`. Leave it out.")
        return Section("Centring")
    cards = []
    if model.internal.fitted_words > 1:
        cards.append(_distribution(model))
    if words:
        cards.extend(_word_cards(model, words))
    return Section("Centring", cards)


def _distribution(model: Model) -> Card:
    frequent = min(model.internal.fitted_words, _FREQUENT_WORDS)
    rows = np.random.default_rng(0).permutation(frequent)[:_SAMPLED_WORDS]
    before, after = similarity_among(model.internal.stages, rows)
    pairs = np.triu_indices(len(rows), 1)
    samples = {"before centring": before[pairs], "after centring": after[pairs]}
    # The bins leave out the far tails, which would squeeze all the rest into a few bars.
    extremes = np.quantile(list(samples.values()), [0.001, 0.995], axis=1)
    edges = np.histogram_bin_edges(extremes, _BINS)
    figure = two_histograms(samples, edges, "similarity", "pairs", digits=6)
    count = len(pairs[0])
    note = f"{count:,} random pairs of the {frequent:,} most frequent words, before reduction."
    return Card("Similarities", note, figure)


def _word_cards(model: Model, words: Sequence[str]) -> list[Card]:
    advice = "Give --word two or more words of the vocabulary."
    rows = [model.index(word) for word in words]
    if None in rows:
        raise InputError(f"{words[rows.index(None)]!r} is unknown. {advice}")
    for word, row in zip(words, rows, strict=True):
        if row is not None and row >= model.internal.fitted_words:
            raise InputError(f"An update added {word!r}, so it has no counts. Give --word others.")
    if len(set(rows)) < 2:
        raise InputError(advice)
    before, after = similarity_among(model.internal.stages, np.array(rows))
    table = [
        (words[column], float(before[0, column]), float(after[0, column]))
        for column in range(1, len(words))
    ]
    return [
        _arrows("Words before centring", words, before, ORANGE),
        _arrows("Words after centring", words, after, BLUE),
        Card(f"Similarity to {words[0]}", header=["Word", "Before", "After"], rows=table),
    ]


def _arrows(title: str, words: Sequence[str], similarities: np.ndarray, colour: str) -> Card:
    """Draw a line from the origin to each word."""
    points = _leading_plane(similarities)
    tips_x = rounded(points[:, 0])
    tips_y = rounded(points[:, 1])
    lines_x: list[float | None] = []
    lines_y: list[float | None] = []
    for x, y in zip(tips_x, tips_y, strict=True):
        lines_x.extend([0, x, None])  # None lifts the pen.
        lines_y.extend([0, y, None])
    lines = go.Scatter(
        x=lines_x, y=lines_y, mode="lines", line={"color": colour, "width": 1}, hoverinfo="skip"
    )

    # Words at neighbouring angles get their labels on different sides.
    angles = np.arctan2(points[:, 1], points[:, 0])
    angle_ranks = angles.argsort().argsort()
    tips = go.Scatter(
        x=tips_x,
        y=tips_y,
        text=[escaped(word) for word in words],
        mode="markers+text",
        textposition=np.take(_LABEL_POSITIONS, angle_ranks % len(_LABEL_POSITIONS)),
        marker_color=colour,
        cliponaxis=False,
    )

    limit = 1.3 * float(np.abs(points).max())
    axis = {"range": [-limit, limit], "showgrid": False}
    figure = chart([lines, tips], showlegend=False, xaxis=axis, yaxis={**axis, "scaleanchor": "x"})
    return Card(title, "The two leading dimensions of their similarities.", figure)


def _leading_plane(similarities: np.ndarray) -> np.ndarray:
    """Return the points whose inner products best match the similarities; shape (words, 2)."""
    eigenvalues, eigenvectors = np.linalg.eigh(similarities)
    leading = [-1, -2]  # `eigh` gives the eigenvalues in rising order.
    points = eigenvectors[:, leading] * np.sqrt(np.maximum(eigenvalues[leading], 0))
    # An eigenvector's sign is arbitrary, so put the first word in the upper right.
    points *= np.where(points[0] < 0, -1, 1)
    return points
