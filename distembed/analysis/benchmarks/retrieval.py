"""Search, scored against people's judgements of relevance."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from distembed.analysis.benchmarks.baselines import bm25
from distembed.analysis.benchmarks.measures import MEASURES
from distembed.analysis.benchmarks.statistics import bootstrap
from distembed.config import PoolingOptions
from distembed.corpus.files.text_files import read_lines
from distembed.corpus.lists.named_texts import read_named_texts
from distembed.errors import InputError
from distembed.sentences.ranking import Hit, rank, without_query
from distembed.store.location import Location

if TYPE_CHECKING:
    from distembed.model.model import Model

_SMART_NAMES = (r"rel$", r"\.qry$", r"\.all\b")
_DEPTH, _DOCUMENTS_AT_ONCE = 100, 8192


@dataclass(frozen=True)
class Retrieval:
    """Queries, each with its id and the grades of some documents; and all documents by their ids.

    In BEIR's layout, which `is_beir` marks, a query may not find the document with its own id.
    """

    queries: list[str]
    query_ids: list[str]
    grades: list[dict[str, int]]
    documents: dict[str, str]
    is_beir: bool

    def among(self, chosen: np.ndarray) -> Retrieval:
        return replace(
            self,
            queries=list(compress(self.queries, chosen)),
            query_ids=list(compress(self.query_ids, chosen)),
            grades=list(compress(self.grades, chosen)),
        )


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
    """Keep the queries that are judged. As in trec_eval, that may be without a relevant one."""
    grades = _grades(judgements, encoding)
    asked = read_named_texts(queries, encoding, are_queries=True)
    texts: dict[str, str] = {}
    is_beir = asked.is_beir
    for file in documents:
        file_texts = read_named_texts(file, encoding)
        if texts.keys() & file_texts.keys():
            raise InputError(f"{file} repeats ids of another file. Make the ids unique.")
        texts |= file_texts
        is_beir = is_beir and file_texts.is_beir
    answerable = {query: judged for query, judged in grades.items() if max(judged.values()) > 0}
    unknown = answerable.keys() - asked.keys()
    if unknown:
        raise InputError(
            f"{judgements} judges {len(unknown):,} queries that {queries} lacks, such as "
            f"{min(unknown)!r}. Give both files the same ids."
        )
    if not any(name in texts for judged in answerable.values() for name in judged):
        raise InputError(f"{judgements} finds none of the documents relevant. Check their ids.")
    query_texts = [asked.get(name, "") for name in grades]
    return Retrieval(query_texts, list(grades), list(grades.values()), texts, is_beir)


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
    texts, embed = list(benchmark.documents.values()), model.internal.pooler.embed_items
    chunks = (
        embed(texts[start : start + _DOCUMENTS_AT_ONCE], pooling, True)
        for start in range(0, len(texts), _DOCUMENTS_AT_ONCE)
    )
    # One more is fetched, in case it is the query itself.
    hits = rank(embed(benchmark.queries, pooling, True), chunks, _DEPTH + 1, benchmark.documents)
    result = {"kind": "retrieval", "items": len(hits), "covered": sum(map(bool, hits))}
    result |= {"pooling": pooling.pooling} | _measured(benchmark, hits)
    if thorough:
        ids = list(benchmark.documents)
        all_scores = bm25(model.tokenise, texts, benchmark.queries)
        matches = [_best_matches(scores, ids, _DEPTH + 1) for scores in all_scores]
        result["baseline"] = {"name": "BM25"} | _measured(benchmark, matches)
    return result


def _best_matches(scores: np.ndarray, ids: Sequence[str], count: int) -> list[Hit]:
    """Return the best documents that share a word with the query. Of equals, the first wins."""
    least = np.partition(scores, -count)[-count] if len(scores) > count else 0
    rows = np.flatnonzero((scores > 0) & (scores >= least))
    rows = rows[np.argsort(-scores[rows], kind="stable")[:count]]
    return [Hit(ids[row], scores[row]) for row in rows.tolist()]


def _measured(benchmark: Retrieval, hits: Sequence[list[Hit]]) -> dict[str, Any]:
    if benchmark.is_beir:
        hits = list(map(without_query, hits, benchmark.query_ids))
    rankings = [[hit.name for hit in query_hits] for query_hits in hits]
    values = {
        name: np.array(list(map(measure, rankings, benchmark.grades)))
        for name, measure in MEASURES.items()
    }
    means = {name: float(by_query.mean()) for name, by_query in values.items()}
    interval = bootstrap(np.mean, values["nDCG@10"])
    return {"score": means["nDCG@10"], "interval": interval, "measures": means}
