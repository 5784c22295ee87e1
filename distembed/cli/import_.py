"""The import command."""

from typing import Annotated, Any

import typer

import distembed
from distembed.cli.flags import Encoding, Json, Output, with_flags
from distembed.cli.summaries import show_model
from distembed.config import ImportOptions


@with_flags(ImportOptions, table=None)
def import_(
    file: Annotated[
        str, typer.Argument(help="A word2vec, fastText or GloVe file, a table, or an export.")
    ],
    output: Output,
    encoding: Encoding = None,
    json: Json = False,
    *,
    options: dict[str, Any],
) -> None:
    """Make a model of vectors from another tool."""
    show_model(distembed.import_vectors(file, output, encoding=encoding, **options), json)
