"""The hits of many queries, as a TREC run or as JSON Lines."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from distembed.errors import InputError

Hits = Mapping[Any, list[dict[str, Any]]]


def trec_lines(found: Hits) -> Iterator[str]:
    """A record that was cut into several rows stands once, at its best."""
    for query, hits in found.items():
        best: dict[str, float] = {}
        for hit in hits:
            ids = [value for name, value in hit["labels"].items() if name != "text"]
            best.setdefault(_field(ids[0] if ids else hit["row"]), hit["cosine"])
        for rank, (document, cosine) in enumerate(best.items(), 1):
            yield f"{_field(query)} Q0 {document} {rank} {cosine:.7f} distembed"


def json_lines(found: Hits) -> Iterator[str]:
    return (json.dumps({"query": query, "hits": hits}) for query, hits in found.items())


def _field(name: object) -> str:
    if name is None or str(name).split() != [str(name)]:
        raise InputError(f"A TREC run cannot hold the id {name!r}. Use --format jsonl.")
    return str(name)


RUN_FORMATS = {"trec": trec_lines, "jsonl": json_lines}
