"""Commands for scheduled runs: rebuild, and releases with its list, rollback and diff."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import typer

import distembed
from distembed.cli.flags import Json, Top, with_flags
from distembed.cli.output import log_as_json, print_json, print_line, print_table, show_differences
from distembed.config import Resources, Workers
from distembed.errors import GateError

Collection = Annotated[
    str, typer.Argument(metavar="COLLECTION", help="The folder or URL that `rebuild` writes.")
]
# The keys of a release that `releases list` shows, before its scores.
_LISTED_KEYS = ("number", "status", "kind", "created", "tokens", "words", "line", "median_cosine")

releases = typer.Typer(
    help="List, compare and roll back a collection's releases.\n\n"
    "Example: distembed releases list models/news"
)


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
    """Publish a new release of a changing corpus.

    Nothing is published unless the corpus or the options have changed, and the gates pass.

    Example: distembed rebuild nightly.toml
    """
    if json_logs:
        log_as_json()
    try:
        summary = distembed.rebuild(config, force=force, progress=not json_logs, **options)
    except GateError as refusal:
        if json:
            print_json(refusal.summary)
        raise
    if json:
        print_json(summary)
    else:
        _show_summary(summary)


def _show_summary(summary: Mapping[str, Any]) -> None:
    release = summary["release"]
    if release:
        size = f"{release['words']:,} words from {release['tokens']:,} tokens"
        kind = " as an update" if release["kind"] == "update" else ""
        outcome = f"published release {release['number']}{kind}, {size}"
    else:
        outcome = f"nothing changed; release {summary['current']['number']} stays"
    print_line(f"{summary['collection']}: {outcome}")


@releases.command("list")
def list_(collection: Collection, json: Json = False) -> None:
    """Show the releases that are kept.

    Example: distembed releases list models/news
    """
    kept = distembed.list_releases(collection)
    if json:
        print_json(kept)
    else:
        _show_releases(kept)


def _show_releases(kept: Sequence[Mapping[str, Any]]) -> None:
    # The gates may have changed, so a release need not have a score on every file.
    gate_files = list(dict.fromkeys(file for release in kept for file in release["scores"]))
    rows = []
    for release in kept:
        details = [release.get(key) for key in _LISTED_KEYS]
        scores = [release["scores"].get(file) for file in gate_files]
        rows.append(details + scores)
    print_table([key.replace("_", " ") for key in _LISTED_KEYS] + gate_files, rows)

    for release in kept:
        for reason in release["refusals"]:
            print_line(f"Release {release['number']} was refused: {reason}.")


@releases.command()
def rollback(
    collection: Collection,
    to: Annotated[int | None, typer.Argument(help="By default, the release before.")] = None,
    json: Json = False,
) -> None:
    """Make another release the current one.

    That holds until the corpus or the options change.

    Example: distembed releases rollback models/news 1
    """
    release = distembed.rollback(collection, to)
    if json:
        print_json(release)
    else:
        print(f"Release {release['number']} is current.")


@releases.command()
@with_flags(Workers, table=None)
def diff(
    collection: Collection,
    old: Annotated[int | None, typer.Argument(help="By default, the one NEW follows.")] = None,
    new: Annotated[int | None, typer.Argument(help="By default, the latest.")] = None,
    top: Top = 10,
    json: Json = False,
    *,
    options: dict[str, Any],
) -> None:
    """Show new and lost words, and those that changed their meaning.

    Example: distembed releases diff models/news 1 2
    """
    differences = distembed.diff_releases(collection, old, new, top, **options)
    if json:
        print_json(differences)
        return
    alignment = "aligned" if differences["aligned"] else "not aligned"
    print(f"Release {differences['old']} to {differences['new']}: {alignment}")
    show_differences(differences, top)
