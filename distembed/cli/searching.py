"""Commands for search: index and search."""

import shutil
import textwrap
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import typer

import distembed
from distembed.cli.flags import CorpusPaths, Encoding, Json, with_flags
from distembed.cli.output import print_json, print_line, print_table, say
from distembed.config import IndexOptions, PoolingOptions, Workers
from distembed.corpus.reading.statistics import counted, describe
from distembed.errors import InputError
from distembed.store.location import Location

# A hit shows this many words of its passage, in lines of at most this width.
_WORDS_SHOWN = 45
_WIDEST_LINE = 100
# An excerpt starts with its passage, or this many words before one of the query's terms.
_WORDS_BEFORE_TERM = 5


@with_flags(IndexOptions, Workers, table="index")
def index(
    corpus: CorpusPaths,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="INDEX", help="The index's folder or URL.")
    ],
    model: Annotated[
        str | None,
        typer.Option("--model", metavar="MODEL", help="A general model, for its word vectors."),
    ] = None,
    pairs: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Questions with their answers, or duplicates, to learn."),
    ] = None,
    json: Json = False,
    *,
    options: dict[str, Any],
) -> None:
    """Index documents for search.

    Run it again, and INDEX follows the files.

    Example: distembed index reviews.csv -o reviews.zarr
    """
    info = distembed.index(corpus, output, model=model, pairs=pairs, **options).info()
    say(describe(info["corpus"]))
    if json:
        print_json(info)
    else:
        print_line(f"{info['location']}: {counted(info['corpus']['documents'], 'document')}")


@with_flags(PoolingOptions, table="embed")
def search(
    index: Annotated[
        str,
        typer.Argument(
            metavar="INDEX", help="An index; or a model, followed by an output of `embed`."
        ),
    ],
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[QUERY]", help="What to look for, in quotes.")
    ] = None,
    queries: Annotated[
        str | None, typer.Option(metavar="FILE", help="Many queries, answered in one run.")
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
    """Show the documents that answer a query.

    Example: distembed search reviews.zarr "the battery died"
    """
    from distembed.sentences.run_files import RunRequest, run_lines, write_run
    from distembed.sentences.search import sorted_arguments

    if not queries and (output or format or encoding):
        raise InputError("--output, --format and --encoding go with --queries FILE. Add that.")
    model = distembed.load(index)
    arguments: list[str | None] = [*(words or []), None, None]
    first, second, *others = arguments
    is_unquoted = isinstance(model, distembed.Index) and second and not _is_embedded(first)
    if any(others) or is_unquoted:
        raise InputError("A query is one argument. Put it in quotes.")
    embedded, query = sorted_arguments(model, first, second, queries, options)

    if queries is not None:
        request = RunRequest(model, embedded, queries, top, encoding, options)
        if json and not format:
            format = "jsonl"
        if output:
            location = Location.of(output)
            query_count = write_run(request, location, format)
            say(f"Wrote the hits of {query_count:,} queries to {location}.")
        else:
            for line in run_lines(request, format):
                print_line(line)
        return

    assert query is not None
    hits: Sequence[Mapping[str, Any]]
    if embedded is None:
        assert isinstance(model, distembed.Index)
        hits = model.search(query, top)
    else:
        hits = distembed.search(model, embedded, query, top, **options)
    if json:
        print_json(hits)
    elif embedded is not None:
        _show_rows(hits)
    else:
        show_documents(model, query, hits)


def _is_embedded(name: str | None) -> bool:
    return str(name).lower().rstrip("/").endswith((".npy", ".zarr", ".parquet"))


def show_documents(index: "distembed.Model", query: str, hits: Sequence[Mapping[str, Any]]) -> None:
    """Show each hit's score and id, and the part of its passage that best fits the query."""
    if not hits:
        say("The index knows no word of the query. Try other words.")
    width = min(_WIDEST_LINE, shutil.get_terminal_size((_WIDEST_LINE, 0)).columns)
    for hit in hits:
        print_line(f"{hit['score']:.3f}  {hit['id']}")
        excerpt = _excerpt(index, query, hit["passage"])
        for line in textwrap.wrap(excerpt, max(20, width - 7), break_on_hyphens=False):
            print_line(f"       {line}")


def _excerpt(index: "distembed.Model", query: str, passage: str) -> str:
    """Return the stretch of a passage that has the most of the query's terms."""
    analyser = index.internal.analyser
    assert analyser is not None
    wanted = set(analyser.terms(analyser.words(query)).tolist()) - analyser.stop_terms
    runs = passage.split()
    found = [wanted.intersection(analyser.terms(analyser.words(run)).tolist()) for run in runs]

    def terms_from(start: int) -> int:
        return len(set().union(*found[start : start + _WORDS_SHOWN]))

    term_positions = [position for position, terms in enumerate(found) if terms]
    starts = [0, *(max(0, position - _WORDS_BEFORE_TERM) for position in term_positions)]
    best_start = max(starts, key=terms_from)
    latest_start = max(0, len(runs) - _WORDS_SHOWN)
    start = min(best_start, latest_start)
    before = ["..."] if start else []
    after = ["..."] if start + _WORDS_SHOWN < len(runs) else []
    return " ".join([*before, *runs[start : start + _WORDS_SHOWN], *after])


def _show_rows(hits: Sequence[Mapping[str, Any]]) -> None:
    label_names = list(hits[0]["labels"]) if hits else []
    rows = []
    for hit in hits:
        # Rows and ids are shown as text, since a number would get separators.
        labels = [str(label) for label in hit["labels"].values()]
        rows.append([str(hit["row"]), hit["cosine"], *labels])
    print_table(["row", "cosine", *label_names], rows)
    if "text" not in label_names:
        say("Rows count from 0. Embed with --keep-text to see the sentences here.")
