"""The similar command."""

import os
from collections.abc import Iterator
from typing import Annotated, Any

import typer

import distembed
from distembed.cli.flags import Benchmarks, Encoding, Json, ModelPath, Top, with_flags
from distembed.cli.output import (
    print_json,
    print_table,
    printable,
    say,
    show_model,
    show_neighbours,
)
from distembed.config import ClusterOptions, PoolingOptions, Workers
from distembed.config.extensions import EXPORTS, export_format
from distembed.corpus.reading.statistics import describe


def similar(model: ModelPath, word: str, top: Top = 10, json: Json = False) -> None:
    """Show the words nearest to WORD, by cosine."""
    show_neighbours(distembed.load(model), [word], [], top, json)


def analogy(model: ModelPath, a: str, b: str, c: str, top: Top = 10, json: Json = False) -> None:
    """Complete "A is to B as C is to ?"."""
    show_neighbours(distembed.load(model), [b, c], [a], top, json)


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


def report(
    model: ModelPath,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="OUT.html", help="The page to write.")
    ] = "report.html",
    benchmark: Benchmarks = None,
    word: Annotated[
        list[str] | None,
        typer.Option("--word", "-w", help="A word to draw before and after centring; repeatable."),
    ] = None,
    sentence: Annotated[str | None, typer.Option(help="Draw this sentence's hierarchy.")] = None,
    encoding: Encoding = None,
) -> None:
    """Write one HTML page about a model or a collection, which works offline."""
    distembed.write_report(
        model,
        output,
        benchmarks=benchmark or (),
        words=word or (),
        sentence=sentence,
        encoding=encoding,
    )
    say(f"Wrote {output}.")


@with_flags(ClusterOptions, Workers, table="cluster")
def cluster(
    model: ModelPath,
    embedded: Annotated[
        str | None, typer.Argument(help="An output of `distembed embed`; by default, the words.")
    ] = None,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="OUT.parquet", help="Write each member's group."),
    ] = None,
    json: Json = False,
    *,
    options: dict[str, Any],
) -> None:
    """Group word or sentence vectors by k-means, and show each group's nearest words."""
    groups = distembed.cluster(model, embedded, output=output, **options)
    if json:
        print_json(groups)
        return
    rows = [[g["group"], g["size"], ", ".join(g["words"]), _member(g["member"])] for g in groups]
    print_table(["group", "size", "nearest words", "most central"], rows)


def _member(member: Any) -> str:
    if isinstance(member, str):
        return member
    return " ".join([f"row {member['row']}", *map(str, member["labels"].values())])[:100]


def export(
    model: ModelPath,
    out: Annotated[str, typer.Argument(help="The file or folder to write.")],
    format: Annotated[
        str | None,
        typer.Option(help=f"One of {', '.join(EXPORTS)}; by default as OUT's name says."),
    ] = None,
    language: Annotated[
        str | None,
        typer.Option(help="For spaCy: the pipeline's language; by default that of the words."),
    ] = None,
) -> None:
    """Write the vectors in another tool's format."""
    opened = distembed.load(model)
    opened.export(out, format, language=language)
    format = export_format(os.path.basename(out.rstrip("/")), format)
    say(f"Wrote {len(opened):,} vectors as {format}.")


MB = 1_000_000


def info(model: ModelPath, json: Json = False) -> None:
    """Describe a model: its size, corpus, options and stages."""
    facts = distembed.load(model).info()
    if json:
        print_json(facts)
        return
    print(printable(f"{facts['location']}: {facts['words']:,} words, {facts['dim']} dimensions"))
    if facts["release"]:
        print(f"Release {facts['release']} of its collection.")
    if facts["corpus"]:
        print(describe(facts["corpus"]))
    if not facts["solver"].get("converged", True):
        print("The solver did not converge.")
    stages = [
        (name, s["summary"], s["tasks"], s["seconds"], s["peak_memory"] // MB, s["disk"] // MB)
        for name, s in facts["stages"].items()
    ]
    options = [(name, str(value)) for name, value in facts["options"].items() if value is not None]
    for header, rows in (
        (["stage", "result", "tasks", "seconds", "peak MB", "disk MB"], stages),
        (["option", "value"], options),
    ):
        print()
        print_table(header, rows)


@with_flags(Workers, table="build")
def verify(model: ModelPath, json: Json = False, *, options: dict[str, Any]) -> None:
    """Read the whole model, and list what is missing or damaged."""
    damaged = distembed.verify(model, **options)
    if json:
        print_json({"damaged": damaged})
    else:
        print("\n".join(map(printable, damaged)) or "The model is whole.")
    if damaged:
        raise distembed.DamagedModelError(
            f"Missing or damaged objects: {len(damaged):,}. To repair them, run the build or "
            "the rebuild again."
        )


def slim(
    model: ModelPath,
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="MODEL", help="Write a copy, and leave MODEL whole."
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Drop a model's tokens, counts and matrices, and keep what serving needs."""
    show_model(distembed.slim(model, output), json, read=False)
