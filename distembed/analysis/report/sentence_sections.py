"""The section on Recursive Center Embedding: its training, a hierarchy and the norms."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from distembed.analysis.report.cards import (
    BLUE,
    GREY,
    Card,
    Section,
    chart,
    escaped,
    rounded,
    two_histograms,
)
from distembed.corpus.tokens.stream import chunks_of
from distembed.errors import InputError
from distembed.model.model import Model
from distembed.rce.hierarchy import hierarchy

# The histogram of norms takes the sentences in this many of the corpus's first tokens.
_SAMPLED_TOKENS = 40_000
_BINS = 50
# Without a sentence, the hierarchy is drawn for this many of the most frequent words.
_DEFAULT_WORDS = 9


def sentences_section(model: Model, sentence: str | None) -> Section:
    """Show how RCE pools a sentence, if one is given or the model was made with RCE."""
    training = model.info()["training"]
    sample = _first_sentences(model)
    if sentence is not None and not model.tokenise(sentence):
        raise InputError("--sentence has no words. Give a sentence, or leave it out.")

    cards = []
    if training:
        cards.append(_training_curve(training))
    if sentence or training or sample:
        # A page is passed around, so it quotes no sentence of the corpus unasked.
        words = model.tokenise(sentence) if sentence else model.internal.first_words(_DEFAULT_WORDS)
        cards.append(_hierarchy_tree(words))
        cards.append(_norms_by_level(model, words))
    if sample:
        cards.append(_norms_by_pooling(model, sample))
    return Section("Sentences", cards)


def _first_sentences(model: Model) -> list[list[str]]:
    if "contexts" not in model.internal.stages:
        return []
    first_chunk = chunks_of(model.internal.stages["contexts"])[0]
    return first_chunk.tokens().select(slice(_SAMPLED_TOKENS)).to_lines()


def _training_curve(epochs: Sequence[Mapping[str, Any]]) -> Card:
    if "loss" in epochs[0]:
        values = [epoch["loss"] for epoch in epochs]
        name = "skip-gram's loss and the level penalty"
    elif "penalty" in epochs[0]:
        values = [epoch["penalty"] for epoch in epochs]
        name = "level penalty"
    else:
        values = [epoch["rate"] for epoch in epochs]
        name = "learning rate"
    curve = go.Scatter(x=[epoch["epoch"] for epoch in epochs], y=values, mode="lines+markers")
    return Card("Training", figure=chart([curve], "pass", name))


def _hierarchy_tree(words: list[str]) -> Card:
    nodes = hierarchy(words)
    branches_x: list[int | None] = []
    branches_y: list[int | None] = []
    for parent in nodes:
        start, stop = parent["span"]
        for child in nodes:
            if child["level"] == parent["level"] + 1 and start <= child["position"] < stop:
                # None lifts the pen.
                branches_x.extend([parent["position"], child["position"], None])
                branches_y.extend([parent["level"], child["level"], None])
    branches = go.Scatter(
        x=branches_x, y=branches_y, mode="lines", line={"color": GREY, "width": 1}, hoverinfo="skip"
    )
    centres = go.Scatter(
        x=[node["position"] for node in nodes],
        y=[node["level"] for node in nodes],
        text=[escaped(node["centre"]) for node in nodes],
        mode="markers+text",
        textposition="top center",
        marker={"size": 9, "color": BLUE},
        cliponaxis=False,
    )
    level_axis = {"autorange": "reversed", "dtick": 1, "zeroline": False}
    figure = chart(
        [branches, centres], y="level", showlegend=False, xaxis_visible=False, yaxis=level_axis
    )
    return Card("Hierarchy", "Each word is the centre of those below it.", figure)


def _norms_by_level(model: Model, words: list[str]) -> Card:
    norms = rounded(np.linalg.norm(model.levels(words), axis=1))
    bars = go.Bar(x=np.arange(len(norms)) + 1, y=norms)
    figure = chart([bars], "level", "norm", xaxis_dtick=1)
    return Card("Norm by level", "For the same sentence.", figure)


def _norms_by_pooling(model: Model, sentences: list[list[str]]) -> Card:
    norms = {}
    for name in ("mean", "rce"):
        pooling = model.internal.pooling_options({"pooling": name})
        vectors = model.internal.pooler.embed_items(sentences, pooling, normalise=False)
        norms[f"{name} pooling"] = np.linalg.norm(vectors, axis=1)
    edges = np.histogram_bin_edges(list(norms.values()), _BINS)
    figure = two_histograms(norms, edges, "norm", "sentences")
    return Card("Norms", f"The first {len(sentences):,} sentences.", figure)
