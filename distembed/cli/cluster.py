"""The cluster command."""

from typing import Annotated, Any

import typer

import distembed
from distembed.cli.flags import Json, ModelPath, with_flags
from distembed.cli.output import print_json, print_table
from distembed.config import ClusterOptions, Workers


@with_flags(ClusterOptions, Workers, table="cluster")
def cluster(
    model: ModelPath,
    embedded: Annotated[
        str | None, typer.Argument(help="An output of `distembed embed`; by default, the words.")
    ] = None,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="OUT.parquet", help="Write each member's group."),
    ] = None,
    json: Json = False,
    *,
    options: dict[str, Any],
) -> None:
    """Group word or sentence vectors by k-means, and show each group's nearest words."""
    groups = distembed.cluster(model, embedded, output=output, **options)
    if json:
        print_json(groups)
        return
    rows = [[g["group"], g["size"], ", ".join(g["words"]), _member(g["member"])] for g in groups]
    print_table(["group", "size", "nearest words", "most central"], rows)


def _member(member: Any) -> str:
    if isinstance(member, str):
        return member
    return " ".join([f"row {member['row']}", *map(str, member["labels"].values())])[:100]
