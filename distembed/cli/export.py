"""The export command."""

import os
from typing import Annotated

import typer

import distembed
from distembed.cli.flags import ModelPath
from distembed.cli.output import say
from distembed.config.extensions import EXPORTS, export_format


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
    """Write the vectors in another tool's format."""
    opened = distembed.load(model)
    opened.export(out, format, language=language)
    format = export_format(os.path.basename(out.rstrip("/")), format)
    say(f"Wrote {len(opened):,} vectors as {format}.")
