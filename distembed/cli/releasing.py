"""Commands for scheduled rebuilds."""

from typing import Annotated, Any

import typer

import distembed
from distembed.cli.flags import Json, with_flags
from distembed.cli.output import log_as_json, print_json, print_table, printable
from distembed.cli.reading import Top
from distembed.options import Resources

Collection = Annotated[
    str, typer.Argument(metavar="COLLECTION", help="The folder or URL that `rebuild` writes.")
]
releases = typer.Typer(help="List, compare and roll back a collection's releases.")


@with_flags(Resources, table=None)
def rebuild(
    config: Annotated[str, typer.Argument(metavar="CONFIG.toml", help="What to build, and where.")],
    force: Annotated[
        bool, typer.Option("--force", help="Publish despite gates, a rollback or no change.")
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
    """Show new and lost words, and the words that moved most."""
    found = distembed.diff_releases(collection, old, new, top)
    if json:
        print_json(found)
        return
    likeness = "not aligned"
    if found["median_cosine"] is not None:
        likeness = f"median cosine {found['median_cosine']:.3f}"
    print(f"Release {found['old']} to {found['new']}: {likeness}")
    for kind in ("new", "lost"):
        words = found[f"{kind}_words"]
        shown = ", ".join(words[:top] + ["..."] * (len(words) > top)) or "none"
        print(printable(f"{kind.title()} words ({len(words):,}): {shown}"))
    rows = [
        (m["word"], m["cosine"], *map(", ".join, (m["before"], m["after"]))) for m in found["moved"]
    ]
    print()
    print_table(["moved most", "cosine", "neighbours before", "neighbours after"], rows)
