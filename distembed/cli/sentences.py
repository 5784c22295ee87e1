"""Commands for sentences."""

from collections.abc import Iterator
from typing import Annotated, Any

import typer

import distembed
from distembed.cli.flags import CorpusPaths, Json, ModelPath, with_flags
from distembed.cli.output import print_json, print_table, printable, say
from distembed.cli.reading import Top
from distembed.options import EmbedOptions, FileOptions, PoolingOptions, Resources
from distembed.text.account import describe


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
    query: str,
    top: Top = 10,
    json: Json = False,
    *,
    options: dict[str, Any],
) -> None:
    """Show the embedded sentences nearest to QUERY."""
    found = distembed.search(model, embedded, query, top, **options)
    if json:
        print_json(found)
        return
    labels = list(found[0]["labels"]) if found else []
    rows = [(str(m["row"]), m["cosine"], *map(str, m["labels"].values())) for m in found]
    print_table(["row", "cosine", *labels], rows)
    if "text" not in labels:
        say("Rows count from 0. Embed with --keep-text to see the sentences here.")


@with_flags(FileOptions, Resources, table="embed")
def fit_sif(model: ModelPath, corpus: CorpusPaths, *, options: dict[str, Any]) -> None:
    """Refit MODEL's SIF component on your own sentences."""
    distembed.fit_sif(model, corpus, **options)
