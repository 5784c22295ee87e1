"""Finding the embedded sentences that are nearest to a query."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from distembed.config import PoolingOptions, refuse_unknown
from distembed.errors import InputError
from distembed.model.model import Model, as_model
from distembed.model.neighbours import nearest
from distembed.sentences.embedded_files import chunk_readers, pooling_of, read_labels
from distembed.store.location import Location, PathLike


def search(
    model: Model | PathLike,
    embedded: PathLike,
    query: str,
    topn: int = 10,
    *,
    storage_options: Mapping[str, Any] | None = None,
    **options: Any,
) -> list[dict[str, Any]]:
    """Scan an output of `embed`, a chunk at a time, for the rows nearest to a sentence.

    Parameters
    ----------
    model
        The model that embedded them, or its path.
    embedded
        A .npy, .zarr or .parquet output.
    **options
        `pooling`, `depth` and `clause_words`. They are needed only for a .npy without ids or
        text, which cannot record them.

    Returns
    -------
    list of dict
        Best first: the `row`, its `cosine`, and in `labels` its id and text if they were kept.
    """
    refuse_unknown(options, PoolingOptions.names())
    if topn < 1:
        raise InputError("Ask for at least one sentence.")
    model, place = as_model(model, storage_options), Location.of(embedded, storage_options)
    facts = pooling_of(place, model._comparable())
    given = {name: value for name, value in options.items() if value is not None}
    [vector] = model._pooler.embed_items([query], model._pooling(facts | given), normalise=True)
    if not vector.any():
        raise InputError("The model knows no word of the query. Try other words.")
    best: list[tuple[int, float]] = []
    first = 0
    for chunk in (read() for read in chunk_readers(place)):
        lengths = np.sqrt(np.einsum("ij,ij->i", chunk, chunk))
        found = nearest(chunk, lengths, vector, topn, np.flatnonzero(lengths == 0).tolist())
        best += [(first + row, cosine) for row, cosine in found]
        best = sorted(best, key=lambda match: -match[1])[:topn]
        first += len(chunk)
    labels = read_labels(place, [row for row, _ in best])
    return [
        {"row": row, "cosine": cosine, "labels": label}
        for (row, cosine), label in zip(best, labels, strict=True)
    ]
