"""The rebuild command."""

from typing import Annotated, Any

import typer

import distembed
from distembed.cli.flags import Json, with_flags
from distembed.cli.output import log_as_json, print_json, printable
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
