"""The diff command."""

from typing import Annotated

import typer

import distembed
from distembed.cli.flags import Json, Top
from distembed.cli.output import print_json
from distembed.cli.summaries import show_changes


def diff(
    old: Annotated[str, typer.Argument(help="A model's folder or URL.")],
    new: Annotated[str, typer.Argument(help="The model to compare with it.")],
    top: Top = 20,
    json: Json = False,
) -> None:
    """Show the words that came, went and changed their meaning."""
    found = distembed.diff(old, new, top)
    if json:
        print_json(found)
        return
    show_changes(found, top)
