"""Finding the embedded sentences that are nearest to queries."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from distembed.config import FileOptions, PoolingOptions, refuse_unknown
from distembed.corpus.formats.fields import BEIR_ID
from distembed.corpus.lists.named_texts import NamedTexts, read_named_texts
from distembed.corpus.tokens.items import texts_in
from distembed.errors import InputError
from distembed.model.load import as_model
from distembed.model.model import Model
from distembed.model.pooling.pooler import warn_of_empty, zero_rows
from distembed.sentences.embedded_files import EmbeddedFile
from distembed.sentences.provenance import checked_pooling
from distembed.sentences.ranking import Hit, rank, without_query
from distembed.store.location import Location, PathLike


def search(
    model: Model | PathLike,
    embedded: PathLike,
    query: str | None = None,
    topn: int = 10,
    *,
    queries: PathLike | Mapping[Any, str] | Iterable[str] | None = None,
    encoding: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
    **options: Any,
) -> Any:
    """Scan an output of `embed` once, a chunk at a time, for the rows nearest to sentences.

    Parameters
    ----------
    model
        The model that embedded them, or its path.
    embedded
        A .npy, .zarr or .parquet output.
    query
        One sentence.
    queries
        Many instead: a file in `encoding`, texts by their ids, or texts whose ids count from 0.
    **options
        Pooling's options, as in `Model.embed`. The output records them, and others are
        refused. They are needed only for a .npy without a record.

    Returns
    -------
    list of dict
        Best first: the `row`, its `cosine`, and in `labels` its id and text if they were kept.
        For `queries`, a dict with such a list for each id.
    """
    refuse_unknown(options, PoolingOptions.names())
    if topn < 1:
        raise InputError("Ask for at least one sentence.")
    if (query is None) == (queries is None):
        raise InputError("Give either a query or --queries FILE.")
    named: Mapping[Any, Any]
    if queries is None:
        named = {0: query}
    elif isinstance(queries, str | os.PathLike):
        named = _read_queries(Location.of(queries, storage_options), encoding)
    elif isinstance(queries, Mapping):
        named = queries
    else:
        named = dict(enumerate(texts_in(queries)))
    model = as_model(model, storage_options)
    rows = EmbeddedFile.open(Location.of(embedded, storage_options))
    vectors = _pool_like(rows, model, list(named.values()), options)
    if queries is None and not vectors.any():
        raise InputError("The model knows no word of the query. Try other words.")
    warn_of_empty(zero_rows(vectors), len(vectors))
    best = rank(vectors, (read() for read in rows.readers), topn)
    labels = rows.read_labels({row for hits in best for row, _ in hits})
    found = {
        name: [{"row": row, "cosine": cosine, "labels": labels[row]} for row, cosine in hits]
        for name, hits in zip(named, best, strict=True)
    }
    return found[0] if queries is None else found


def search_documents(
    model: PathLike,
    embedded: PathLike,
    queries: PathLike,
    topn: int,
    encoding: str | None,
    options: Mapping[str, Any],
) -> dict[str, list[Hit]]:
    """Return each query's best documents for a TREC run, ranked as `evaluate` ranks them.

    A record that was cut into several rows stands once, at its best.
    """
    named = _read_queries(Location.of(queries), encoding)
    rows = EmbeddedFile.open(Location.of(embedded))
    vectors = _pool_like(rows, as_model(model), list(named.values()), options)
    warn_of_empty(zero_rows(vectors), len(vectors))
    # One more is fetched, in case it is the query itself.
    best = rank(vectors, (read() for read in rows.readers), topn + 1, rows.ids())
    if named.is_beir and rows.id_field == BEIR_ID:
        best = list(map(without_query, best, named))
    return {name: hits[:topn] for name, hits in zip(named, best, strict=True)}


def _read_queries(place: Location, encoding: str | None) -> NamedTexts:
    return read_named_texts(place, FileOptions(encoding=encoding).encoding, are_queries=True)


def _pool_like(
    rows: EmbeddedFile, model: Model, queries: list[Any], options: Mapping[str, Any]
) -> np.ndarray:
    """Return the queries' vectors, made as the rows were."""
    vectors = model.internal.pooler.embed_items(
        queries, checked_pooling(rows, model, options), True
    )
    if vectors.shape[1] != rows.width:
        raise InputError(
            f"The rows have {rows.width} numbers, and a query {vectors.shape[1]}. Name the model, "
            "and repeat the --pooling and --width, that made them."
        )
    return vectors
