"""A model's co-occurrence and similarity matrices as Dask arrays of ordinary NumPy chunks."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import dask.array
import numpy as np
from dask.base import tokenize

from distembed.model.similarity_blocks import BLOCK_WORDS, centre_block, similarity_block
from distembed.model.weighted_rows import WeightedRows, count_matrix
from distembed.runtime.dask_collections import stored_array
from distembed.runtime.graphs import Call
from distembed.store.manifest import AnyStage
from distembed.store.tiles import Strips, TiledMatrix


def cooccurrence_array(cooccurrence: AnyStage) -> dask.array.Array:
    counts = count_matrix(cooccurrence)
    rows, columns = counts.rows.refined(BLOCK_WORDS), counts.columns.refined(2 * BLOCK_WORDS)
    name = f"cooccurrence-{tokenize(cooccurrence.location.url)}"
    return _blocks(name, partial(_count_block, counts), rows, columns, np.int64)


def similarity_array(stages: Mapping[str, AnyStage], centred: bool) -> dask.array.Array:
    if "centring" in stages:
        matrix = stored_array("read-similarity", stages["similarity"].array("matrix"))
        return _centred(matrix, stages["centring"]) if centred else matrix
    strips = Strips.regular(stages["vocabulary"].record["targets"], BLOCK_WORDS)
    name = f"similarity-{tokenize(stages['weights'].location.url, centred)}"
    rows = WeightedRows.open(stages["cooccurrence"], stages["weights"])
    return _blocks(
        name, partial(similarity_block, rows, centred=centred), strips, strips, np.float32
    )


def _centred(matrix: dask.array.Array, centring: AnyStage) -> dask.array.Array:
    means = dask.array.from_array(centring.read("row_means"), matrix.chunks[:1], inline_array=True)
    arguments = matrix, "ij", means, "i", means, "j", centring.record["grand_mean"], None
    return dask.array.blockwise(
        Call("centre", centre_block), "ij", *arguments, meta=matrix._meta, align_arrays=False
    )


def _blocks(
    name: str,
    block: Callable[[slice, slice], np.ndarray],
    rows: Strips,
    columns: Strips,
    dtype: Any,
) -> dask.array.Array:
    """Chunks are made on demand, so a million words need no graph of a quarter-million tasks."""
    chunks = tuple(tuple(np.diff(strips.edges).tolist()) for strips in (rows, columns))
    row_numbers, column_numbers = (
        dask.array.arange(strips.size, chunks=(sizes,))
        for strips, sizes in zip((rows, columns), chunks, strict=True)
    )
    array: dask.array.Array = dask.array.blockwise(
        partial(_block_of, block),
        "ij",
        row_numbers,
        "i",
        column_numbers,
        "j",
        name=name,
        meta=np.empty((0, 0), dtype),
        align_arrays=False,  # Aligning would warn that two rows of chunks make a large grid.
    )
    return array


def _block_of(
    block: Callable[[slice, slice], np.ndarray], rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    return block(*(slice(int(numbers[0]), int(numbers[-1]) + 1) for numbers in (rows, columns)))


def _count_block(counts: TiledMatrix, rows: slice, columns: slice) -> np.ndarray:
    [(row, inside)], [(column, across)] = (
        counts.rows.covering(rows),
        counts.columns.covering(columns),
    )
    tile = counts.as_scipy(counts.read(row, column), column, np.r_[inside])
    return tile[:, across].astype(np.int64).toarray()
