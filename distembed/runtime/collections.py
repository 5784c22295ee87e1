"""Dask arrays and bags over our kernels and over stored chunks.

Each function takes the `name` under which Dask's dashboard shows its tasks.
"""

import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import dask.array
import dask.bag
import numpy as np
from dask.delayed import Delayed
from dask.task_spec import DataNode

from distembed.runtime.graphs import Call, Function, layer, tasks
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import ChunkedArray

# An array, with a letter for each of its axes; or a delayed value, with None.
Operand = tuple[Any, str | None]


def bag_from_partitions(name: str, partitions: Iterable[list[Any]]) -> dask.bag.Bag:
    """Return a bag with exactly these partitions, or with one empty partition if there are none.

    `dask.bag.from_sequence` can only cut partitions of one length. It also hashes every item to
    name the bag, and searches every item for tasks, and an item may list thousands of files.
    """
    label = f"{name}-{uuid.uuid4().hex}"
    graph = {}
    for number, items in enumerate(list(partitions) or [[]]):
        graph[label, number] = DataNode((label, number), items)
    return dask.bag.Bag(graph, label, len(graph))


def array_of(
    name: str,
    function: Function,
    arguments: Callable[..., Sequence[Any]],
    chunks: Sequence[Sequence[int]],
    dtype: Any = np.float32,
    meta: Any = None,
) -> dask.array.Array:
    """Return an array whose chunk `(i, j)` is `function(*arguments(i, j))`.

    The chunks are NumPy arrays of the `dtype`, unless `meta` is an empty one of another kind.
    """
    grid = [len(sizes) for sizes in chunks]
    indexed = {index: arguments(*index) for index in np.ndindex(*grid)}
    graph, label = layer(name, function, indexed)
    if meta is None:
        meta = np.empty((0,) * len(chunks), dtype)
    return dask.array.Array(graph, label, tuple(map(tuple, chunks)), meta=meta)


def blockwise(
    name: str,
    function: Function,
    axes: str,
    *operands: Operand,
    dtype: Any = np.float32,
    meta: Any = None,
    sizes: Mapping[str, int | tuple[int, ...]] | None = None,
) -> dask.array.Array:
    """Apply a kernel to the matching chunks of some arrays, as `dask.array.blockwise` does.

    An operand's axis that is not among the result's `axes` comes as a list of all its chunks.
    `sizes` gives the result's chunk sizes along new axes, and along those that the kernel changes.
    Unlike Dask's own defaults, this neither hashes the operands nor tries the kernel out.
    """
    known_axes = "".join(letters or "" for _, letters in operands)
    sizes = sizes or {}
    call = Call(name, function)
    return dask.array.blockwise(
        call,
        axes,
        *(item for operand in operands for item in operand),
        name=call.label,
        meta=np.empty((0,) * len(axes), dtype) if meta is None else meta,
        adjust_chunks={axis: size for axis, size in sizes.items() if axis in known_axes},
        new_axes={axis: size for axis, size in sizes.items() if axis not in known_axes},
        align_arrays=False,
    )


def ordered_sum(name: str, terms: dask.array.Array, split_every: int = 4) -> dask.array.Array:
    """Add up an array along its first axis, on which each chunk has one term.

    Rounding depends on the order of a sum. The fixed `split_every` makes that order the same on
    any workers. Dask's own `sum` would copy each term twice before it adds them.
    """
    add = Call(name, _add_terms)
    return dask.array.reduction(
        terms,
        _same_term,
        add,
        axis=0,
        dtype=terms.dtype,
        split_every={0: split_every},
        name=name,
        concatenate=False,
        meta=np.empty((0,) * (terms.ndim - 1), terms.dtype),
    )


def _same_term(term: np.ndarray, axis: Any, keepdims: bool) -> np.ndarray:
    return term


def _add_terms(terms: Any, axis: Any, keepdims: bool, computing_meta: bool = False) -> np.ndarray:
    if computing_meta:
        return terms
    total = terms[0] + terms[1] if len(terms) > 1 else terms[0]
    for term in terms[2:]:
        total += term
    return total if keepdims else total[0]


def split_rows(
    name: str, values: Delayed, chunk_sizes: Sequence[int], dtype: Any = np.float32
) -> dask.array.Array:
    """Return a delayed vector as an array, in chunks that match those of a matrix's rows."""
    edges = np.cumsum([0, *chunk_sizes]).tolist()

    def arguments(chunk: int) -> list[Any]:
        return [values, edges[chunk], edges[chunk + 1], dtype]

    return array_of(name, _rows_of, arguments, [chunk_sizes], dtype)


def _rows_of(values: np.ndarray, start: int, stop: int, dtype: Any) -> np.ndarray:
    return np.array(values[start:stop], dtype)


def row_numbers(chunk_sizes: Sequence[int]) -> dask.array.Array:
    """Return 0, 1, 2 and so on in these chunks, which tells a kernel where its rows lie."""
    return dask.array.arange(sum(chunk_sizes), chunks=(tuple(chunk_sizes),))


def span_of(numbers: np.ndarray) -> slice:
    """Return the rows that a chunk of `row_numbers` stands for."""
    return slice(int(numbers[0]), int(numbers[-1]) + 1)


def hold_rows(
    ctx: StageContext, array: dask.array.Array, chunk_bytes: Iterable[float]
) -> dask.array.Array:
    """Persist an array's first rows of chunks, as many as there is room for.

    Each later graph makes the other chunks again.
    """
    held_count = 0
    for size in chunk_bytes:
        if not ctx.reserve(size):
            break
        held_count += 1
    if held_count == 0:
        return array
    if held_count == array.numblocks[0]:
        return ctx.persist(array)[0]
    [held] = ctx.persist(array.blocks[:held_count])
    return dask.array.concatenate([held, array.blocks[held_count:]])


def delayed_chunks(collection: Any) -> list[Delayed]:
    """Return a bag's partitions, or an array's chunks row by row, under their own names."""
    chunks = collection.to_delayed(optimize_graph=False)
    return chunks if isinstance(chunks, list) else chunks.ravel().tolist()


def delayed_whole(array: dask.array.Array) -> Delayed:
    """Return a small array of one chunk as a delayed value."""
    [chunk] = delayed_chunks(array)
    return chunk


def stored_array(name: str, array: ChunkedArray) -> dask.array.Array:
    """Return a stored array, with the chunks that it has in the store."""
    return array_of(name, array.read_chunk, lambda *index: index, array.chunk_sizes, array.dtype)


def stored(
    name: str, values: dask.array.Array, array: ChunkedArray, ctx: StageContext
) -> list[Delayed]:
    """Return tasks that write the chunks which an interrupted run has not written already."""
    unwritten = []
    for chunk, index in zip(delayed_chunks(values), array.indices(), strict=True):
        if not ctx.has(array.chunk_location(*index)):
            unwritten.append((chunk, *index))
    return tasks(name, array.write_chunk, unwritten)
