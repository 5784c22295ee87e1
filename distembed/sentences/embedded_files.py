"""Reading the output of `embed`, a chunk at a time."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from numpy.lib import format as npy

from distembed.errors import InputError
from distembed.readers.formats.parquet_table import parquet_errors
from distembed.sentences import output_files
from distembed.sentences.output_files import kind_of, labels_of
from distembed.store.arrays import ChunkedArray
from distembed.store.location import Location
from distembed.store.metadata import read_attributes


def pooling_of(place: Location, comparable: set[str]) -> dict[str, Any]:
    """Return how the vectors were pooled, where that was recorded, if one of these stages did."""
    if kind_of(place) == ".zarr":
        facts = dict((read_attributes(place) or {}).get("sentences", {}))
    else:
        with _parquet(labels_of(place)) as file:
            facts = json.loads(
                ((file and file.schema_arrow.metadata) or {}).get(b"sentences", "{}")
            )
    if facts.pop("model", None) not in {None, *comparable}:
        raise InputError(
            f"{place} was made by another model or line of releases, or before a refit. Name "
            "that one, or embed it again."
        )
    return facts


def chunk_readers(place: Location) -> list[Callable[[], np.ndarray]]:
    """Return a picklable function for each chunk of vectors."""
    kind = kind_of(place)
    try:
        if kind == ".npy":
            return _npy_readers(place)
        if kind == ".zarr" and "sentences" in (read_attributes(place) or {}):
            array = ChunkedArray.open(place)
            return [partial(array.read_chunk, *index) for index in array.indices()]
        if kind == ".parquet":
            with _parquet(place) as file:
                if file and "vector" in file.schema_arrow.names:
                    return [partial(_row_group, place, at) for at in range(file.num_row_groups)]
    except (FileNotFoundError, IsADirectoryError, ValueError):
        pass
    raise InputError(f"{place} holds no sentence vectors. Make it with `distembed embed`.")


def read_labels(place: Location, rows: set[int]) -> dict[int, dict[str, Any]]:
    """Return the id and the text of some rows, if they were kept."""
    labels: dict[int, dict[str, Any]] = {row: {} for row in rows}
    wanted, first = np.array(sorted(rows), np.int64), 0
    with _parquet(labels_of(place)) as file:
        names = [name for name in file.schema_arrow.names if name != "vector"] if file else []
        for group in range(file.num_row_groups if names else 0):
            stop = first + file.metadata.row_group(group).num_rows
            if len(inside := wanted[(first <= wanted) & (wanted < stop)]):
                taken = file.read_row_group(group, names).take(inside - first).to_pylist()
                labels.update(zip(inside.tolist(), taken, strict=True))
            first = stop
    return labels


@contextmanager
def _parquet(place: Location) -> Iterator[Any]:
    try:
        stream = place.open()
    except FileNotFoundError:
        yield None
        return
    import pyarrow.parquet

    with stream, parquet_errors(place, "Make it again with `distembed embed`."):
        yield pyarrow.parquet.ParquetFile(stream, page_checksum_verification=True)


def _row_group(place: Location, group: int) -> np.ndarray:
    with _parquet(place) as file:
        vectors = file.read_row_group(group, ["vector"], use_threads=False)["vector"]
        return vectors.combine_chunks().flatten().to_numpy().reshape(len(vectors), -1)


def _npy_readers(place: Location) -> list[Callable[[], np.ndarray]]:
    with place.open() as file:
        npy.read_magic(file)
        (rows, dim), by_column, dtype = npy.read_array_header_1_0(file)
        first, size, step = file.tell(), dim * dtype.itemsize, output_files.CHUNK_ROWS
        if by_column or dtype.kind != "f" or file.seek(0, 2) < first + rows * size:
            raise ValueError
    return [
        partial(_npy_rows, place, first + start * size, (min(step, rows - start), dim), dtype)
        for start in range(0, rows, step)
    ]


def _npy_rows(place: Location, offset: int, shape: tuple[int, int], dtype: Any) -> np.ndarray:
    with place.open() as file:
        file.seek(offset)
        return np.frombuffer(file.read(shape[0] * shape[1] * dtype.itemsize), dtype).reshape(shape)
