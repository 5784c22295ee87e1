"""The sections on benchmark scores, for one model and across a collection's releases."""

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from distembed.analysis.benchmarks.analogies import Analogies
from distembed.analysis.benchmarks.files import Benchmark
from distembed.analysis.benchmarks.pairs import Pairs
from distembed.analysis.evaluate import score
from distembed.analysis.report.cards import (
    BLUE,
    GREY,
    Card,
    Figure,
    Section,
    chart,
    escaped,
    rounded,
)
from distembed.model.catalogue import Catalogue, open_release
from distembed.model.model import Model
from distembed.model.neighbours import unit

Release = Mapping[str, Any]

# A scatter plot is thinned to this many points, and each text in it cut to this many characters.
_MOST_POINTS = 3000
_LONGEST_LABEL = 50
# What the score measures, for each kind of benchmark.
_MEASURE_NAMES = {
    "word pairs": "Spearman",
    "sentence pairs": "Pearson",
    "analogies": "accuracy",
    "categories": "purity",
    "outliers": "accuracy",
    "retrieval": "nDCG@10",
    "labelled texts": "accuracy",
}
# The facts of a release that the table of the history shows.
_HISTORY_KEYS = ("number", "status", "kind", "created", "tokens", "words", "line", "median_cosine")


def benchmarks_section(model: Model, benchmarks: Mapping[str, Benchmark]) -> Section:
    """Show a table of the model's scores, and a chart for each file of pairs or analogies."""
    if not benchmarks:
        return Section("Benchmarks")
    rows = []
    charts = []
    for path, benchmark in benchmarks.items():
        name = os.path.basename(path)
        result = score(model, benchmark, {})
        measure = _MEASURE_NAMES[result["kind"]]
        coverage = f"{result['covered']:,} of {result['items']:,} ({result['coverage']:.0%})"
        rows.append((name, result["kind"], measure, result["score"], coverage))
        if result["score"] is None:
            continue
        note = f"{measure} {result['score']:.3f}, covering {coverage}"
        if isinstance(benchmark, Pairs):
            charts.append(Card(name, note, _pairs_chart(model, benchmark.spelled_for(model))))
        elif isinstance(benchmark, Analogies):
            charts.append(Card(name, note, _analogies_chart(result)))
    header = ["File", "Kind", "Measure", "Score", "Coverage"]
    table = Card("Scores", header=header, rows=rows, wide=True)
    return Section("Benchmarks", [table, *charts])


def _pairs_chart(model: Model, benchmark: Pairs) -> Figure:
    """Plot each pair's cosine against people's score."""
    are_sentences = benchmark.are_sentences
    covered = []
    for index, (first, second) in enumerate(benchmark.items):
        if are_sentences or (first in model and second in model):
            covered.append(index)
    shown = covered[:: math.ceil(len(covered) / _MOST_POINTS)]

    texts: list[str] = []
    labels = []
    for index in shown:
        pair = benchmark.items[index]
        texts.extend(pair)
        labels.append("<br>".join(escaped(text[:_LONGEST_LABEL]) for text in pair))
    if are_sentences:
        pooling = model.internal.pooling_options({})
        vectors = model.internal.pooler.embed_items(texts, pooling, normalise=True)
    else:
        vectors = unit(np.array([model[word] for word in texts]))
    cosines = np.sum(vectors[::2] * vectors[1::2], axis=1)
    points = go.Scatter(
        x=rounded(benchmark.scores[shown]),
        y=rounded(cosines, 3),
        text=labels,
        mode="markers",
        marker={"size": 4, "opacity": 0.45, "color": BLUE},
    )
    return chart([points], "people's score", "cosine")


def _analogies_chart(result: Mapping[str, Any]) -> Figure:
    """Draw a bar for each section's accuracy."""
    sections = result["sections"] or {"all": result}
    bars = go.Bar(
        x=rounded([section["score"] for section in sections.values()]),
        y=[escaped(name) for name in sections],
        orientation="h",
    )
    names_axis = {"autorange": "reversed", "type": "category", "dtick": 1}
    return chart([bars], "accuracy", xaxis_range=[0, 1], yaxis=names_axis)


def releases_section(model: Model, benchmarks: Mapping[str, Benchmark]) -> Section:
    """Show how a collection changed over its releases, if the model is one of them."""
    if model.release is None:
        return Section("Releases")
    catalogue = Catalogue.read(model.internal.root)
    releases = [catalogue.release_info(release["number"]) for release in catalogue.releases]
    cards = [_history_table(releases)]

    scores = _scores_by_file(model, releases, benchmarks)
    if scores:
        figure = _release_chart(releases, scores, "score", legend=True)
        cards.append(Card("Scores", "A cross is a refused release.", figure))

    change = model.internal.manifest["release"].get("change")
    if change:
        cards.append(_changed_words_table(change))

    drift = {"drift": [release["median_cosine"] for release in releases]}
    note = "Frequent words against the release that each is aligned with."
    cards.append(Card("Drift", note, _release_chart(releases, drift, "median cosine")))
    sizes = {"words": [release["words"] for release in releases]}
    cards.append(Card("Vocabulary", figure=_release_chart(releases, sizes, "words")))
    return Section("Releases", cards)


def _scores_by_file(
    model: Model, releases: Sequence[Release], benchmarks: Mapping[str, Benchmark]
) -> dict[str, list[float | None]]:
    """Return each file's score in each release: those that its gates recorded, and new ones."""
    by_file: dict[str, list[float | None]] = {}
    for index, release in enumerate(releases):
        scores = dict(release["scores"])
        if benchmarks:
            released = open_release(model.internal.root, release["number"])
            for path, benchmark in benchmarks.items():
                scores[os.path.basename(path)] = score(released, benchmark, {})["score"]
        for file, value in scores.items():
            by_file.setdefault(file, [None] * len(releases))[index] = value
    return by_file


def _release_chart(
    releases: Sequence[Release], series: Mapping[str, list[Any]], y: str, legend: bool = False
) -> Figure:
    """Draw a line for each series, which has a value for each release."""
    numbers = [release["number"] for release in releases]
    symbols = ["x" if release["refusals"] else "circle" for release in releases]
    marker = {"size": 9, "symbol": symbols}
    lines = [
        go.Scatter(x=numbers, y=values, name=escaped(name), mode="lines+markers", marker=marker)
        for name, values in series.items()
    ]
    numbers_axis = {"tickvals": numbers, "linecolor": GREY}
    return chart(lines, "release", y, xaxis=numbers_axis, showlegend=legend)


def _history_table(releases: Sequence[Release]) -> Card:
    header = [key.replace("_", " ").capitalize() for key in _HISTORY_KEYS]
    header.append("Refused because")
    rows = []
    for release in releases:
        facts = [release.get(key) for key in _HISTORY_KEYS]
        rows.append([*facts, "; ".join(release["refusals"])])
    return Card("History", header=header, rows=rows, wide=True)


def _changed_words_table(change: Mapping[str, Any]) -> Card:
    rows = []
    for changed in change["words"]:
        before = ", ".join(changed["before"])
        after = ", ".join(changed["after"])
        rows.append((changed["word"], changed["cosine"], changed["usual"], before, after))
    note = f"{change['share']:.2%} of the frequent words changed beyond the noise in this release."
    if not change.get("conclusive", True):
        note = "The text is too little to tell for most words. Those listed changed all the same."
    header = ["Word", "Cosine", "Usual", "Neighbours before", "Neighbours after"]
    return Card("Changed meaning", note, header=header, rows=rows, wide=True)
