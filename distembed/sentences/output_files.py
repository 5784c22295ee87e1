"""Writing sentence vectors as .npy, .zarr or .parquet, a chunk at a time.

An output has vectors, a record of what made them, and perhaps labels: each row's id and text.

========  ================================  =======================
Format    The record is in                  The labels are in
========  ================================  =======================
.npy      a second array after the vectors  `<output>.rows.parquet`
.zarr     the array's attributes            `<output>.rows.parquet`
.parquet  the schema's metadata             further columns
========  ================================  =======================

A labels file repeats the record, which shows that it belongs to its array.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from numpy.lib import format as npy

from distembed.errors import InputError
from distembed.store.arrays import ChunkedArray
from distembed.store.layout import METADATA
from distembed.store.local_files import flush
from distembed.store.location import Location
from distembed.store.metadata import read_attributes

if TYPE_CHECKING:
    from distembed.runtime.stage_context import StageContext

# The rows of a Zarr chunk, of a Parquet row group, and of the task that pools them.
CHUNK_ROWS = 16_384
# The key under which each format keeps the record.
RECORD_KEY = "sentences"
_FORMATS = (".npy", ".zarr", ".parquet")
# The names in a Zarr output's folder: chunks and metadata, finished or not.
_ZARR_FILE_NAME = re.compile(r"((c\.)?\d+\.0|zarr\.json)(\.\w+\.partial)?")

# Returns the columns of labels for a range of rows.
LabelReader = Callable[[slice], dict[str, Any]]


def publish_output(
    ctx: StageContext,
    output: Location,
    vectors: ChunkedArray,
    label_types: Mapping[str, str],
    read_labels: LabelReader,
    record: Mapping[str, Any],
) -> None:
    """Make the output of finished chunks. Workers copy a Zarr array, and the client a file.

    An older output stays whole until the new one is. Its labels file is deleted before its vectors
    are replaced, and the new labels appear last. So a kill may leave no labels, but never wrong
    ones.
    """
    file_format = format_of(output)
    if file_format == ".parquet":
        _publish_parquet(output, vectors, label_types, read_labels, record)
        return

    # A writer's file appears under its name only when its block ends.
    with ExitStack() as pending:
        if label_types:
            labels_file = pending.enter_context(labels_location(output).writer())
            with parquet_writer(labels_file, label_types, record) as append:
                for index in vectors.indices():
                    append(read_labels(vectors.extent(*index)[0]))
            flush(labels_file)

        if file_format == ".npy":
            with output.writer() as file:
                _write_npy(file, vectors, record)
                labels_location(output).remove()
            return

        array = _copy_chunks(ctx, vectors, output)
        labels_location(output).remove()
        array.write_metadata({RECORD_KEY: record}, durable=True)
    _delete_other_chunks(output, array)


def plan_array(location: Location, rows: int, width: int) -> ChunkedArray:
    """Return the layout of an array of sentence vectors, without writing anything."""
    return ChunkedArray.plan(
        location, (rows, width), (CHUNK_ROWS, width), dimensions=("row", "dimension")
    )


def format_of(location: Location) -> str:
    """Return ".npy", ".zarr" or ".parquet", as the name says."""
    for ending in _FORMATS:
        if location.name.lower().endswith(ending):
            return ending
    raise InputError(f"{location} names no format. End it in .npy, .zarr or .parquet.")


def labels_location(output: Location) -> Location:
    """Return the Parquet file with the rows' ids and text, which an array has no room for."""
    if format_of(output) == ".parquet":
        return output
    return Location(f"{output.url}.rows.parquet", output.storage_options)


# Zarr


def holds_only_sentence_vectors(folder: Location) -> bool:
    """Whether a folder is a Zarr output, or the chunks of one that has no metadata yet."""
    attributes = read_attributes(folder)
    if attributes is not None and RECORD_KEY not in attributes:
        return False
    names = folder.children()
    return bool(names) and all(_ZARR_FILE_NAME.fullmatch(name) for name in names)


def _copy_chunks(ctx: StageContext, source: ChunkedArray, output: Location) -> ChunkedArray:
    """Copy the chunks into the output's folder, and return the array that they will make.

    Zarr can name a chunk in two ways, `c.0.0` and `0.0`. The new chunks take the way that the old
    array does not use, so that one stays whole until the new metadata replaces its own.
    """
    from distembed.runtime.collections import stored, stored_array

    old = ChunkedArray.open(output) if read_attributes(output) else None
    bare_keys = old is not None and not old.bare_keys
    new = replace(source, location=output, bare_keys=bare_keys)
    try:
        ctx.compute(*stored("write-output", stored_array("read-vectors", source), new, ctx))
    except OSError:
        if output.is_local:  # The disk may be full.
            _delete_other_chunks(output, old)
        raise
    output.sync(_chunk_names(new))
    return new


def _delete_other_chunks(folder: Location, array: ChunkedArray | None) -> None:
    """Delete all in the folder but the metadata and this array's chunks."""
    keep = {METADATA}
    if array is not None:
        keep.update(_chunk_names(array))
    for name in set(folder.children()) - keep:
        (folder / name).remove()


def _chunk_names(array: ChunkedArray) -> list[str]:
    return [array.chunk_location(*index).name for index in array.indices()]


# NumPy


def _write_npy(file: IO[bytes], vectors: ChunkedArray, record: Mapping[str, Any]) -> None:
    """Write the vectors, and then the record as a second array, which `np.load` leaves unread.

    A header may hold nothing but the shape and type, and a file beside it would not follow a copy.
    """
    _write_npy_header(file, "<f4", vectors.shape)
    for index in vectors.indices():
        file.write(np.ascontiguousarray(vectors.read_chunk(*index), "<f4").data)

    content = json.dumps({RECORD_KEY: record}).encode()
    _write_npy_header(file, f"|S{len(content)}", ())
    file.write(content)
    flush(file)


def _write_npy_header(file: IO[bytes], dtype: str, shape: tuple[int, ...]) -> None:
    npy.write_array_header_1_0(file, {"descr": dtype, "fortran_order": False, "shape": shape})


# Parquet


def _publish_parquet(
    output: Location,
    vectors: ChunkedArray,
    label_types: Mapping[str, str],
    read_labels: LabelReader,
    record: Mapping[str, Any],
) -> None:
    column_types = {**label_types, "vector": vectors.shape[1]}
    with output.writer() as file:
        with parquet_writer(file, column_types, record) as append:
            for index in vectors.indices():
                columns = read_labels(vectors.extent(*index)[0])
                columns["vector"] = vectors.read_chunk(*index)
                append(columns)
        flush(file)


@contextmanager
def parquet_writer(
    file: IO[bytes],
    column_types: Mapping[str, Any],
    record: Mapping[str, Any],
    key: str = RECORD_KEY,
) -> Iterator[Callable[[Mapping[str, Any]], None]]:
    """Yield a function that takes columns by name, and appends them as a row group.

    Parameters
    ----------
    column_types
        For each column, the name of an Arrow type, or the length of its float32 vectors.
    record, key
        The record goes into the schema's metadata as JSON, under this key.
    """
    import pyarrow
    import pyarrow.parquet

    fields = []
    for name, column_type in column_types.items():
        if isinstance(column_type, int):
            fields.append((name, pyarrow.list_(pyarrow.float32(), column_type)))
        else:
            fields.append((name, column_type))
    schema = pyarrow.schema(fields, {key: json.dumps(record)})

    def append(columns: Mapping[str, Any]) -> None:
        arrays = []
        for name, column_type in column_types.items():
            values = columns[name]
            if isinstance(column_type, int):
                values = pyarrow.FixedSizeListArray.from_arrays(values.reshape(-1), column_type)
            arrays.append(values)
        writer.write_table(pyarrow.table(arrays, schema=schema))

    with pyarrow.parquet.ParquetWriter(
        file, schema, use_dictionary=False, write_page_checksum=True
    ) as writer:
        yield append
