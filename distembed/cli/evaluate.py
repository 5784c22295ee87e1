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
        list[str],
        typer.Argument(metavar="FILE...", help="Scored word or sentence pairs, or analogies."),
    ],
    matrix: Annotated[bool, typer.Option(help="Score the matrix before reduction too.")] = True,
    candidates: Annotated[
        int, typer.Option(help="Answer analogies among this many frequent words; 0 for all.")
    ] = 30_000,
    encoding: Encoding = None,
    json: Json = False,
    *,
    options: dict[str, Any],
) -> None:
    """Score a model on benchmark files."""
    opened = distembed.load(model)
    results = [
        distembed.evaluate(
            opened, file, matrix=matrix, candidates=candidates, encoding=encoding, **options
        )
        for file in files
    ]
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
    return os.path.basename(result["file"]), f"{result['covered']:,} of {result['items']:,}"


def _word_rows(result: Result) -> Rows:
    for by in ("cosine", "dot", "matrix"):
        if result[by]:
            yield *_title(result), by, *result[by].values()


def _analogy_rows(result: Result) -> Rows:
    yield *_title(result), result["score"]
    for name, section in result["sections"].items():
        yield f"  {name}", f"{section['covered']:,}", section["score"]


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
    for name, norms in result["norms"].items():
        yield "", "", f"mean norm, {name}", norms["mean"], f"deviation {norms['std']:.3f}"


_TABLES = {
    "word pairs": (["by", "Spearman", "Pearson"], _word_rows),
    "analogies": (["accuracy"], _analogy_rows),
    "sentence pairs": (["figure", "value", "spread"], _sentence_rows),
}
