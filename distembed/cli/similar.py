"""The similar command."""

import distembed
from distembed.cli.flags import Json, ModelPath, Top
from distembed.cli.summaries import show_neighbours


def similar(model: ModelPath, word: str, top: Top = 10, json: Json = False) -> None:
    """Show the words nearest to WORD, by cosine."""
    show_neighbours(distembed.load(model), [word], [], top, json)
