"""The hits of many queries, as a TREC run or as JSON Lines."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from distembed.errors import InputError

RUN_FORMATS = ("trec", "jsonl")
# trec_eval holds scores in single precision, which keeps seven decimals apart up to 1.
_SCORE_STEPS = 10**7


def trec_lines(found: Mapping[Any, Sequence[tuple[Any, float]]]) -> Iterator[str]:
    """Yield a line for each query's documents, which come best first with their cosines.

    Scorers ignore the rank and sort by score, and each breaks ties in its own way. So a score
    that ties with the one before is lowered in its last decimal.
    """
    for query, hits in found.items():
        steps = _SCORE_STEPS + 1
        for rank, (document, cosine) in enumerate(hits, 1):
            steps = min(round(cosine * _SCORE_STEPS), steps - 1)
            score = steps / _SCORE_STEPS
            yield f"{_field(query)} Q0 {_field(document)} {rank} {score:.7f} distembed"


def json_lines(found: Mapping[Any, list[dict[str, Any]]]) -> Iterator[str]:
    return (json.dumps({"query": query, "hits": hits}) for query, hits in found.items())


def _field(name: object) -> str:
    if name is None or str(name).split() != [str(name)]:
        raise InputError(f"A TREC run cannot hold the id {name!r}. Use --format jsonl.")
    return str(name)
