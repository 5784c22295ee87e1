"""The panel "Sentences": embed, compare, search, fit-sif and hierarchy."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import typer

import distembed
from distembed.cli.flags import CorpusPaths, Encoding, Json, ModelPath, with_flags
from distembed.cli.output import print_json, print_line, print_table, say
from distembed.config import EmbedOptions, FileOptions, PoolingOptions, Resources
from distembed.corpus.reading.statistics import describe
from distembed.errors import InputError
from distembed.store.location import Location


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
        shape = f"{result['rows']:,} x {result['dim']}"
        print_line(f"{result['output']}: {shape}, {result['pooling']} pooling")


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
    # These load the compiler, which other commands should not have to wait for.
    from distembed.sentences.run_files import RunRequest, run_lines, write_run
    from distembed.sentences.search import require_one_kind_of_query

    if not queries and (output or format or encoding):
        raise InputError("--output, --format and --encoding go with --queries FILE. Add that.")
    require_one_kind_of_query(query, queries)

    if query is not None:
        hits = distembed.search(model, embedded, query, top, **options)
        if json:
            print_json(hits)
        else:
            _show_hits(hits)
    elif queries is not None:
        request = RunRequest(model, embedded, queries, top, encoding, options)
        if json and not format:
            format = "jsonl"
        if output:
            location = Location.of(output)
            query_count = write_run(request, location, format)
            say(f"Wrote the hits of {query_count:,} queries to {location}.")
        else:
            for line in run_lines(request, format):
                print_line(line)


def _show_hits(hits: Sequence[Mapping[str, Any]]) -> None:
    label_names = list(hits[0]["labels"]) if hits else []
    rows = []
    for hit in hits:
        # Rows and ids are shown as text, since a number would get separators.
        labels = [str(label) for label in hit["labels"].values()]
        rows.append([str(hit["row"]), hit["cosine"], *labels])
    print_table(["row", "cosine", *label_names], rows)
    if "text" not in label_names:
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
    else:
        _show_tree(nodes)


def _show_tree(nodes: Sequence[Mapping[str, Any]]) -> None:
    depth_first = sorted(nodes, key=lambda node: (node["span"][0], node["level"]))
    rows = []
    for node in depth_first:
        indent = "  " * node["level"]
        local = " ".join(node["local"])
        addon = " ".join(node["addon"]) if node["addon"] else None
        rows.append((indent + node["centre"], node["level"], local, addon))
    print_table(["centre", "level", "local contexts", "add-on contexts"], rows)
