"""The embed command."""

from collections.abc import Iterator
from typing import Annotated, Any

import typer

import distembed
from distembed.cli.flags import CorpusPaths, Encoding, Json, ModelPath, with_flags
from distembed.cli.output import print_json, print_table, printable, say
from distembed.config import EmbedOptions, FileOptions, PoolingOptions, Resources
from distembed.corpus.reading.statistics import describe
from distembed.errors import InputError
from distembed.sentences.run_files import RUN_FORMATS, json_lines, trec_lines
from distembed.store.location import Location
from distembed.store.outputs import require_safe_output


@with_flags(PoolingOptions, EmbedOptions, Resources, table="embed")
def embed(
    model: ModelPath,
    corpus: CorpusPaths,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="OUT", help="A .npy, .zarr or .parquet.")
    ],
    json: Json = False,
    *,
    options: dict[str, Any],
) -> None:
    """Write a vector for each line or record of CORPUS. Row i is input i."""
    result = distembed.embed(model, corpus, output, **options)
    say(describe(result["corpus"]))
    if json:
        print_json(result)
    else:
        print(printable("{output}: {rows:,} x {dim}, {pooling} pooling".format(**result)))


@with_flags(PoolingOptions, table="embed")
def compare(
    model: ModelPath, first: str, second: str, json: Json = False, *, options: dict[str, Any]
) -> None:
    """Show the cosine of two sentences."""
    vectors = distembed.load(model).embed([first, second], **options)
    cosine = float(vectors[0] @ vectors[1])
    if json:
        print_json({"cosine": cosine})
    else:
        print(f"{cosine:.3f}")


@with_flags(PoolingOptions, table="embed")
def search(
    model: ModelPath,
    embedded: Annotated[str, typer.Argument(help="An output of `distembed embed`.")],
    query: Annotated[str | None, typer.Argument(help="A sentence.")] = None,
    queries: Annotated[
        str | None, typer.Option(metavar="FILE", help="Many queries, answered in one pass.")
    ] = None,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="OUT", help="A file for their hits.")
    ] = None,
    format: Annotated[
        str | None, typer.Option(help="trec, or jsonl as for --json or a name with .json in it.")
    ] = None,
    top: Annotated[int, typer.Option("--top", "-n", min=1, help="Hits for each query.")] = 10,
    encoding: Encoding = None,
    json: Json = False,
    *,
    options: dict[str, Any],
) -> None:
    """Show the embedded sentences nearest to QUERY, or to each of --queries."""
    if not queries and (output or format or encoding):
        raise InputError("--output, --format and --encoding go with --queries FILE. Add that.")
    place = Location.of(output) if output else None
    if place:
        from distembed.corpus.files.own_outputs import is_run

        require_safe_output(place, "a file of hits", is_run, [embedded, queries])
    format = format or ("jsonl" if json or (place and ".json" in place.name.lower()) else "trec")
    if format not in RUN_FORMATS:
        raise InputError(f"--format cannot be {format!r}. Choose from {', '.join(RUN_FORMATS)}.")
    if not queries or query is not None:
        found = distembed.search(model, embedded, query, top, queries=queries, **options)
        if json:
            print_json(found)
        else:
            _show(found)
        return
    if format == "trec":
        from distembed.sentences.search import search_documents

        found = search_documents(model, embedded, queries, top, encoding, options)
        lines = trec_lines(found)
    else:
        found = distembed.search(
            model, embedded, topn=top, queries=queries, encoding=encoding, **options
        )
        lines = json_lines(found)
    if place:
        with place.writer() as file:
            file.writelines(f"{line}\n".encode(errors="replace") for line in lines)
        say(f"Wrote the hits of {len(found):,} queries to {place}.")
    else:
        for line in list(lines):  # A bad id is refused before anything is printed.
            print(printable(line))


def _show(found: list[dict[str, Any]]) -> None:
    labels = list(found[0]["labels"]) if found else []
    rows = [(str(m["row"]), m["cosine"], *map(str, m["labels"].values())) for m in found]
    print_table(["row", "cosine", *labels], rows)
    if "text" not in labels:
        say("Rows count from 0. Embed with --keep-text to see the sentences here.")


@with_flags(FileOptions, Resources, table="embed")
def fit_sif(model: ModelPath, corpus: CorpusPaths, *, options: dict[str, Any]) -> None:
    """Refit MODEL's SIF component on your own sentences."""
    distembed.fit_sif(model, corpus, **options)


def hierarchy(
    sentence: str,
    window: Annotated[int, typer.Option(help="Local contexts on each side.")] = 5,
    json: Json = False,
) -> None:
    """Show a sentence's tree of centre words, with their local and add-on contexts."""
    nodes = distembed.hierarchy(sentence, window)
    if json:
        print_json(nodes)
        return
    rows = [
        (
            "  " * node["level"] + node["centre"],
            node["level"],
            " ".join(node["local"]),
            " ".join(node["addon"]) or None,
        )
        for node in _depth_first(nodes)
    ]
    print_table(["centre", "level", "local contexts", "add-on contexts"], rows)


def _depth_first(nodes: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    yield from sorted(nodes, key=lambda node: (node["span"][0], node["level"]))
