"""The sections on benchmark scores, for one model and across a collection's releases."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import plotly.graph_objects as go

from distembed.analysis.benchmarks.files import Benchmark, Pairs
from distembed.analysis.evaluate import score
from distembed.analysis.report.cards import BLUE, GREY, Card, Section, chart, plain, rounded
from distembed.model.catalogue import Catalogue, open_release
from distembed.model.model import Model
from distembed.model.neighbours import unit

Benchmarks = Mapping[str, Benchmark]
_MOST_POINTS, _LONGEST_LABEL = 3000, 50
_MEASURES = {"word pairs": "Spearman", "sentence pairs": "Pearson", "analogies": "accuracy"}
_MEASURES |= {"categories": "purity", "outliers": "accuracy"}
_MEASURES |= {"retrieval": "nDCG@10", "labelled texts": "accuracy"}


def benchmarks_section(model: Model, benchmarks: Benchmarks) -> Section:
    cards, rows = [], []
    for path, benchmark in benchmarks.items():
        name, result = os.path.basename(path), score(model, benchmark, {})
        coverage = f"{result['covered']:,} of {result['items']:,} ({result['coverage']:.0%})"
        rows.append((name, result["kind"], _MEASURES[result["kind"]], result["score"], coverage))
        if result["score"] is not None and (isinstance(benchmark, Pairs) or "sections" in result):
            note = f"{_MEASURES[result['kind']]} {result['score']:.3f}, covering {coverage}"
            figure = (
                _scatter(model, benchmark.spelled_for(model))
                if isinstance(benchmark, Pairs)
                else _sections(result)
            )
            cards.append(Card(name, note, figure))
    header = ["File", "Kind", "Measure", "Score", "Coverage"]
    return Section(
        "Benchmarks", [Card("Scores", header=header, rows=rows, wide=True), *cards] if rows else []
    )


def _scatter(model: Model, benchmark: Pairs) -> dict[str, Any]:
    sentences = benchmark.are_sentences
    known = [
        at for at, pair in enumerate(benchmark.items) if sentences or all(w in model for w in pair)
    ]
    known = known[:: -(-len(known) // _MOST_POINTS)]
    texts = [text for at in known for text in benchmark.items[at]]
    if sentences:
        vectors = model.internal.pooler.embed_items(
            texts, model.internal.pooling_options({}), normalise=True
        )
    else:
        vectors = unit(np.array([model[word] for word in texts]))
    points = go.Scatter(
        x=rounded(benchmark.scores[known]),
        y=rounded(np.sum(vectors[::2] * vectors[1::2], axis=1), 3),
        text=["<br>".join(plain(t[:_LONGEST_LABEL]) for t in benchmark.items[at]) for at in known],
        mode="markers",
        marker={"size": 4, "opacity": 0.45, "color": BLUE},
    )
    return chart([points], "people's score", "cosine")


def _sections(result: Mapping[str, Any]) -> dict[str, Any]:
    sections = result["sections"] or {"all": result}
    scores = rounded([section["score"] for section in sections.values()])
    bars = go.Bar(x=scores, y=[*map(plain, sections)], orientation="h")
    return chart(
        [bars],
        _MEASURES[result["kind"]],
        xaxis_range=[0, 1],
        yaxis={"autorange": "reversed", "type": "category", "dtick": 1},
    )


def releases_section(model: Model, benchmarks: Benchmarks) -> Section:
    if model.release is None:
        return Section("Releases")
    catalogue = Catalogue.read(model.internal.root)
    releases = [catalogue.described(release["number"]) for release in catalogue.releases]
    for release in releases if benchmarks else ():
        opened = open_release(model.internal.root, release["number"])
        scored = {os.path.basename(p): score(opened, b, {})["score"] for p, b in benchmarks.items()}
        release["scores"] = release["scores"] | scored
    numbers = [release["number"] for release in releases]
    marker = {"size": 9, "symbol": ["x" if each["refusals"] else "circle" for each in releases]}

    def lines(series: Mapping[str, list[Any]], y: str) -> dict[str, Any]:
        traces = [
            go.Scatter(x=numbers, y=values, name=plain(name), mode="lines+markers", marker=marker)
            for name, values in series.items()
        ]
        return chart(
            traces,
            "release",
            y,
            xaxis={"tickvals": numbers, "linecolor": GREY},
            showlegend=y == "score",
        )

    files = dict.fromkeys(file for release in releases for file in release["scores"])
    scores = {file: [release["scores"].get(file) for release in releases] for file in files}
    drift = {"drift": [release["median_cosine"] for release in releases]}
    keys = ["number", "status", "created", "tokens", "words", "line", "median_cosine"]
    rows = [[*map(release.get, keys), "; ".join(release["refusals"])] for release in releases]
    header = [key.replace("_", " ").capitalize() for key in keys] + ["Refused because"]
    note = "Frequent words against the release that each is aligned with."
    return Section(
        "Releases",
        [
            Card("History", header=header, rows=rows, wide=True),
            *(
                [Card("Scores", "A cross is a refused release.", lines(scores, "score"))]
                if files
                else []
            ),
            *_changed_words(model),
            Card("Drift", note, lines(drift, "median cosine")),
            Card("Vocabulary", figure=lines({"words": [r["words"] for r in releases]}, "words")),
        ],
    )


def _changed_words(model: Model) -> list[Card]:
    if not (change := model.internal.manifest["release"].get("change")):
        return []
    rows = [
        (own["word"], own["cosine"], own["usual"], *map(", ".join, (own["before"], own["after"])))
        for own in change["words"]
    ]
    note = f"{change['share']:.2%} of the frequent words changed beyond the noise in this release."
    header = ["Word", "Cosine", "Usual", "Neighbours before", "Neighbours after"]
    return [Card("Changed meaning", note, header=header, rows=rows, wide=True)]
