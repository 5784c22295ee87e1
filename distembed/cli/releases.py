"""The releases command."""

from typing import Annotated

import typer

import distembed
from distembed.cli.flags import Json, Top
from distembed.cli.output import print_json, print_table, printable
from distembed.cli.summaries import show_changes

Collection = Annotated[
    str, typer.Argument(metavar="COLLECTION", help="The folder or URL that `rebuild` writes.")
]
releases = typer.Typer(help="List, compare and roll back a collection's releases.")


@releases.command("list")
def list_(collection: Collection, json: Json = False) -> None:
    """Show the releases that are kept."""
    found = distembed.list_releases(collection)
    if json:
        print_json(found)
        return
    keys = ["number", "status", "created", "tokens", "words", "line", "median_cosine"]
    files = list(dict.fromkeys(file for release in found for file in release["scores"]))
    rows = [[*map(release.get, keys), *map(release["scores"].get, files)] for release in found]
    print_table([key.replace("_", " ") for key in keys] + files, rows)
    for release in found:
        for reason in release["refusals"]:
            print(printable(f"Release {release['number']} was refused: {reason}."))


@releases.command()
def rollback(
    collection: Collection,
    to: Annotated[int | None, typer.Argument(help="By default, the release before.")] = None,
    json: Json = False,
) -> None:
    """Make another release the current one, until the corpus or the options change."""
    release = distembed.rollback(collection, to)
    if json:
        print_json(release)
    else:
        print(f"Release {release['number']} is current.")


@releases.command()
def diff(
    collection: Collection,
    old: Annotated[int | None, typer.Argument(help="By default, the one NEW follows.")] = None,
    new: Annotated[int | None, typer.Argument(help="By default, the latest.")] = None,
    top: Top = 10,
    json: Json = False,
) -> None:
    """Show new and lost words, and those that changed their meaning."""
    found = distembed.diff_releases(collection, old, new, top)
    if json:
        print_json(found)
        return
    alignment = "aligned" if found["aligned"] else "not aligned"
    print(f"Release {found['old']} to {found['new']}: {alignment}")
    show_changes(found, top)
