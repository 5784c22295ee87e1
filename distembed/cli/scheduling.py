"""The rebuild command."""

from typing import Annotated, Any

import typer

import distembed
from distembed.cli.flags import Json, Top, with_flags
from distembed.cli.output import log_as_json, print_json, print_table, printable, show_changes
from distembed.config import Resources


@with_flags(Resources, table=None)
def rebuild(
    config: Annotated[str, typer.Argument(metavar="CONFIG.toml", help="What to build, and where.")],
    force: Annotated[
        bool,
        typer.Option(
            "--force", help="Read all files again, and publish despite gates or a rollback."
        ),
    ] = False,
    json_logs: Annotated[
        bool, typer.Option("--json-logs", help="Log a JSON object on each line of stderr.")
    ] = False,
    json: Json = False,
    *,
    options: dict[str, Any],
) -> None:
    """Publish a new release if the corpus or the options have changed, and the gates pass."""
    if json_logs:
        log_as_json()
    try:
        summary = distembed.rebuild(config, force=force, progress=not json_logs, **options)
    except distembed.GateError as refusal:
        if json:
            print_json(refusal.summary)
        raise
    if json:
        print_json(summary)
    elif release := summary["release"]:
        size = "{words:,} words from {tokens:,} tokens".format(**release)
        print(printable(f"{summary['collection']}: published release {release['number']}, {size}"))
    else:
        number = summary["current"]["number"]
        print(printable(f"{summary['collection']}: nothing changed; release {number} stays"))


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
