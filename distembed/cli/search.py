"""The search command."""

from typing import Annotated, Any

import typer

import distembed
from distembed.cli.flags import Json, ModelPath, Top, with_flags
from distembed.cli.output import print_json, print_table, say
from distembed.config import PoolingOptions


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
