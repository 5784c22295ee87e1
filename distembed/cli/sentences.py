"""Commands for sentences: embed, compare, fit-sif and hierarchy."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import typer

import distembed
from distembed.cli.flags import CorpusPaths, Json, ModelPath, with_flags
from distembed.cli.output import print_json, print_line, print_table, say
from distembed.config import EmbedOptions, FileOptions, PoolingOptions, Resources
from distembed.corpus.reading.statistics import describe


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
    """Write a vector for each sentence or document.

    The output has a row for each line or record of CORPUS, in the same order.

    Example: distembed embed mine.zarr sentences.txt -o sentences.npy
    """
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
    """Show the cosine of two sentences.

    Example: distembed compare mine.zarr "A dog barks." "The battery died."
    """
    vectors = distembed.load(model).embed([first, second], **options)
    cosine = float(vectors[0] @ vectors[1])
    if json:
        print_json({"cosine": cosine})
    else:
        print(f"{cosine:.3f}")


@with_flags(FileOptions, Resources, table="embed")
def fit_sif(model: ModelPath, corpus: CorpusPaths, *, options: dict[str, Any]) -> None:
    """Adapt a model's pooling to your own sentences.

    This refits SIF's common component, and changes MODEL.

    Example: distembed fit-sif mine.zarr sentences.txt
    """
    distembed.fit_sif(model, corpus, **options)


def hierarchy(
    sentence: str,
    window: Annotated[int, typer.Option(help="Local contexts on each side.")] = 5,
    json: Json = False,
) -> None:
    """Show a sentence's tree of centre words.

    Each comes with its local and add-on contexts.

    Example: distembed hierarchy "the quick brown fox jumps over a lazy dog"
    """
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
