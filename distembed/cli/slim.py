"""The slim command."""

from typing import Annotated

import typer

import distembed
from distembed.cli.flags import Json, ModelPath
from distembed.cli.summaries import show_model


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
