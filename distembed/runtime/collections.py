"""Dask's bags and arrays, over our tasks and Zarr's chunks."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import dask.array
import dask.bag
import numpy as np
from dask.delayed import Delayed

from distembed.runtime.graphs import Function, layer, tasks
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import ChunkedArray


def bag_of(name: str, function: Function, arguments: Iterable[Sequence[Any]]) -> dask.bag.Bag:
    """Return a bag with a partition, which is a list, for each row of arguments."""
    indexed: dict[tuple[int, ...], Any] = {(at,): own for at, own in enumerate(arguments)}
    return dask.bag.Bag(*layer(name, function, indexed), len(indexed))


def array_of(
    name: str,
    function: Function,
    arguments: Callable[..., Sequence[Any]],
    chunks: Sequence[Sequence[int]],
    dtype: Any = np.float32,
) -> dask.array.Array:
    """Return an array whose chunk `(i, j)` is `function(*arguments(i, j))`."""
    indexed = {index: arguments(*index) for index in np.ndindex(*map(len, chunks))}
    meta = np.empty((0,) * len(chunks), dtype)
    return dask.array.Array(*layer(name, function, indexed), tuple(map(tuple, chunks)), meta=meta)


def stored_array(name: str, array: ChunkedArray) -> dask.array.Array:
    return array_of(name, array.read_chunk, lambda *index: index, array.chunk_sizes, array.dtype)


def delayed_chunks(collection: Any) -> list[Delayed]:
    """Return a bag's partitions, or an array's chunks row by row, under their own names."""
    parts = collection.to_delayed(optimize_graph=False)
    return parts if isinstance(parts, list) else parts.ravel().tolist()


def stored(
    name: str, values: dask.array.Array, array: ChunkedArray, ctx: StageContext
) -> list[Delayed]:
    """Return tasks that write the chunks which an interrupted run has not written already."""
    chunks = zip(delayed_chunks(values), array.indices(), strict=True)
    left = [(part, *index) for part, index in chunks if not ctx.has(array.chunk_location(*index))]
    return tasks(name, array.write_chunk, left)
