"""Commands that use a model: similar, analogy, evaluate, report, cluster, export, info and others.

`score_tables` renders the results of evaluate.
"""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import typer

import distembed
from distembed.cli.flags import Encoding, Json, ModelPath, Top, with_flags
from distembed.cli.output import print_json, print_line, print_table, say, show_model, show_updates
from distembed.cli.score_tables import show_scores
from distembed.config import ClusterOptions, PoolingOptions, Workers
from distembed.config.extensions import EXPORTS, export_format
from distembed.corpus.reading.statistics import describe
from distembed.errors import DamagedModelError, UnknownWordWarning

_BYTES_PER_MB = 1_000_000
# The most characters that `cluster` shows of a group's most central sentence.
_MEMBER_CHARACTERS = 100


def similar(model: ModelPath, word: str, top: Top = 10, json: Json = False) -> None:
    """Show the words nearest to WORD, by cosine.

    Example: distembed similar mine.zarr lobster
    """
    _show_neighbours(distembed.load(model), positive=[word], negative=[], top=top, json=json)


def analogy(model: ModelPath, a: str, b: str, c: str, top: Top = 10, json: Json = False) -> None:
    """Complete "A is to B as C is to ?".

    Example: distembed analogy mine.zarr paris france rome
    """
    _show_neighbours(distembed.load(model), positive=[b, c], negative=[a], top=top, json=json)


def _show_neighbours(
    model: "distembed.Model", positive: list[str], negative: list[str], top: int, json: bool
) -> None:
    with warnings.catch_warnings(action="ignore", category=UnknownWordWarning):
        neighbours = model.most_similar(positive, negative, top)  # The lines below say more.

    query_words = negative + positive
    from_subwords = [word for word in query_words if word not in model]
    for word in from_subwords:
        say(f"{word!r} is not in the vocabulary; its vector comes from its subwords.")
        cause = model.internal.why_unknown(word)
        if cause:
            say(cause)
    for word in query_words:
        if word in model and not model[word].any():
            say(f"{word!r} never stands near a context word in the corpus, and has a zero vector.")

    if json:
        entries = [{"word": word, "cosine": cosine} for word, cosine in neighbours]
        print_json({"neighbours": entries, "from_subwords": from_subwords})
    else:
        print_table(["", ""], neighbours)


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
    """Score a model on benchmark files.

    Scores come with 95% intervals. Without a file, this shows the share of neighbours that only
    look alike.

    Example: distembed evaluate mine.zarr pairs.tsv
    """
    loaded = distembed.load(model)
    benchmarks: Sequence[str | None] = files or [None]
    results = [
        distembed.evaluate(
            loaded,
            benchmark,
            matrix=matrix,
            candidates=candidates,
            queries=queries,
            documents=documents,
            train=train,
            encoding=encoding,
            **options,
        )
        for benchmark in benchmarks
    ]
    if json:
        print_json(results)
    else:
        show_scores(results)


def report(
    model: ModelPath,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="OUT.html", help="The page to write.")
    ] = "report.html",
    benchmark: Annotated[
        list[str] | None,
        typer.Option("--benchmark", "-b", metavar="FILE", help="A file to score; repeatable."),
    ] = None,
    word: Annotated[
        list[str] | None,
        typer.Option("--word", "-w", help="A word to draw before and after centring; repeatable."),
    ] = None,
    sentence: Annotated[str | None, typer.Option(help="Draw this sentence's hierarchy.")] = None,
    encoding: Encoding = None,
) -> None:
    """Write an HTML page about a model, which works offline.

    Example: distembed report mine.zarr -o report.html
    """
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
        str | None,
        typer.Argument(help="An output of `embed`; by default, the words or documents."),
    ] = None,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="OUT.parquet", help="Write each member's group."),
    ] = None,
    json: Json = False,
    *,
    options: dict[str, Any],
) -> None:
    """Group words, sentences or an index's documents.

    Each group is shown with its typical words.

    Example: distembed cluster mine.zarr --groups 12 -o groups.parquet
    """
    groups = distembed.cluster(model, embedded, output=output, **options)
    if json:
        print_json(groups)
        return
    rows = [
        (group["group"], group["size"], ", ".join(group["words"]), _member_text(group["member"]))
        for group in groups
    ]
    print_table(["group", "size", "typical words", "most central"], rows)


def _member_text(member: Any) -> str:
    """A member is a word, or a sentence's row with its labels."""
    if isinstance(member, str):
        return member
    labels = member["labels"]
    name = f"id {labels['id']}" if "id" in labels else f"row {member['row']}"
    if not labels.get("text"):
        return name
    return f"{name}: {labels['text']}"[:_MEMBER_CHARACTERS]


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
    """Write the vectors in another tool's format.

    Example: distembed export mine.zarr mine.txt
    """
    loaded = distembed.load(model)
    loaded.export(out, format, language=language)
    written_format = export_format(os.path.basename(out.rstrip("/")), format)
    say(f"Wrote {len(loaded):,} vectors as {written_format}.")


def info(model: ModelPath, json: Json = False) -> None:
    """Describe a model: its size, corpus, options and stages.

    Example: distembed info mine.zarr
    """
    facts = distembed.load(model).info()
    if json:
        print_json(facts)
    else:
        _show_info(facts)


def _show_info(facts: Mapping[str, Any]) -> None:
    print_line(f"{facts['location']}: {facts['words']:,} words, {facts['dim']} dimensions")
    if facts["release"]:
        print(f"Release {facts['release']} of its collection.")
    if facts["corpus"]:
        print(describe(facts["corpus"]))
    show_updates(facts)
    if not facts["solver"].get("converged", True):
        print("The solver did not converge.")

    stages = []
    for name, stage in facts["stages"].items():
        peak_mb = stage["peak_memory"] // _BYTES_PER_MB
        disk_mb = stage["disk"] // _BYTES_PER_MB
        stages.append((name, stage["summary"], stage["tasks"], stage["seconds"], peak_mb, disk_mb))
    print()
    print_table(["stage", "result", "tasks", "seconds", "peak MB", "disk MB"], stages)

    options = [(name, str(value)) for name, value in facts["options"].items() if value is not None]
    print()
    print_table(["option", "value"], options)


@with_flags(Workers, table="build")
def verify(model: ModelPath, json: Json = False, *, options: dict[str, Any]) -> None:
    """Read the whole model, and list what is missing or damaged.

    The exit status is 1 if anything is.

    Example: distembed verify mine.zarr
    """
    damaged = distembed.verify(model, **options)
    if json:
        print_json({"damaged": damaged})
    elif damaged:
        for path in damaged:
            print_line(path)
    else:
        print("The model is whole.")
    if damaged:
        raise DamagedModelError(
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
    """Keep only what serving needs.

    A slim model has no tokens, counts or matrices.

    Example: distembed slim mine.zarr -o serving.zarr
    """
    slimmed = distembed.slim(model, output)
    show_model(slimmed, json, with_corpus=False)
