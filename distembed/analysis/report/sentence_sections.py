"""The section on Recursive Center Embedding: training, a hierarchy and the norms."""

import numpy as np
import plotly.graph_objects as go

from distembed.analysis.report.cards import BLUE, GREY, ORANGE, Card, Section, chart, plain, rounded
from distembed.corpus.tokens.stream import chunks_of
from distembed.errors import InputError
from distembed.model.model import Model
from distembed.rce.hierarchy import hierarchy

_SAMPLED_TOKENS, _BINS = 40_000, 50
_SHOWN_WORDS = 9


def sentences_section(model: Model, sentence: str | None) -> Section:
    training, sample = model.info()["training"], _sample(model)
    cards = []
    if training:
        key, name = (
            ("penalty", "level penalty") if "penalty" in training[0] else ("rate", "learning rate")
        )
        curve = go.Scatter(
            x=[e["epoch"] for e in training], y=[e[key] for e in training], mode="lines+markers"
        )
        cards.append(Card("Training", figure=chart([curve], "epoch", name)))
    if sentence is not None and not model.tokenise(sentence):
        raise InputError("--sentence has no words. Give a sentence, or leave it out.")
    if sentence or training or sample:
        # A page is passed around, so it quotes no sentence of the corpus unasked.
        words = model.tokenise(sentence) if sentence else model.internal.first_words(_SHOWN_WORDS)
        norms = rounded(np.linalg.norm(model.levels(words), axis=1))
        levels = go.Bar(x=np.arange(len(norms)) + 1, y=norms)
        cards.append(Card("Hierarchy", "Each word is the centre of those below it.", _tree(words)))
        cards.append(
            Card(
                "Norm by level",
                "For the same sentence.",
                chart([levels], "level", "norm", xaxis_dtick=1),
            )
        )
    if sample:
        cards.append(Card("Norms", f"The first {len(sample):,} sentences.", _norms(model, sample)))
    return Section("Sentences", cards)


def _sample(model: Model) -> list[list[str]]:
    if "contexts" not in model.internal.stages:
        return []
    return (
        chunks_of(model.internal.stages["contexts"])[0]
        .tokens()
        .select(slice(_SAMPLED_TOKENS))
        .to_lines()
    )


def _tree(words: list[str]) -> dict[str, object]:
    nodes = hierarchy(words)
    branches = [
        point
        for parent in nodes
        for child in nodes
        if child["level"] == parent["level"] + 1 and child["position"] in range(*parent["span"])
        for point in (
            (parent["position"], parent["level"]),
            (child["position"], child["level"]),
            (None, None),
        )
    ]
    lines = go.Scatter(
        x=[x for x, _ in branches],
        y=[y for _, y in branches],
        mode="lines",
        line={"color": GREY, "width": 1},
        hoverinfo="skip",
    )
    centres = go.Scatter(
        x=[node["position"] for node in nodes],
        y=[node["level"] for node in nodes],
        text=[plain(node["centre"]) for node in nodes],
        mode="markers+text",
        textposition="top center",
        marker={"size": 9, "color": BLUE},
        cliponaxis=False,
    )
    level = {"autorange": "reversed", "dtick": 1, "zeroline": False}
    return chart([lines, centres], y="level", showlegend=False, xaxis_visible=False, yaxis=level)


def _norms(model: Model, sample: list[list[str]]) -> dict[str, object]:
    norms = {
        pooling: np.linalg.norm(
            model.internal.pooler.embed_items(
                sample, model.internal.pooling_options({"pooling": pooling}), False
            ),
            axis=1,
        )
        for pooling in ("mean", "rce")
    }
    edges = np.histogram_bin_edges([*norms.values()], _BINS)
    bars = [
        go.Bar(
            x=rounded((edges[1:] + edges[:-1]) / 2),
            y=np.histogram(values, edges)[0],
            name=f"{pooling} pooling",
            marker_color=colour,
            opacity=0.7,
        )
        for (pooling, values), colour in zip(norms.items(), (ORANGE, BLUE), strict=True)
    ]
    return chart(bars, "norm", "sentences", barmode="overlay", bargap=0)
