"""The embed command."""

from typing import Annotated, Any

import typer

import distembed
from distembed.cli.flags import CorpusPaths, Json, ModelPath, with_flags
from distembed.cli.output import print_json, printable, say
from distembed.config import EmbedOptions, PoolingOptions, Resources
from distembed.readers.account import describe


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
