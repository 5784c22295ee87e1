"""Answering queries from an index, or from sentences that a model has embedded."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any, TypedDict, Unpack, overload

import numpy as np

from distembed.config import FileOptions, PoolingOptions, refuse_unknown
from distembed.config.keywords import PoolingKeywords
from distembed.corpus.formats.fields import BEIR_ID
from distembed.corpus.lists.named_texts import NamedTexts, read_named_texts
from distembed.corpus.tokens.items import texts_in
from distembed.errors import InputError
from distembed.model.load import as_model
from distembed.model.model import Model
from distembed.model.pooling.empty_rows import warn_of_empty, zero_rows
from distembed.model.retrieval.index import Index
from distembed.model.retrieval.searcher import DocumentHit
from distembed.sentences.embedded_files import EmbeddedFile
from distembed.sentences.provenance import checked_pooling
from distembed.sentences.ranking import Hit, rank, without_query
from distembed.store.location import Location, PathLike

# A file, texts by their ids, or texts whose ids count from 0.
Queries = PathLike | Mapping[Any, str] | Iterable[str]


class SearchHit(TypedDict):
    """A `row`, counted from 0; its `cosine` to the query; and its id and text, if they are kept."""

    row: int
    cosine: float
    labels: dict[str, Any]


@overload
def search(
    model: Index | PathLike,
    query: str,
    /,
    *,
    topn: int = ...,
    storage_options: Mapping[str, Any] | None = ...,
) -> list[DocumentHit]: ...


@overload
def search(
    model: Index | PathLike,
    *,
    queries: Queries,
    topn: int = ...,
    encoding: str | None = ...,
    storage_options: Mapping[str, Any] | None = ...,
) -> dict[Any, list[DocumentHit]]: ...


@overload
def search(
    model: Model | PathLike,
    embedded: PathLike,
    query: str,
    topn: int = ...,
    *,
    storage_options: Mapping[str, Any] | None = ...,
    **options: Unpack[PoolingKeywords],
) -> list[SearchHit]: ...


@overload
def search(
    model: Model | PathLike,
    embedded: PathLike,
    query: None = ...,
    topn: int = ...,
    *,
    queries: Queries,
    encoding: str | None = ...,
    storage_options: Mapping[str, Any] | None = ...,
    **options: Unpack[PoolingKeywords],
) -> dict[Any, list[SearchHit]]: ...


def search(
    model: Model | PathLike,
    embedded: PathLike | None = None,
    query: str | None = None,
    topn: int = 10,
    *,
    queries: Queries | None = None,
    encoding: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
    **options: Unpack[PoolingKeywords],
) -> Any:
    """Search an index, or scan an output of `embed` for the rows nearest to sentences.

    Parameters
    ----------
    model
        An index, or the model that embedded the sentences; or its path.
    embedded
        A .npy, .zarr or .parquet output. An index needs none, so its query may stand here.
    query
        One sentence.
    topn
        How many rows to return for each query.
    queries
        Many instead: a file in `encoding`, texts by their ids, or texts whose ids count from 0.
    **options
        Pooling's options, as in `Model.embed`. The output records them, and others are
        refused. They are needed only for a .npy without a record.

    Returns
    -------
    list of dict
        Best first: the `row`, its `cosine`, and in `labels` its id and text if they were kept.
        An index gives what `Index.search` does. For `queries`, a dict with such a list for each id.

    Examples
    --------
    >>> texts = ["The fire is near Sydney.", "The minister spoke today."]
    >>> _ = distembed.embed("mine.zarr", texts=texts, output="rows.parquet", keep_text=True)
    >>> [best] = distembed.search("mine.zarr", "rows.parquet", "the minister spoke today", topn=1)
    >>> best["row"], best["labels"]
    (1, {'text': 'The minister spoke today.'})
    >>> list(distembed.search("mine.zarr", "rows.parquet", queries={"a": "fire", "b": "minister"}))
    ['a', 'b']
    """
    refuse_unknown(options, PoolingOptions.names())
    if topn < 1:
        raise InputError("Ask for at least one sentence.")
    model = as_model(model, storage_options)
    embedded, query = sorted_arguments(model, embedded, query, queries, options)
    texts: Mapping[Any, Any] = {0: query}
    if queries is not None:
        texts = _texts_by_id(queries, encoding, storage_options)
    hits: Mapping[Any, list[Any]]
    if embedded is None:
        assert isinstance(model, Index)
        hits = {query_id: model.search(text, topn) for query_id, text in texts.items()}
    else:
        file = EmbeddedFile.open(Location.of(embedded, storage_options))
        hits = _search_rows(model, file, texts, topn, options, is_lone_query=queries is None)
    return hits[0] if queries is None else hits


def sorted_arguments(
    model: Model,
    embedded: PathLike | None,
    query: str | None,
    queries: Queries | None,
    options: Mapping[str, Any],
) -> tuple[PathLike | None, str | None]:
    """Return the embedded file and the query, of which an index takes only the second."""
    if isinstance(model, Index) and query is None and queries is None:
        query = None if embedded is None else os.fspath(embedded)
        embedded = None
    lacks_rows = embedded is None or (query is None and queries is None)
    if lacks_rows and not isinstance(model, Index):
        raise InputError(
            f"{model.internal.root} is no index. Make one with `distembed index`, or give an "
            "output of `embed` and either a query or --queries FILE."
        )
    if (query is None) == (queries is None):
        raise InputError("Give either a query or --queries FILE.")
    if embedded is None and any(value is not None for value in options.values()):
        raise InputError("An index has no choice of pooling. Drop those flags.")
    return embedded, query


def _search_rows(
    model: Model,
    file: EmbeddedFile,
    texts: Mapping[Any, Any],
    topn: int,
    options: Mapping[str, Any],
    is_lone_query: bool,
) -> dict[Any, list[SearchHit]]:
    vectors = _embed_queries(list(texts.values()), model, file, options)
    if is_lone_query and not vectors.any():
        raise InputError("The model knows no word of the query. Try other words.")
    warn_of_empty(zero_rows(vectors), len(vectors))

    rankings = rank(vectors, file.chunks(), topn)
    labels = file.read_labels({row for ranking in rankings for row, _ in ranking})
    hits = {}
    for query_id, ranking in zip(texts, rankings, strict=True):
        hits[query_id] = [
            SearchHit(row=row, cosine=cosine, labels=labels[row]) for row, cosine in ranking
        ]
    return hits


def search_documents(
    model: Model,
    embedded: PathLike | None,
    queries: PathLike,
    topn: int,
    encoding: str | None,
    options: Mapping[str, Any],
) -> dict[str, list[Hit]]:
    """Return each query's best documents for a TREC run, ranked as `evaluate` ranks them.

    A record that was cut into several rows stands once, at its best.
    """
    texts = _read_queries(Location.of(queries), encoding)
    # One more is fetched, in case it is the query itself.
    if embedded is None:
        assert isinstance(model, Index)
        rankings = [index_hits(model, text, topn + 1) for text in texts.values()]
        has_beir_ids = model.internal.stages["corpus"].record["is_beir"]
    else:
        file = EmbeddedFile.open(Location.of(embedded))
        vectors = _embed_queries(list(texts.values()), model, file, options)
        warn_of_empty(zero_rows(vectors), len(vectors))
        rankings = rank(vectors, file.chunks(), topn + 1, file.ids())
        has_beir_ids = file.id_field == BEIR_ID

    is_beir = texts.is_beir and has_beir_ids
    hits = {}
    for query_id, ranking in zip(texts, rankings, strict=True):
        documents = without_query(ranking, query_id) if is_beir else ranking
        hits[query_id] = documents[:topn]
    return hits


def index_hits(index: Index, query: str, topn: int) -> list[Hit]:
    """Return an index's hits as a run has them, with each id as a string."""
    return [Hit(str(hit["id"]), hit["score"]) for hit in index.search(query, topn)]


def _texts_by_id(
    queries: Queries, encoding: str | None, storage_options: Mapping[str, Any] | None
) -> Mapping[Any, Any]:
    if isinstance(queries, str | os.PathLike):
        return _read_queries(Location.of(queries, storage_options), encoding)
    if isinstance(queries, Mapping):
        return queries
    return dict(enumerate(texts_in(queries)))


def _read_queries(location: Location, encoding: str | None) -> NamedTexts:
    checked_encoding = FileOptions(encoding=encoding).encoding
    return read_named_texts(location, checked_encoding, are_queries=True)


def _embed_queries(
    texts: list[Any], model: Model, file: EmbeddedFile, options: Mapping[str, Any]
) -> np.ndarray:
    """Return the queries' unit vectors, made as the file's rows were; shape (queries, width)."""
    pooling = checked_pooling(file, model, options)
    vectors = model.internal.pooler.embed_items(texts, pooling, normalise=True)
    if vectors.shape[1] != file.width:
        raise InputError(
            f"The rows have {file.width} numbers, and a query {vectors.shape[1]}. Name the model, "
            "and repeat the --pooling and --width, that made them."
        )
    return vectors
