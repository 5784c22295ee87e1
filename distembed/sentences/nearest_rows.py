"""Finding the embedded sentences that are nearest to queries."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from distembed.config import FileOptions, PoolingOptions, refuse_unknown
from distembed.errors import InputError
from distembed.model.best_rows import best_rows
from distembed.model.model import Model, as_model
from distembed.model.pooler import warn_of_empty, zero_rows
from distembed.readers.named_texts import read_named_texts
from distembed.sentences.embedded_files import chunk_readers, pooling_of, read_labels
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
        Pooling's options, as in `Model.embed`. They are needed only for a .npy without ids or
        text, which cannot record them.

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
    if isinstance(queries, str | os.PathLike):
        encoding = FileOptions(encoding=encoding).encoding
        queries = read_named_texts(Location.of(queries, storage_options), encoding)
    named = (
        queries
        if isinstance(queries, Mapping)
        else dict(enumerate([query] if queries is None else queries))
    )
    model, place = as_model(model, storage_options), Location.of(embedded, storage_options)
    facts = pooling_of(place, model._comparable())
    given = {name: value for name, value in options.items() if value is not None}
    vectors = model._pooler.embed_items(named.values(), model._pooling(facts | given), True)
    if queries is None and not vectors.any():
        raise InputError("The model knows no word of the query. Try other words.")
    warn_of_empty(zero_rows(vectors), len(vectors))
    best = best_rows(vectors, (read() for read in chunk_readers(place)), topn) if named else []
    labels = read_labels(place, {row for own in best for row, _ in own})
    found = {
        name: [{"row": row, "cosine": cosine, "labels": labels[row]} for row, cosine in own]
        for name, own in zip(named, best, strict=True)
    }
    return found[0] if queries is None else found
