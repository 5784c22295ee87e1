"""The tables in which `distembed evaluate` shows its results, one for each kind of benchmark.

Every row starts with two cells for the file and its coverage. The rest depends on the kind.
"""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from distembed.cli.output import print_table

Result = Mapping[str, Any]
Rows = Iterator[tuple[Any, ...]]

# The first two cells of a row that continues the one above.
_CONTINUED = ("", "")


def show_scores(results: Sequence[Result]) -> None:
    """Print the results of `evaluate`, with the files of one kind in one table."""
    rows_by_kind: dict[str, list[tuple[Any, ...]]] = {}
    for result in results:
        kind = result["kind"]
        rows_by_kind.setdefault(kind, []).extend(_TABLES[kind].rows_of(result))
    for position, (kind, rows) in enumerate(rows_by_kind.items()):
        if position > 0:
            print()
        print_table([kind, "covered", *_TABLES[kind].columns], rows)


def _file_cells(result: Result) -> tuple[str, str]:
    name = os.path.basename(result["file"]) if result["file"] else "frequent words"
    return name, f"{result['covered']:,} of {result['items']:,}"


def _interval(ends: Sequence[float] | None) -> str | None:
    if not ends:
        return None
    low, high = ends
    return f"{low:.3f} to {high:.3f}"


def _single_score_rows(result: Result) -> Rows:
    yield *_file_cells(result), result["score"], _interval(result["interval"])


def _word_pair_rows(result: Result) -> Rows:
    """Yield a row for each way of comparing two words. Only the cosine has an interval."""
    for measure in ("cosine", "dot", "matrix"):
        correlations = result[measure]
        if not correlations:
            continue
        interval = _interval(result["interval"]["spearman"]) if measure == "cosine" else None
        spearman = correlations["spearman"]
        pearson = correlations["pearson"]
        yield *_file_cells(result), measure, spearman, pearson, interval


def _analogy_rows(result: Result) -> Rows:
    """Yield the whole file, its semantic and grammatical halves, and then each section."""
    yield from _single_score_rows(result)
    sections = {f"all {half}": result[half] for half in ("semantic", "grammatical") if result[half]}
    sections.update(result["sections"])
    for name, section in sections.items():
        covered = f"{section['covered']:,}"
        yield f"  {name}", covered, section["score"], _interval(section["interval"])


def _sentence_pair_rows(result: Result) -> Rows:
    """Yield a row for each figure, of the model and of the TF-IDF baseline."""
    pooling = result["pooling"]
    baseline = result["baseline"]
    for name in ("pearson", "spearman"):
        interval = _interval(result["interval"][name])
        spread = f"95%: {interval}" if interval else None
        yield *_file_cells(result), f"{name.title()}, {pooling}", result["cosine"][name], spread
    for name in ("pearson", "spearman"):
        yield *_CONTINUED, f"{name.title()}, TF-IDF", baseline["cosine"][name], ""
    # Only pairs that are labelled yes or no have these two.
    for name, title in (("auc", "AUC"), ("average_precision", "average precision")):
        if name in result:
            yield *_CONTINUED, f"{title}, {pooling}", result[name], ""
            yield *_CONTINUED, f"{title}, TF-IDF", baseline[name], ""
    if pooling == "rce":  # Only RCE's paper compares the lengths of pooled vectors.
        for name, norms in result["norms"].items():
            deviation = f"deviation {norms['std']:.3f}"
            yield *_CONTINUED, f"mean norm, {name}", norms["mean"], deviation


def _model_and_baseline_rows(result: Result) -> Rows:
    baseline = result["baseline"]
    yield *_file_cells(result), result["pooling"], *_score_cells(result)
    yield *_CONTINUED, baseline["name"], *_score_cells(baseline)


def _score_cells(scores: Result) -> list[Any]:
    # Retrieval has several measures, of which the first is the score.
    further_measures = list(scores.get("measures", {}).values())[1:]
    return [scores["score"], _interval(scores["interval"]), *further_measures]


class _Table(NamedTuple):
    """The titles of the columns after the first two, and what makes a result's rows."""

    columns: list[str]
    rows_of: Callable[[Result], Rows]


_TABLES = {
    "word pairs": _Table(["by", "Spearman", "Pearson", "Spearman's 95%"], _word_pair_rows),
    "analogies": _Table(["accuracy", "95%"], _analogy_rows),
    "categories": _Table(["purity", "95%"], _single_score_rows),
    "outliers": _Table(["accuracy", "95%"], _single_score_rows),
    "lookalikes": _Table(["share of neighbours", "95%"], _single_score_rows),
    "sentence pairs": _Table(["figure", "value", "spread"], _sentence_pair_rows),
    "labelled texts": _Table(["by", "accuracy", "95%"], _model_and_baseline_rows),
    "retrieval": _Table(
        ["by", "nDCG@10", "95%", "MRR@10", "MAP@100", "recall@100"], _model_and_baseline_rows
    ),
}
