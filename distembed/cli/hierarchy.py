"""The hierarchy command."""

from collections.abc import Iterator
from typing import Annotated, Any

import typer

import distembed
from distembed.cli.flags import Json
from distembed.cli.output import print_json, print_table


def hierarchy(
    sentence: str,
    window: Annotated[int, typer.Option(help="Local contexts on each side.")] = 5,
    json: Json = False,
) -> None:
    """Show a sentence's tree of centre words, with their local and add-on contexts."""
    nodes = distembed.hierarchy(sentence, window)
    if json:
        print_json(nodes)
        return
    rows = [
        (
            "  " * node["level"] + node["centre"],
            node["level"],
            " ".join(node["local"]),
            " ".join(node["addon"]) or None,
        )
        for node in _depth_first(nodes)
    ]
    print_table(["centre", "level", "local contexts", "add-on contexts"], rows)


def _depth_first(nodes: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    yield from sorted(nodes, key=lambda node: (node["span"][0], node["level"]))
