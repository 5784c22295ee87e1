"""Reading an output of `embed` a chunk at a time, and telling such outputs from other files.

`output_files` describes the three formats.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from distembed.corpus.files.compression import PARQUET_MAGIC
from distembed.corpus.files.own_outputs import first_bytes
from distembed.corpus.formats.columnar import open_parquet
from distembed.errors import InputError
from distembed.model.imports.vector_tables import WORDS_ENDING, side_file
from distembed.sentences import output_files
from distembed.sentences.output_files import RECORD_KEY, format_of, labels_location
from distembed.store.arrays import ChunkedArray
from distembed.store.location import Location
from distembed.store.metadata import read_attributes
from distembed.store.upgrade import predates_array_records, resembles_old_sentence_vectors

# A picklable function that reads one chunk of vectors, of shape (rows of the chunk, width).
VectorReader = Callable[[], np.ndarray]


@dataclass(frozen=True)
class EmbeddedFile:
    """An output of `embed`, with the labels that belong to it.

    Attributes
    ----------
    readers
        A function for each chunk of vectors.
    rows, width
        The shape of all the vectors.
    chunk_rows
        The most rows that a chunk has.
    record
        What made the vectors. It is empty where nothing says so.
    label_names
        The columns with the rows' id and text, if they were kept.
    """

    place: Location
    readers: Sequence[VectorReader]
    rows: int
    width: int
    chunk_rows: int
    record: dict[str, Any]
    label_names: Sequence[str] = ()

    @classmethod
    def open(cls, location: Location) -> EmbeddedFile:
        """Refuse a file without vectors, or with the labels of another array beside it."""
        vectors = _open_vectors(location)
        with _parquet_file(labels_location(location)) as labels:
            if labels is None:
                return vectors
            record = _parquet_record(labels)
            same_rows = labels.metadata.num_rows == vectors.rows
            if not (same_rows and _written_together(record, vectors.record)):
                raise InputError(
                    f"{labels_location(location)} holds the ids or text of another array than "
                    f"{location}. Embed again, or delete it to go without them."
                )
            label_names = [name for name in labels.schema_arrow.names if name != "vector"]
        return replace(vectors, record=record, label_names=label_names)

    @property
    def id_field(self) -> str | None:
        """The column with the rows' ids, if the vectors were written with one."""
        if self.record.get("id_field"):
            return self.record["id_field"]
        return next((name for name in self.label_names if name != "text"), None)

    def chunks(self) -> Iterator[np.ndarray]:
        """Read the vectors, one chunk after another."""
        for read in self.readers:
            yield read()

    def read_labels(self, rows: set[int]) -> dict[int, dict[str, Any]]:
        """Return the id and the text of some rows, if they were kept."""
        labels: dict[int, dict[str, Any]] = {row: {} for row in rows}
        if not self.label_names:
            return labels
        wanted = np.array(sorted(rows), np.int64)
        with _parquet_file(labels_location(self.place)) as file:
            start = 0
            for group in range(file.num_row_groups):
                stop = start + file.metadata.row_group(group).num_rows
                in_group = wanted[(start <= wanted) & (wanted < stop)]
                if len(in_group):
                    table = file.read_row_group(group, self.label_names).take(in_group - start)
                    labels.update(zip(in_group.tolist(), table.to_pylist(), strict=True))
                start = stop
        return labels

    def ids(self) -> Iterator[Any]:
        """Yield each row's id. Without ids, rows count from 1, as lines and judgements do."""
        if self.id_field is None:
            yield from range(1, self.rows + 1)
            return
        if self.id_field not in self.label_names:
            raise InputError(
                f"The ids of {self.place} are missing from {labels_location(self.place)}. Put "
                "the file that `embed` wrote there, or embed again."
            )
        with _parquet_file(labels_location(self.place)) as file:
            for batch in file.iter_batches(columns=[self.id_field], use_threads=False):
                yield from batch.column(0).to_pylist()


def chunk_readers(location: Location) -> Sequence[VectorReader]:
    """Return a function for each chunk of vectors, without a look at their labels."""
    return _open_vectors(location).readers


def _written_together(labels_record: dict[str, Any], array_record: dict[str, Any]) -> bool:
    """Whether one run of `embed` wrote a labels file and an array."""
    if array_record:
        return labels_record == array_record
    return predates_array_records(labels_record)


def _open_vectors(location: Location) -> EmbeddedFile:
    """Open the vectors alone, in the format that their name says."""
    openers = {".npy": _open_npy, ".zarr": _open_zarr, ".parquet": _open_parquet}
    open_format = openers[format_of(location)]
    try:
        vectors = open_format(location)
    except InputError:
        raise  # It is a ValueError too, but has a better message than the one below.
    except (FileNotFoundError, IsADirectoryError, ValueError):
        vectors = None
    if vectors is None:
        raise InputError(f"{location} holds no sentence vectors. Make it with `distembed embed`.")
    return vectors


# Telling outputs from other files


def is_embedded(location: Location) -> bool:
    """Whether this is an output of `embed` that records what made it, or its labels file."""
    if location.is_local and not (location.is_local_file or os.path.isdir(location.url)):
        return False  # Nothing is there, or a pipe, which would wait for a writer.
    try:
        if format_of(location) == ".parquet":
            with _parquet_file(location) as file:
                return file is not None and bool(_parquet_record(file))
        # An array with a record counts even if the labels beside it are another's.
        if _open_vectors(location).record:
            return True
        return bool(EmbeddedFile.open(location).record)
    except (InputError, IsADirectoryError):
        return False


def is_replaceable(location: Location) -> bool:
    """Whether `embed` wrote this, or began to, even if it has no record."""
    file_format = format_of(location)
    if file_format == ".zarr":
        return output_files.holds_only_sentence_vectors(location)
    if is_embedded(location):
        return True
    return file_format == ".npy" and _is_old_npy_output(location)


def _is_old_npy_output(location: Location) -> bool:
    try:
        readers = _open_vectors(location).readers
    except InputError:
        return False
    # An export of word vectors may have unit rows too, but has a list of words beside it.
    if not readers or side_file(location, WORDS_ENDING).exists():
        return False
    return resembles_old_sentence_vectors(readers[0]())


def parquet_columns(location: Location) -> list[str]:
    """Return a Parquet file's columns, or none if it is anything else."""
    if not first_bytes(location).startswith(PARQUET_MAGIC):
        return []
    try:
        with _parquet_file(location) as file:
            return file.schema_arrow.names
    except InputError:
        return []


# Zarr


def _open_zarr(location: Location) -> EmbeddedFile | None:
    attributes = read_attributes(location) or {}
    if RECORD_KEY not in attributes:
        return None
    array = ChunkedArray.open(location)
    readers = [partial(array.read_chunk, *index) for index in array.indices()]
    rows, width = array.shape
    return EmbeddedFile(location, readers, rows, width, array.chunks[0], attributes[RECORD_KEY])


# NumPy


def _open_npy(location: Location) -> EmbeddedFile | None:
    with location.open() as file:
        npy.read_magic(file)
        (rows, width), fortran_order, dtype = npy.read_array_header_1_0(file)
        row_bytes = width * dtype.itemsize
        data_start = file.tell()
        data_end = data_start + rows * row_bytes
        file_size = file.seek(0, os.SEEK_END)
        if fortran_order or dtype.kind != "f" or file_size < data_end:
            return None
        file.seek(data_end)
        record = _npy_record(file)

    chunk_rows = output_files.CHUNK_ROWS
    readers = []
    for first_row in range(0, rows, chunk_rows):
        offset = data_start + first_row * row_bytes
        shape = (min(chunk_rows, rows - first_row), width)
        readers.append(partial(_read_npy_rows, location, offset, shape, dtype))
    return EmbeddedFile(location, readers, rows, width, min(chunk_rows, rows), record)


def _npy_record(file: IO[bytes]) -> dict[str, Any]:
    """Read the second array of a .npy, which follows the vectors if `embed` wrote them."""
    try:
        npy.read_magic(file)
        shape, _, dtype = npy.read_array_header_1_0(file)
        is_one_string = shape == () and dtype.kind == "S"
        if not is_one_string:
            return {}
        return dict(json.loads(file.read(dtype.itemsize))[RECORD_KEY])
    except (ValueError, KeyError, TypeError):
        return {}


def _read_npy_rows(
    location: Location, offset: int, shape: tuple[int, int], dtype: np.dtype[Any]
) -> np.ndarray:
    with location.open() as file:
        file.seek(offset)
        content = file.read(shape[0] * shape[1] * dtype.itemsize)
    return np.frombuffer(content, dtype).reshape(shape)


# Parquet


def _open_parquet(location: Location) -> EmbeddedFile | None:
    with _parquet_file(location) as file:
        if file is None or "vector" not in file.schema_arrow.names or not file.metadata.num_rows:
            return None
        groups = range(file.num_row_groups)
        first_row = next(file.iter_batches(1, columns=["vector"], use_threads=False))
        return EmbeddedFile(
            location,
            readers=[partial(_read_row_group, location, group) for group in groups],
            rows=file.metadata.num_rows,
            width=len(first_row.column(0).flatten()),
            chunk_rows=max(file.metadata.row_group(group).num_rows for group in groups),
            record=_parquet_record(file),
        )


def _parquet_record(file: Any) -> dict[str, Any]:
    metadata = file.schema_arrow.metadata or {}
    return dict(json.loads(metadata.get(RECORD_KEY.encode(), "{}")))


def _read_row_group(location: Location, group: int) -> np.ndarray:
    with _parquet_file(location) as file:
        column = file.read_row_group(group, ["vector"], use_threads=False)["vector"]
        numbers = column.combine_chunks().flatten().to_numpy()
        return numbers.reshape(len(column), -1)


@contextmanager
def _parquet_file(location: Location) -> Iterator[Any]:
    """Yield a `ParquetFile`, or None if nothing is there."""
    try:
        stream = location.open()
    except FileNotFoundError:
        yield None
        return
    with stream, open_parquet(location, stream, "Make it again with `distembed embed`.") as file:
        yield file
