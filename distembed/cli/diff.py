"""The diff command."""

from typing import Annotated

import typer

import distembed
from distembed.cli.flags import Json, Top
from distembed.cli.output import print_json, print_table
from distembed.cli.summaries import show_turnover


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
    flagged = f"{len(found['flagged']):,} of {found['shared']:,} shared words"
    print(f"Drift {found['drift']:.3f}. {flagged} changed beyond the noise.")
    show_turnover(found, top)
    rows = [
        (own["word"], own["cosine"], own["usual"], *map(", ".join, (own["before"], own["after"])))
        for own in found["changed"]
        if own["flagged"]
    ]
    if rows:
        print()
        print_table(["changed", "cosine", "usual", "neighbours before", "neighbours after"], rows)
