"""Parquet and Arrow tables. Only the columns with the chosen fields are read."""

from __future__ import annotations

import io
import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import IO, Any

import numpy as np

from distembed.corpus.files.compression import ARROW_FILE_MAGIC, ARROW_STREAM_MAGIC, PARQUET_MAGIC
from distembed.corpus.files.text_files import OpenText
from distembed.corpus.formats.fields import judge_lists, layout_of_fields, record_of, takes_numbers
from distembed.corpus.formats.layout import Layout, ReadOptions, Record
from distembed.corpus.formats.record_batches import ROW_OVERHEAD, TableFormat
from distembed.corpus.formats.record_paths import NoTextError, values_at
from distembed.errors import InputError
from distembed.store.location import Location

# A batch of rows is turned into Python objects at once. These bound its size.
_BATCH_ROWS = 1024
# The rows of a long table are short and many, and most never become Python objects.
_EVENT_BATCH_ROWS = 16_384
_BATCH_BYTES = 1 << 22
_READ_BYTES = 1 << 20
# What a file's lists are is judged by so many of its first rows.
_ROWS_JUDGED = 100
_STRING_TYPES = ("string", "large_string", "string_view")


class _ColumnarTable(TableFormat):
    """A file that pyarrow reads. A subclass defines `stored_batches`."""

    is_binary = True

    def stored_batches(self, file: OpenText, layout: Layout) -> Iterator[Any]:
        """Yield the layout's columns, a few rows at a time."""
        raise NotImplementedError

    def records(self, file: OpenText, layout: Layout) -> Iterator[Record]:
        batches = self.stored_batches(file, layout)
        rows = itertools.chain.from_iterable(batch.to_pylist() for batch in batches)
        # A stream cannot be read twice, so its lists are only judged now.
        first_rows = list(itertools.islice(rows, _ROWS_JUDGED))
        values = [value for row in first_rows for value in values_at(row, layout.text_field or "")]
        lists = [value for value in values if isinstance(value, list)]
        layout = judge_lists(layout, list(_strings_in(lists)))
        for row in itertools.chain(first_rows, rows):
            try:
                yield record_of(row, layout)
            except NoTextError as error:
                raise InputError(
                    f"'{layout.text_field}' in {file.location} is not text: a row {error}. "
                    "Change --text-field."
                ) from None

    def batches(self, file: OpenText, layout: Layout) -> Iterator[Any]:
        """Columns of plain values need no parsing, and so never become Python objects here."""
        import pyarrow.compute

        if not layout.has_plain_columns:
            yield from super().batches(file, layout)
            return
        pending = []
        room = layout.reading.size
        for stored in self.stored_batches(file, layout):
            with parquet_errors(file.location, kind=layout.format.title()):
                batch = _plain_batch(stored, layout)
            sizes = pyarrow.compute.binary_length(batch["text"]).to_numpy()
            if sizes.max(initial=0) > file.limit.size:
                raise file.limit.exceeded(file.location, "in one field")
            if "group" in batch.column_names and pyarrow.types.is_large_string(batch["group"].type):
                key_sizes = pyarrow.compute.binary_length(batch["group"]).fill_null(0)
                sizes = sizes + key_sizes.to_numpy()
            while len(batch):
                ends = np.cumsum(sizes + ROW_OVERHEAD)
                count = min(int(np.searchsorted(ends, room)) + 1, len(batch))
                pending.append(batch.slice(0, count))
                room -= int(ends[count - 1])
                batch = batch.slice(count)
                sizes = sizes[count:]
                if room <= 0:
                    yield pyarrow.Table.from_batches(pending)
                    pending = []
                    room = layout.reading.size
        if pending:
            yield pyarrow.Table.from_batches(pending)


class ParquetTable(_ColumnarTable):
    """A Parquet file."""

    def recognises(self, file: OpenText, start: str, reading: ReadOptions) -> bool:
        return file.head.startswith(PARQUET_MAGIC)

    def layout(self, name: str, file: OpenText, reading: ReadOptions) -> Layout:
        with open_parquet(file.location, file.stream) as table:
            return _layout_of_schema(name, file, reading, table.schema_arrow)

    def stored_batches(self, file: OpenText, layout: Layout) -> Iterator[Any]:
        with open_parquet(file.location, file.stream) as table:
            batch_rows = min(_most_rows(layout), _rows_per_batch(table.metadata))
            columns = list(layout.columns)
            yield from table.iter_batches(batch_rows, columns=columns, use_threads=False)


class ArrowTable(_ColumnarTable):
    """Arrow's IPC file (Feather), or its IPC stream, which Hugging Face's data sets use."""

    def recognises(self, file: OpenText, start: str, reading: ReadOptions) -> bool:
        return file.head.startswith((ARROW_FILE_MAGIC, ARROW_STREAM_MAGIC))

    def layout(self, name: str, file: OpenText, reading: ReadOptions) -> Layout:
        with parquet_errors(file.location, kind="Arrow"):
            # A stream's schema is in its head, so the rest is left unread.
            reader = _open_arrow(file, io.BytesIO(file.head))
            return _layout_of_schema(name, file, reading, reader.schema)

    def stored_batches(self, file: OpenText, layout: Layout) -> Iterator[Any]:
        with parquet_errors(file.location, kind="Arrow"):
            for stored_batch in _arrow_batches(file):
                batch = stored_batch.select(layout.columns)
                batch.validate(full=True)  # pyarrow trusts the offsets in a file, even bad ones.
                for start in range(0, len(batch), _most_rows(layout)):
                    yield batch.slice(start, _most_rows(layout))


@contextmanager
def open_parquet(
    place: Location, stream: IO[bytes], remedy: str = "Fetch it again."
) -> Iterator[Any]:
    """Yield a `pyarrow.parquet.ParquetFile` that reads a little at a time, and checks it."""
    import pyarrow.parquet

    with parquet_errors(place, remedy):
        yield pyarrow.parquet.ParquetFile(
            stream, buffer_size=_READ_BYTES, pre_buffer=False, page_checksum_verification=True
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
    layout = layout_of_fields(name, file, paths, reading)
    fields = layout.fields.values()
    columns = [
        column for column in schema.names if any(_is_in_column(field, column) for field in fields)
    ]
    has_plain_columns = all(
        columns.count(field) == 1 and _is_plain(schema.field(field).type, part, layout)
        for part, field in layout.fields.items()
    )
    has_lists = any(
        _is_in_column(layout.text_field or "", column.name) and "list<" in str(column.type)
        for column in schema
    )
    return replace(
        layout, columns=columns, has_lists=has_lists, has_plain_columns=has_plain_columns
    )


def _is_in_column(field: str, column: str) -> bool:
    return field == column or field.startswith(f"{column}.")


def _is_plain(data_type: Any, part: str, layout: Layout) -> bool:
    """Whether a column can be a part of a `Record` as it is, or by a cast to strings."""
    from pyarrow import types

    if types.is_dictionary(data_type):
        data_type = data_type.value_type
    if str(data_type) in _STRING_TYPES:
        return True
    if part == "text":
        return types.is_integer(data_type) and takes_numbers(layout)
    if part == "group":
        return bool(types.is_integer(data_type))
    return types.is_integer(data_type) or types.is_timestamp(data_type) or data_type == "double"


def _plain_batch(stored: Any, layout: Layout) -> Any:
    """Rename plain columns as a block has them."""
    import pyarrow

    columns = {}
    for part, field in layout.fields.items():
        column = stored[field]
        # A slice of a dictionary or of a view would carry all the strings of its whole array.
        if pyarrow.types.is_dictionary(column.type):
            values = column.dictionary
            if str(values.type) == "string_view":
                values = values.cast(pyarrow.large_string())
            column = values.take(column.indices)
        if part == "text" or str(column.type) in _STRING_TYPES:
            column = column.cast(pyarrow.large_string())
        columns[part] = column
    if columns["text"].null_count:
        columns["text"] = columns["text"].fill_null("")
    batch = pyarrow.record_batch(columns)
    batch.validate(full=True)  # Strings may be invalid UTF-8.
    return batch


def _strings_in(items: list[Any]) -> Iterator[str]:
    for item in items:
        if isinstance(item, list):
            yield from _strings_in(item)
        elif isinstance(item, str | int):
            yield str(item)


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


def _most_rows(layout: Layout) -> int:
    return _EVENT_BATCH_ROWS if layout.group_field and layout.has_plain_columns else _BATCH_ROWS


def _rows_per_batch(metadata: Any) -> int:
    """Return how many rows fit in a batch, even in the row group with the longest rows."""
    row_bytes = 1
    for index in range(metadata.num_row_groups):
        group = metadata.row_group(index)
        row_bytes = max(row_bytes, group.total_byte_size // max(group.num_rows, 1))
    return max(1, _BATCH_BYTES // row_bytes)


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
