"""Reading the output of `embed` a chunk at a time, after checking what made it."""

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

from distembed.corpus.files.archives import PARQUET_MAGIC
from distembed.corpus.files.own_outputs import first_bytes
from distembed.corpus.formats.columnar import parquet_errors
from distembed.errors import InputError
from distembed.model.imports.vector_tables import WORDS_ENDING, side_file
from distembed.sentences import output_files
from distembed.sentences.output_files import RECORD_KEY, kind_of, labels_of
from distembed.store.arrays import ChunkedArray
from distembed.store.location import Location
from distembed.store.metadata import read_attributes

Reader = Callable[[], np.ndarray]


@dataclass(frozen=True)
class EmbeddedFile:
    """An output of `embed`, with the labels that belong to it.

    Attributes
    ----------
    readers
        A picklable function for each chunk of vectors.
    chunk_rows
        The most rows that a chunk has.
    record
        What made the vectors. It is empty where nothing says so.
    label_names
        The columns with the rows' id and text, if they were kept.
    """

    place: Location
    readers: Sequence[Reader]
    rows: int
    width: int
    chunk_rows: int
    record: dict[str, Any]
    label_names: Sequence[str] = ()

    @classmethod
    def open(cls, place: Location) -> EmbeddedFile:
        """Refuse a file without vectors, or with the labels of another array beside it."""
        vectors = _open_vectors(place)
        with _parquet(labels_of(place)) as labels:
            if labels is None:
                return vectors
            record = _parquet_record(labels)
            if labels.metadata.num_rows != vectors.rows or not _belong(record, vectors.record):
                raise InputError(
                    f"{labels_of(place)} holds the ids or text of another array than {place}. "
                    "Embed again, or delete it to go without them."
                )
            names = [name for name in labels.schema_arrow.names if name != "vector"]
        return replace(vectors, record=record, label_names=names)

    @property
    def id_field(self) -> str | None:
        """The column with the rows' ids, if the vectors were written with one."""
        first_id_column = next((name for name in self.label_names if name != "text"), None)
        return self.record.get("id_field") or first_id_column

    def read_labels(self, rows: set[int]) -> dict[int, dict[str, Any]]:
        """Return the id and the text of some rows, if they were kept."""
        labels: dict[int, dict[str, Any]] = {row: {} for row in rows}
        if not self.label_names:
            return labels
        wanted = np.array(sorted(rows), np.int64)
        first = 0
        with _parquet(labels_of(self.place)) as file:
            for group in range(file.num_row_groups):
                stop = first + file.metadata.row_group(group).num_rows
                inside = wanted[(first <= wanted) & (wanted < stop)]
                if len(inside):
                    taken = file.read_row_group(group, self.label_names).take(inside - first)
                    labels.update(zip(inside.tolist(), taken.to_pylist(), strict=True))
                first = stop
        return labels

    def ids(self) -> Iterator[Any]:
        """Yield each row's id. Without ids, rows count from 1, as lines and judgements do."""
        if self.id_field is None:
            yield from range(1, self.rows + 1)
            return
        if self.id_field not in self.label_names:
            raise InputError(
                f"The ids of {self.place} are missing from {labels_of(self.place)}. Put the file "
                "that `embed` wrote there, or embed again."
            )
        with _parquet(labels_of(self.place)) as file:
            for batch in file.iter_batches(columns=[self.id_field], use_threads=False):
                yield from batch.column(0).to_pylist()


def is_embedded(place: Location) -> bool:
    """Whether this is an output of `embed` that records what made it, or its labels file."""
    if place.is_local and not (place.is_local_file or os.path.isdir(place.url)):
        return False  # Nothing is there, or a pipe, which would wait for a writer.
    try:
        if kind_of(place) == ".parquet":
            with _parquet(place) as file:
                return file is not None and bool(_parquet_record(file))
        return bool(_open_vectors(place).record or EmbeddedFile.open(place).record)
    except (InputError, IsADirectoryError):
        return False


def parquet_columns(place: Location) -> list[str]:
    """Return a Parquet file's columns, or none if it is anything else."""
    if not first_bytes(place).startswith(PARQUET_MAGIC):
        return []
    try:
        with _parquet(place) as file:
            return file.schema_arrow.names
    except InputError:
        return []


def is_replaceable(place: Location) -> bool:
    """Whether `embed` wrote this, or began to, even if it has no record."""
    kind = kind_of(place)
    if kind == ".zarr":
        return output_files.holds_only_sentence_vectors(place)
    return is_embedded(place) or (kind == ".npy" and _holds_unit_rows(place))


def _holds_unit_rows(place: Location) -> bool:
    """A lone .npy of version 0.2 has no record. An export of unit vectors has a list of words."""
    try:
        readers = _open_vectors(place).readers
    except InputError:
        return False
    if not readers or side_file(place, WORDS_ENDING).exists():
        return False
    rows = readers[0]()
    lengths = np.linalg.norm(rows[rows.any(axis=1)], axis=1)
    return rows.dtype == np.float32 and bool(lengths.size) and np.allclose(lengths, 1, atol=1e-5)


def chunk_readers(place: Location) -> Sequence[Reader]:
    """Return a picklable function for each chunk of vectors."""
    return _open_vectors(place).readers


def _belong(labels_record: dict[str, Any], array_record: dict[str, Any]) -> bool:
    """Whether one run of `embed` wrote a labels file and an array."""
    if array_record:
        return labels_record == array_record
    # Before records had checksums, a .npy left its record to its labels file.
    return "checksum" not in labels_record


def _open_vectors(place: Location) -> EmbeddedFile:
    openers = {".npy": _open_npy, ".zarr": _open_zarr, ".parquet": _open_parquet}
    opener = openers[kind_of(place)]
    try:
        vectors = opener(place)
    except (FileNotFoundError, IsADirectoryError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        vectors = None
    if vectors is None:
        raise InputError(f"{place} holds no sentence vectors. Make it with `distembed embed`.")
    return vectors


def _open_zarr(place: Location) -> EmbeddedFile | None:
    attributes = read_attributes(place) or {}
    if RECORD_KEY not in attributes:
        return None
    array = ChunkedArray.open(place)
    readers = [partial(array.read_chunk, *index) for index in array.indices()]
    rows, width = array.shape
    return EmbeddedFile(place, readers, rows, width, array.chunks[0], attributes[RECORD_KEY])


def _open_parquet(place: Location) -> EmbeddedFile | None:
    with _parquet(place) as file:
        if file is None or "vector" not in file.schema_arrow.names or not file.metadata.num_rows:
            return None
        groups = range(file.num_row_groups)
        readers = [partial(_row_group, place, group) for group in groups]
        chunk_rows = max(file.metadata.row_group(group).num_rows for group in groups)
        first_row = next(file.iter_batches(1, columns=["vector"], use_threads=False))
        width = len(first_row.column(0).flatten())
        record = _parquet_record(file)
        return EmbeddedFile(place, readers, file.metadata.num_rows, width, chunk_rows, record)


def _open_npy(place: Location) -> EmbeddedFile | None:
    with place.open() as file:
        npy.read_magic(file)
        (rows, width), by_column, dtype = npy.read_array_header_1_0(file)
        offset = file.tell()
        row_bytes = width * dtype.itemsize
        end = offset + rows * row_bytes
        if by_column or dtype.kind != "f" or file.seek(0, os.SEEK_END) < end:
            return None
        file.seek(end)
        record = _npy_record(file)
    step = output_files.CHUNK_ROWS
    readers = []
    for start in range(0, rows, step):
        shape = (min(step, rows - start), width)
        readers.append(partial(_npy_rows, place, offset + start * row_bytes, shape, dtype))
    return EmbeddedFile(place, readers, rows, width, min(step, rows), record)


def _npy_record(file: IO[bytes]) -> dict[str, Any]:
    """Read the second array of a .npy, which follows the vectors if `embed` wrote them."""
    try:
        npy.read_magic(file)
        shape, _, dtype = npy.read_array_header_1_0(file)
        if shape or dtype.kind != "S":
            return {}
        return dict(json.loads(file.read(dtype.itemsize))[RECORD_KEY])
    except (ValueError, KeyError, TypeError):
        return {}


def _parquet_record(file: Any) -> dict[str, Any]:
    metadata = file.schema_arrow.metadata or {}
    return dict(json.loads(metadata.get(RECORD_KEY.encode(), "{}")))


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


def _npy_rows(place: Location, offset: int, shape: tuple[int, int], dtype: Any) -> np.ndarray:
    with place.open() as file:
        file.seek(offset)
        return np.frombuffer(file.read(shape[0] * shape[1] * dtype.itemsize), dtype).reshape(shape)
