"""The import command."""

from typing import Annotated

import typer

import distembed
from distembed.cli.flags import Encoding, Json, Output
from distembed.cli.summaries import show_model


def import_(
    file: Annotated[str, typer.Argument(help="A word2vec text or binary file, or a GloVe file.")],
    output: Output,
    encoding: Encoding = None,
    json: Json = False,
) -> None:
    """Make a model of vectors from another tool."""
    show_model(distembed.import_vectors(file, output, encoding=encoding), json)
