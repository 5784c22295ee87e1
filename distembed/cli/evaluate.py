"""The evaluate command."""

import os
from collections.abc import Iterator
from typing import Annotated, Any

import typer

import distembed
from distembed.cli.flags import Encoding, Json, ModelPath, with_flags
from distembed.cli.output import print_json, print_table
from distembed.config import PoolingOptions

Result = dict[str, Any]
Rows = Iterator[tuple[Any, ...]]


@with_flags(PoolingOptions, table="embed")
def evaluate(
    model: ModelPath,
    files: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[FILE]...",
            help="Pairs, analogies, categories, outliers, labelled texts, or a BEIR folder.",
        ),
    ] = None,
    matrix: Annotated[bool, typer.Option(help="Score the matrix before reduction too.")] = True,
    candidates: Annotated[
        int, typer.Option(help="Answer analogies among this many frequent words; 0 for all.")
    ] = 30_000,
    queries: Annotated[
        str | None, typer.Option(metavar="FILE", help="Queries, where FILE judges relevance.")
    ] = None,
    documents: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Their documents; repeatable.")
    ] = None,
    train: Annotated[
        str | None, typer.Option(metavar="FILE", help="Labelled texts to learn from.")
    ] = None,
    encoding: Encoding = None,
    json: Json = False,
    *,
    options: dict[str, Any],
) -> None:
    """Score a model on benchmark files; with none, show how far its neighbours follow spelling."""
    opened = distembed.load(model)
    named: list[str | None] = [*files] if files else [None]
    options |= {"matrix": matrix, "candidates": candidates, "encoding": encoding}
    options |= {"queries": queries, "documents": documents, "train": train}
    results = [distembed.evaluate(opened, file, **options) for file in named]
    if json:
        print_json(results)
        return
    for number, kind in enumerate(dict.fromkeys(result["kind"] for result in results)):
        header, rows_of = _TABLES[kind]
        print(end="\n" if number else "")
        print_table(
            [kind, "covered", *header],
            [row for r in results if r["kind"] == kind for row in rows_of(r)],
        )


def _title(result: Result) -> tuple[str, str]:
    return os.path.basename(
        result["file"] or "frequent words"
    ), f"{result['covered']:,} of {result['items']:,}"


def _interval(ends: list[float] | None) -> str | None:
    return "{:.3f} to {:.3f}".format(*ends) if ends else None


def _word_rows(result: Result) -> Rows:
    for by in ("cosine", "dot", "matrix"):
        if result[by]:
            ends = result["interval"]["spearman"] if by == "cosine" else None
            yield *_title(result), by, *result[by].values(), _interval(ends)


def _share_rows(result: Result) -> Rows:
    yield *_title(result), result["score"], _interval(result["interval"])


def _analogy_rows(result: Result) -> Rows:
    yield from _share_rows(result)
    halves = {f"all {name}": result[name] for name in ("semantic", "grammatical") if result[name]}
    for name, part in (halves | result["sections"]).items():
        yield f"  {name}", f"{part['covered']:,}", part["score"], _interval(part["interval"])


def _sentence_rows(result: Result) -> Rows:
    for name in ("pearson", "spearman"):
        interval = result["interval"][name]
        spread = interval and "95%: {:.3f} to {:.3f}".format(*interval)
        yield (
            *_title(result),
            f"{name.title()}, {result['pooling']}",
            result["cosine"][name],
            spread,
        )
    baseline = result["baseline"]
    yield from (
        ("", "", f"{n.title()}, TF-IDF", baseline["cosine"][n], "") for n in ("pearson", "spearman")
    )
    for name, title in (("auc", "AUC"), ("average_precision", "average precision")):
        if name in result:
            yield "", "", f"{title}, {result['pooling']}", result[name], ""
            yield "", "", f"{title}, TF-IDF", baseline[name], ""
    for name, norms in result["norms"].items():
        yield "", "", f"mean norm, {name}", norms["mean"], f"deviation {norms['std']:.3f}"


def _compared_rows(result: Result) -> Rows:
    baseline = result["baseline"]
    for title, name, own in (
        (_title(result), result["pooling"], result),
        (("", ""), baseline["name"], baseline),
    ):
        others = list(own.get("measures", {}).values())[1:]
        yield *title, name, own["score"], _interval(own["interval"]), *others


_TABLES = {
    "retrieval": (["by", "nDCG@10", "95%", "MRR@10", "MAP@100", "recall@100"], _compared_rows),
    "labelled texts": (["by", "accuracy", "95%"], _compared_rows),
    "word pairs": (["by", "Spearman", "Pearson", "Spearman's 95%"], _word_rows),
    "analogies": (["accuracy", "95%"], _analogy_rows),
    "categories": (["purity", "95%"], _share_rows),
    "outliers": (["accuracy", "95%"], _share_rows),
    "lookalikes": (["share of neighbours", "95%"], _share_rows),
    "sentence pairs": (["figure", "value", "spread"], _sentence_rows),
}
