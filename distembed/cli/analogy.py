"""The analogy command."""

import distembed
from distembed.cli.flags import Json, ModelPath, Top
from distembed.cli.summaries import show_neighbours


def analogy(model: ModelPath, a: str, b: str, c: str, top: Top = 10, json: Json = False) -> None:
    """Complete "A is to B as C is to ?"."""
    show_neighbours(distembed.load(model), [b, c], [a], top, json)
