"""Search, scored against people's judgements of relevance."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from distembed.analysis.benchmarks.baselines import bm25, stemmed_bm25
from distembed.analysis.benchmarks.measures import MEASURES
from distembed.analysis.benchmarks.statistics import mean_interval
from distembed.config import PoolingOptions
from distembed.corpus.dialect_detection import find_dialect
from distembed.corpus.files.text_files import read_lines
from distembed.corpus.lists.named_texts import NamedTexts, read_named_texts
from distembed.corpus.tables import DELIMITERS, SPACE, Table, title_key
from distembed.errors import InputError
from distembed.model.model import Model
from distembed.model.retrieval.index import Index
from distembed.sentences.ranking import Hit, rank, without_query
from distembed.sentences.search import index_hits
from distembed.store.location import Location

# The measures look at 100 hits. One more is fetched, in case one is the query itself.
_HITS_PER_QUERY = 101
_DOCUMENTS_PER_BATCH = 8192
# A grade is cut to this, and no more of its digits are read than this.
_HIGHEST_GRADE = 1000
_MOST_GRADE_DIGITS = 9
_GRADE = re.compile(r"(-?\d+)([.,]0)?")
# What a header may call the columns of the query, the document and the grade.
_JUDGEMENT_TITLES = (
    ("query_id", "qid", "question_id", "topic", "query"),
    ("corpus_id", "doc_id", "document_id", "docno", "pid", "document", "doc"),
    ("score", "relevance", "rel", "grade", "label"),
)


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
        """Keep the queries for which `chosen` is true, and all documents."""
        return replace(
            self,
            queries=list(compress(self.queries, chosen)),
            query_ids=list(compress(self.query_ids, chosen)),
            grades=list(compress(self.grades, chosen)),
        )


def score_retrieval(
    benchmark: Retrieval, model: Model, pooling: PoolingOptions, thorough: bool
) -> dict[str, Any]:
    """Rank the documents, and score nDCG@10. If `thorough`, score BM25's ranking too."""
    if isinstance(model, Index):
        _require_same_documents(benchmark, model)
        hits = [index_hits(model, query, _HITS_PER_QUERY) for query in benchmark.queries]
    else:
        hits = _hits_by_cosine(benchmark, model, pooling)
    result = {
        "kind": "retrieval",
        "items": len(hits),
        "covered": sum(1 for query_hits in hits if query_hits),
        "pooling": "index" if isinstance(model, Index) else pooling.pooling,
        **_measure(benchmark, hits),
    }
    if thorough:
        result["baseline"] = _baseline(benchmark, model)
    return result


def _hits_by_cosine(benchmark: Retrieval, model: Model, pooling: PoolingOptions) -> list[list[Hit]]:
    embed = model.internal.pooler.embed_items
    texts = list(benchmark.documents.values())
    query_vectors = embed(benchmark.queries, pooling, True)
    document_batches = (
        embed(texts[start : start + _DOCUMENTS_PER_BATCH], pooling, True)
        for start in range(0, len(texts), _DOCUMENTS_PER_BATCH)
    )
    return rank(query_vectors, document_batches, _HITS_PER_QUERY, benchmark.documents)


def _require_same_documents(benchmark: Retrieval, index: Index) -> None:
    """An index answers from its own documents, so judgements of others would be scored wrongly."""
    catalogue = index.searcher.catalogue
    indexed = {str(catalogue.id_of(row)) for row in catalogue.first_rows().tolist()}
    differing = indexed ^ benchmark.documents.keys()
    if differing:
        raise InputError(
            f"{index.internal.root} and the benchmark differ in {len(differing):,} documents, such "
            f"as {min(differing)!r}. Index the benchmark's documents, with their --id-field."
        )


def _baseline(benchmark: Retrieval, model: Model) -> dict[str, Any]:
    """Score BM25 on a model's tokens. Beside an index it has stems and stop words too."""
    texts = list(benchmark.documents.values())
    analyser = model.internal.analyser
    if analyser:
        all_scores = stemmed_bm25(analyser, texts, benchmark.queries)
    else:
        all_scores = bm25(model.tokenise, texts, benchmark.queries)
    ids = list(benchmark.documents)
    matches = [_best_matches(scores, ids, _HITS_PER_QUERY) for scores in all_scores]
    return {"name": "stemmed BM25" if analyser else "BM25", **_measure(benchmark, matches)}


def _best_matches(scores: np.ndarray, ids: Sequence[str], count: int) -> list[Hit]:
    """Return the best documents that share a word with the query. Of equals, the first wins."""
    threshold = np.partition(scores, -count)[-count] if len(scores) > count else 0
    rows = np.flatnonzero((scores > 0) & (scores >= threshold))
    best_rows = rows[np.argsort(-scores[rows], kind="stable")[:count]]
    return [Hit(ids[row], scores[row]) for row in best_rows.tolist()]


def _measure(benchmark: Retrieval, hits: Sequence[list[Hit]]) -> dict[str, Any]:
    """Return the mean of each measure over the queries, and the interval of the main one."""
    rankings = []
    for query_id, query_hits in zip(benchmark.query_ids, hits, strict=True):
        if benchmark.is_beir:
            query_hits = without_query(query_hits, query_id)
        rankings.append([hit.name for hit in query_hits])

    by_query = {}
    for name, measure in MEASURES.items():
        judged = zip(rankings, benchmark.grades, strict=True)
        by_query[name] = np.array([measure(ranking, grades) for ranking, grades in judged])
    means = {name: float(values.mean()) for name, values in by_query.items()}
    return {
        "score": means["nDCG@10"],
        "interval": mean_interval(by_query["nDCG@10"]),
        "measures": means,
    }


def read_collection(folder: Location, names: list[str], encoding: str | None) -> Retrieval:
    """Read a folder in BEIR's layout or in SMART's, given the names of its files."""
    if "queries.jsonl" in names:
        return _read_beir(folder, encoding)
    return _read_smart(folder, names, encoding)


def _read_beir(folder: Location, encoding: str | None) -> Retrieval:
    splits = [folder / "qrels" / f"{split}.tsv" for split in ("test", "dev", "train")]
    judgements = next((split for split in splits if split.exists()), splits[0])
    return read_retrieval(judgements, folder / "queries.jsonl", [folder / "corpus.jsonl"], encoding)


def _read_smart(folder: Location, names: list[str], encoding: str | None) -> Retrieval:
    def only_file(pattern: str) -> Location:
        matches = [name for name in names if re.search(pattern, name.lower())]
        if len(matches) != 1:
            raise InputError(
                f"{folder} is a folder in neither BEIR's layout nor SMART's. Name a file in it."
            )
        return folder / matches[0]

    judgements = only_file(r"rel$")
    queries = only_file(r"\.qry$")
    documents = only_file(r"\.all\b")
    benchmark = read_retrieval(judgements, queries, [documents], encoding)
    # SMART's grades only say what is relevant, and not how much.
    binary_grades = []
    for grades in benchmark.grades:
        binary_grades.append({document: min(grade, 1) for document, grade in grades.items()})
    return replace(benchmark, grades=binary_grades)


def read_retrieval(
    judgements: Location,
    queries: Location,
    documents: Sequence[Location] | Index,
    encoding: str | None,
) -> Retrieval:
    """Read the queries that are judged. As in trec_eval, one may have no relevant document."""
    grades = _read_grades(judgements, encoding)
    query_texts = read_named_texts(queries, encoding, are_queries=True)
    document_texts = _read_documents(documents, encoding)
    is_beir = query_texts.is_beir and document_texts.is_beir

    answerable = {query: judged for query, judged in grades.items() if max(judged.values()) > 0}
    unknown = answerable.keys() - query_texts.keys()
    if unknown:
        raise InputError(
            f"{judgements} judges {len(unknown):,} queries that {queries} lacks, such as "
            f"{min(unknown)!r}. Give both files the same ids."
        )
    if not any(judged.keys() & document_texts.keys() for judged in answerable.values()):
        raise InputError(f"{judgements} finds none of the documents relevant. Check their ids.")
    return Retrieval(
        queries=[query_texts.get(query, "") for query in grades],
        query_ids=list(grades),
        grades=list(grades.values()),
        documents=document_texts,
        is_beir=is_beir,
    )


def _read_documents(source: Sequence[Location] | Index, encoding: str | None) -> NamedTexts:
    if isinstance(source, Index):
        texts = NamedTexts(source.searcher.documents())
        texts.is_beir = source.internal.stages["corpus"].record["is_beir"]
        return texts
    texts = NamedTexts()
    texts.is_beir = True
    for file in source:
        file_texts = read_named_texts(file, encoding)
        if texts.keys() & file_texts.keys():
            raise InputError(f"{file} repeats ids of another file. Make the ids unique.")
        texts.update(file_texts)
        texts.is_beir = texts.is_beir and file_texts.is_beir
    return texts


def _read_grades(location: Location, encoding: str | None) -> dict[str, dict[str, int]]:
    """Return the grades by query and document.

    A line is TREC's "query 0 document grade", or BEIR's three columns below a header.
    """
    lines = read_lines(location, encoding)
    dialect = find_dialect(
        location,
        lines,
        is_header=_names_judgements,
        fit=lambda fields: _judgement(fields) is not None,
        delimiters=DELIMITERS + SPACE,
        has_numbers=True,
    )
    table = Table.of(location, lines, dialect)
    rows: Iterable[tuple[int, list[str]]]
    if _names_judgements(dialect.keys):
        rows = table.titled_cells(*_JUDGEMENT_TITLES)
    else:
        first_column = 1 if dialect.titles and dialect.has_index else 0
        rows = [(row.number, row.fields[first_column:]) for row in table.rows]

    grades: dict[str, dict[str, int]] = {}
    for number, fields in rows:
        judgement = _judgement(fields)
        if judgement is None:
            raise InputError(
                f"Line {number} of {location} is no judgement. Write a query's id, a document's "
                "id and a whole number."
            )
        query, document, grade = judgement
        grades.setdefault(query, {})[document] = min(max(grade, 0), _HIGHEST_GRADE)
    return grades


def _names_judgements(keys: list[str]) -> bool:
    return all(any(title_key(title) in keys for title in titles) for titles in _JUDGEMENT_TITLES)


def _judgement(fields: list[str]) -> tuple[str, str, int] | None:
    """Return a row's query, document and grade, if it has them."""
    if fields[2:] == ["0", "0.000000"]:  # SMART lists only what is relevant, with these fillers.
        return fields[0], fields[1], 1
    grade = _GRADE.fullmatch(fields[-1])
    if len(fields) not in (3, 4) or grade is None:
        return None
    return fields[0], fields[-2], int(grade[1][:_MOST_GRADE_DIGITS])
