"""Search, scored against people's judgements of relevance."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from distembed.config import PoolingOptions
from distembed.errors import InputError
from distembed.evaluation.baselines import bm25
from distembed.evaluation.intervals import bootstrap
from distembed.model.best_rows import best_rows, top_columns
from distembed.readers.named_texts import read_named_texts
from distembed.readers.text_files import read_lines
from distembed.store.location import Location

if TYPE_CHECKING:
    from distembed.model.model import Model

MEASURES = ("nDCG@10", "RR@10", "AP@100", "R@100")
_SMART_NAMES = (r"rel$", r"\.qry$", r"\.all\b")
_DEPTH, _DOCUMENTS_AT_ONCE = 100, 8192


@dataclass(frozen=True)
class Retrieval:
    """Queries, each with the grades of some documents' ids, and all documents by their ids."""

    queries: list[str]
    grades: list[dict[str, int]]
    documents: dict[str, str]

    def among(self, chosen: np.ndarray) -> Retrieval:
        queries, grades = list(compress(self.queries, chosen)), list(compress(self.grades, chosen))
        return Retrieval(queries, grades, self.documents)


def read_collection(folder: Location, names: list[str], encoding: str | None) -> Retrieval:
    """Read a folder in BEIR's layout, or in SMART's, whose grades only say what is relevant."""
    splits = [folder / "qrels" / f"{split}.tsv" for split in ("test", "dev", "train")]
    if "queries.jsonl" in names:
        judgements = next(filter(Location.exists, splits), splits[0])
        return read_retrieval(
            judgements, folder / "queries.jsonl", [folder / "corpus.jsonl"], encoding
        )
    files = [[folder / n for n in names if re.search(own, n.lower())] for own in _SMART_NAMES]
    if [*map(len, files)] != [1, 1, 1]:
        raise InputError(
            f"{folder} is a folder in neither BEIR's layout nor SMART's. Name a file in it."
        )
    found = read_retrieval(files[0][0], files[1][0], files[2], encoding)
    return replace(
        found, grades=[{name: min(n, 1) for name, n in own.items()} for own in found.grades]
    )


def read_retrieval(
    judgements: Location, queries: Location, documents: Sequence[Location], encoding: str | None
) -> Retrieval:
    """Keep the queries that have a relevant document."""
    grades = {q: own for q, own in _grades(judgements, encoding).items() if max(own.values()) > 0}
    asked, texts = read_named_texts(queries, encoding), dict[str, str]()
    for file in documents:
        if texts.keys() & (own := read_named_texts(file, encoding)):
            raise InputError(f"{file} repeats ids of another file. Make the ids unique.")
        texts |= own
    if unknown := grades.keys() - asked.keys():
        raise InputError(
            f"{judgements} judges {len(unknown):,} queries that {queries} lacks, such as "
            f"{min(unknown)!r}. Give both files the same ids."
        )
    if not any(name in texts for own in grades.values() for name in own):
        raise InputError(f"{judgements} finds none of the documents relevant. Check their ids.")
    return Retrieval([asked[name] for name in grades], list(grades.values()), texts)


def _grades(location: Location, encoding: str | None) -> dict[str, dict[str, int]]:
    """Read TREC's "query 0 document grade", or BEIR's three columns below a header."""
    grades: dict[str, dict[str, int]] = {}
    for number, line in enumerate(read_lines(location, encoding), 1):
        fields = line.split()
        if line.strip().count("\t") >= 2 and fields[-1].isdecimal():  # Ids may hold spaces.
            fields = line.strip().split("\t")
        if len(fields) == 4 and fields[2:] == ["0", "0.000000"]:  # SMART lists what is relevant.
            fields[2:] = ["1"]
        if len(fields) in (3, 4) and fields[-1].removeprefix("-").isdecimal():
            grades.setdefault(fields[0], {})[fields[-2]] = min(max(int(fields[-1][:9]), 0), 1000)
        elif fields and (grades or len(fields) not in (3, 4)):
            raise InputError(
                f"Line {number} of {location} is no judgement. Write a query's id, a document's "
                "id and a whole number."
            )
    return grades


def score_retrieval(
    benchmark: Retrieval, model: Model, pooling: PoolingOptions, thorough: bool
) -> dict[str, Any]:
    texts, embed = list(benchmark.documents.values()), model._pooler.embed_items
    chunks = (
        embed(texts[start : start + _DOCUMENTS_AT_ONCE], pooling, True)
        for start in range(0, len(texts), _DOCUMENTS_AT_ONCE)
    )
    hits = best_rows(embed(benchmark.queries, pooling, True), chunks, _DEPTH)
    result = {"kind": "retrieval", "items": len(hits), "covered": sum(map(bool, hits))}
    result |= {"pooling": pooling.pooling} | _measured(benchmark, hits)
    if thorough:
        matches = (
            [(row, own[row]) for row in top_columns(own[None], _DEPTH)[0] if own[row] > 0]
            for own in bm25(model.tokenise, texts, benchmark.queries)
        )
        result["baseline"] = {"name": "BM25"} | _measured(benchmark, matches)
    return result


def _measured(benchmark: Retrieval, hits: Iterable[list[tuple[int, float]]]) -> dict[str, Any]:
    import ir_measures

    ids = list(benchmark.documents)
    run = {str(at): {ids[row]: float(value) for row, value in own} for at, own in enumerate(hits)}
    grades = {str(at): own for at, own in enumerate(benchmark.grades)}
    values = {name: np.zeros(len(grades)) for name in MEASURES}
    for found in ir_measures.iter_calc([*map(ir_measures.parse_measure, MEASURES)], grades, run):
        values[str(found.measure)][int(found.query_id)] = found.value
    means = {name: float(own.mean()) for name, own in values.items()}
    first = MEASURES[0]
    return {"score": means[first], "interval": bootstrap(np.mean, values[first]), "measures": means}
