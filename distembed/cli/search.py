"""The search command."""

from typing import Annotated, Any

import typer

import distembed
from distembed.cli.flags import Encoding, Json, ModelPath, with_flags
from distembed.cli.output import print_json, print_table, printable, say
from distembed.config import PoolingOptions
from distembed.errors import InputError
from distembed.sentences.run_files import RUN_FORMATS, json_lines, trec_lines
from distembed.store.location import Location
from distembed.store.outputs import require_safe_output


@with_flags(PoolingOptions, table="embed")
def search(
    model: ModelPath,
    embedded: Annotated[str, typer.Argument(help="An output of `distembed embed`.")],
    query: Annotated[str | None, typer.Argument(help="A sentence.")] = None,
    queries: Annotated[
        str | None, typer.Option(metavar="FILE", help="Many queries, answered in one pass.")
    ] = None,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="OUT", help="A file for their hits.")
    ] = None,
    format: Annotated[
        str | None, typer.Option(help="trec, or jsonl as for --json or a name with .json in it.")
    ] = None,
    top: Annotated[int, typer.Option("--top", "-n", min=1, help="Hits for each query.")] = 10,
    encoding: Encoding = None,
    json: Json = False,
    *,
    options: dict[str, Any],
) -> None:
    """Show the embedded sentences nearest to QUERY, or to each of --queries."""
    if not queries and (output or format or encoding):
        raise InputError("--output, --format and --encoding go with --queries FILE. Add that.")
    place = Location.of(output) if output else None
    if place:
        from distembed.readers.own_outputs import is_run

        require_safe_output(place, "a file of hits", is_run, [embedded, queries])
    format = format or ("jsonl" if json or (place and ".json" in place.name.lower()) else "trec")
    if format not in RUN_FORMATS:
        raise InputError(f"--format cannot be {format!r}. Choose from {', '.join(RUN_FORMATS)}.")
    if not queries or query is not None:
        found = distembed.search(model, embedded, query, top, queries=queries, **options)
        if json:
            print_json(found)
        else:
            _show(found)
        return
    if format == "trec":
        from distembed.sentences.nearest_rows import search_documents

        found = search_documents(model, embedded, queries, top, encoding, options)
        lines = trec_lines(found)
    else:
        found = distembed.search(
            model, embedded, topn=top, queries=queries, encoding=encoding, **options
        )
        lines = json_lines(found)
    if place:
        with place.writer() as file:
            file.writelines(f"{line}\n".encode(errors="replace") for line in lines)
        say(f"Wrote the hits of {len(found):,} queries to {place}.")
    else:
        for line in list(lines):  # A bad id is refused before anything is printed.
            print(printable(line))


def _show(found: list[dict[str, Any]]) -> None:
    labels = list(found[0]["labels"]) if found else []
    rows = [(str(m["row"]), m["cosine"], *map(str, m["labels"].values())) for m in found]
    print_table(["row", "cosine", *labels], rows)
    if "text" not in labels:
        say("Rows count from 0. Embed with --keep-text to see the sentences here.")
