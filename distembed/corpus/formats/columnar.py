"""Parquet and Arrow tables. Only the columns with the text and the id are read."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from distembed.corpus.files.compression import ARROW_FILE_MAGIC, ARROW_STREAM_MAGIC, PARQUET_MAGIC
from distembed.corpus.files.text_files import OpenText
from distembed.corpus.formats.fields import choose_fields, record_of
from distembed.corpus.formats.layout import Layout, ReadOptions, Record, TableFormat
from distembed.corpus.formats.record_paths import NoTextError
from distembed.errors import InputError
from distembed.store.location import Location

# A batch of rows is turned into Python objects at once. These bound its size.
_BATCH_ROWS = 1024
_BATCH_BYTES = 1 << 22
_READ_BYTES = 1 << 20


class ParquetTable(TableFormat):
    """A Parquet file."""

    is_binary = True
    has_fields = True

    def recognises(self, file: OpenText, start: str, reading: ReadOptions) -> bool:
        return file.head.startswith(PARQUET_MAGIC)

    def layout(self, name: str, file: OpenText, reading: ReadOptions) -> Layout:
        with parquet_errors(file.location):
            return _layout_of_schema(name, file, reading, open_parquet(file).schema_arrow)

    def records(self, file: OpenText, layout: Layout) -> Iterator[Record]:
        table = open_parquet(file)
        with parquet_errors(file.location):
            batch_rows = _rows_per_batch(table.metadata)
            columns = list(layout.columns)
            for batch in table.iter_batches(batch_rows, columns=columns, use_threads=False):
                yield from _batch_records(batch, file, layout)


class ArrowTable(TableFormat):
    """Arrow's IPC file (Feather), or its IPC stream, which Hugging Face's data sets use."""

    is_binary = True
    has_fields = True

    def recognises(self, file: OpenText, start: str, reading: ReadOptions) -> bool:
        return file.head.startswith((ARROW_FILE_MAGIC, ARROW_STREAM_MAGIC))

    def layout(self, name: str, file: OpenText, reading: ReadOptions) -> Layout:
        with parquet_errors(file.location, kind="Arrow"):
            # A stream's schema is in its head, so the rest is left unread for `records`.
            reader = _open_arrow(file, io.BytesIO(file.head))
            return _layout_of_schema(name, file, reading, reader.schema)

    def records(self, file: OpenText, layout: Layout) -> Iterator[Record]:
        with parquet_errors(file.location, kind="Arrow"):
            for stored_batch in _arrow_batches(file):
                batch = stored_batch.select(layout.columns)
                batch.validate(full=True)  # pyarrow trusts the offsets in a file, even bad ones.
                for start in range(0, len(batch), _BATCH_ROWS):
                    yield from _batch_records(batch.slice(start, _BATCH_ROWS), file, layout)


def open_parquet(file: OpenText) -> Any:
    """Return a `pyarrow.parquet.ParquetFile` that reads a little at a time, and checks it."""
    import pyarrow.parquet

    with parquet_errors(file.location):
        return pyarrow.parquet.ParquetFile(
            file.stream, buffer_size=_READ_BYTES, pre_buffer=False, page_checksum_verification=True
        )


@contextmanager
def parquet_errors(
    place: Location, remedy: str = "Fetch it again.", kind: str = "Parquet"
) -> Iterator[None]:
    """Turn what pyarrow raises for a damaged file into an `InputError` that names the file."""
    import pyarrow

    try:
        yield
    except ConnectionError:
        raise  # The file may well be whole.
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError, KeyError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{place} is not whole {kind} ({cause}). {remedy}") from None


def _layout_of_schema(name: str, file: OpenText, reading: ReadOptions, schema: Any) -> Layout:
    paths: list[str] = []
    for column in schema:
        paths.extend(_field_paths(column.name, column.type))
    text_field, id_field = choose_fields(file, paths, reading)
    columns = [
        column
        for column in schema.names
        if _is_in_column(text_field, column) or _is_in_column(id_field, column)
    ]
    return Layout(name, reading, text_field, id_field, columns=columns)


def _is_in_column(field: str | None, column: str) -> bool:
    return field is not None and (field == column or field.startswith(f"{column}."))


def _field_paths(path: str, data_type: Any) -> Iterator[str]:
    """Yield the dotted path of each leaf of an Arrow type."""
    from pyarrow.types import is_struct

    # A list has one child, its items, and takes no step in a path.
    while data_type.num_fields == 1 and not is_struct(data_type):
        data_type = data_type.field(0).type
    if is_struct(data_type):
        for field in data_type:
            yield from _field_paths(f"{path}.{field.name}", field.type)
    else:
        yield path


def _rows_per_batch(metadata: Any) -> int:
    """Return how many rows fit in a batch, even in the row group with the longest rows."""
    row_bytes = 1
    for index in range(metadata.num_row_groups):
        group = metadata.row_group(index)
        row_bytes = max(row_bytes, group.total_byte_size // max(group.num_rows, 1))
    return max(1, min(_BATCH_ROWS, _BATCH_BYTES // row_bytes))


def _batch_records(batch: Any, file: OpenText, layout: Layout) -> Iterator[Record]:
    for row in batch.to_pylist():
        try:
            yield record_of(row, layout)
        except NoTextError:
            raise InputError(
                f"'{layout.text_field}' in {file.location} is not text. Change --text-field."
            ) from None


def _open_arrow(file: OpenText, from_start: IO[bytes]) -> Any:
    """Open an IPC file, which can seek, or else an IPC stream, which is read `from_start`."""
    import pyarrow.ipc

    if file.head.startswith(ARROW_FILE_MAGIC):
        return pyarrow.ipc.open_file(file.stream)
    return pyarrow.ipc.open_stream(from_start)


def _arrow_batches(file: OpenText) -> Iterator[Any]:
    reader = _open_arrow(file, file.rewound())
    if file.head.startswith(ARROW_FILE_MAGIC):
        for index in range(reader.num_record_batches):
            yield reader.get_batch(index)
    else:
        yield from reader
