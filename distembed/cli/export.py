"""The export command."""

from typing import Annotated

import typer

import distembed
from distembed.cli.flags import ModelPath
from distembed.cli.output import say
from distembed.config.extensions import EXPORTS


def export(
    model: ModelPath,
    out: Annotated[str, typer.Argument(help="The file to write; for projector, a folder.")],
    format: Annotated[str, typer.Option(help=f"One of {', '.join(EXPORTS)}.")] = "word2vec",
) -> None:
    """Write the vectors in another tool's format."""
    opened = distembed.load(model)
    opened.export(out, format)
    say(f"Wrote {len(opened):,} vectors.")
