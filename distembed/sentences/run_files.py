"""A run: the hits of a file of queries, in TREC's format or as JSON Lines."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from distembed.corpus.files.own_outputs import is_run
from distembed.errors import InputError
from distembed.model.model import Model
from distembed.sentences.ranking import Hit
from distembed.sentences.search import SearchHit, search, search_documents
from distembed.store.location import Location, PathLike
from distembed.store.outputs import require_safe_output

_FORMATS = ("trec", "jsonl")
# Scores are written in steps of 1e-7. trec_eval holds them in single precision, which keeps such
# steps apart up to 1.
_STEPS_PER_UNIT = 10**7


@dataclass(frozen=True)
class RunRequest:
    """What a run is made of: the arguments of `search`, with a file of queries."""

    model: Model
    embedded: PathLike | None
    queries: PathLike
    topn: int
    encoding: str | None
    pooling_options: Mapping[str, Any]


def write_run(request: RunRequest, output: Location, run_format: str | None = None) -> int:
    """Write a run, and return its number of queries.

    Unless a format is given, a name with ".json" in it gets JSON Lines, and any other TREC's.
    """
    inputs = [request.embedded or request.model.internal.root.url, request.queries]
    require_safe_output(output, "a file of hits", is_run, inputs)
    if not run_format:
        run_format = "jsonl" if ".json" in output.name.lower() else "trec"
    lines, query_count = _search(request, run_format)
    with output.writer() as file:
        file.writelines(f"{line}\n".encode(errors="replace") for line in lines)
    return query_count


def run_lines(request: RunRequest, run_format: str | None = None) -> list[str]:
    """Return all lines of a run, by default in TREC's format.

    They come as a list, so that a bad id is refused before any line is shown.
    """
    lines, _ = _search(request, run_format or "trec")
    return list(lines)


def _search(request: RunRequest, run_format: str) -> tuple[Iterator[str], int]:
    """Answer the queries. Return the run's lines, and the number of queries."""
    if run_format not in _FORMATS:
        raise InputError(f"--format cannot be {run_format!r}. Choose from {', '.join(_FORMATS)}.")
    if run_format == "trec":
        documents = search_documents(
            request.model,
            request.embedded,
            request.queries,
            request.topn,
            request.encoding,
            request.pooling_options,
        )
        return _trec_lines(documents), len(documents)
    rows = search(
        request.model,
        request.embedded,  # type: ignore[arg-type]
        topn=request.topn,
        queries=request.queries,
        encoding=request.encoding,
        **request.pooling_options,
    )
    return _json_lines(rows), len(rows)


def _json_lines(hits_by_query: Mapping[Any, list[SearchHit]]) -> Iterator[str]:
    for query, hits in hits_by_query.items():
        yield json.dumps({"query": query, "hits": hits})


def _trec_lines(hits_by_query: Mapping[Any, Sequence[Hit]]) -> Iterator[str]:
    """Yield a line for each query's documents, which come best first with scores of at most 1.

    Scorers ignore the rank and sort by score, and each breaks ties in its own way. So a score
    that ties with the one before is lowered in its last decimal.
    """
    for query, hits in hits_by_query.items():
        highest_allowed = _STEPS_PER_UNIT
        for rank, (document, cosine) in enumerate(hits, 1):
            steps = min(round(cosine * _STEPS_PER_UNIT), highest_allowed)
            highest_allowed = steps - 1
            score = steps / _STEPS_PER_UNIT
            yield f"{_trec_id(query)} Q0 {_trec_id(document)} {rank} {score:.7f} distembed"


def _trec_id(name: object) -> str:
    """Spaces separate a line's fields, so an id can have none, and cannot be empty."""
    text = str(name)
    if name is None or text.split() != [text]:
        raise InputError(f"A TREC run cannot hold the id {name!r}. Use --format jsonl.")
    return text
