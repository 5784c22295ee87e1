"""A Parquet table."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from distembed.corpus.files.archives import ARROW_MAGICS, PARQUET_MAGIC
from distembed.corpus.files.text_files import OpenText
from distembed.corpus.formats.fields import chosen_fields, record_of
from distembed.corpus.formats.layout import Layout, Reading, Record, TableFormat
from distembed.errors import InputError
from distembed.store.location import Location

_BATCH_BYTES, BATCH_ROWS = 1 << 22, 1024


class ParquetTable(TableFormat):
    is_binary = has_fields = True

    def recognises(self, file: OpenText, start: str, reading: Reading) -> bool:
        return file.head.startswith(PARQUET_MAGIC)

    def layout(self, name: str, file: OpenText, reading: Reading) -> Layout:
        with parquet_errors(file.location):
            return columnar_layout(name, file, reading, open_parquet(file).schema_arrow)

    def records(self, file: OpenText, layout: Layout) -> Iterator[Record]:
        table = open_parquet(file)
        with parquet_errors(file.location):
            groups = map(table.metadata.row_group, range(table.num_row_groups))
            row_bytes = max((g.total_byte_size // max(g.num_rows, 1) for g in groups), default=1)
            rows = max(1, min(BATCH_ROWS, _BATCH_BYTES // max(row_bytes, 1)))
            for batch in table.iter_batches(rows, columns=list(layout.columns), use_threads=False):
                yield from batch_records(batch, file, layout)


def columnar_layout(name: str, file: OpenText, reading: Reading, schema: Any) -> Layout:
    paths = [path for field in schema for path in _paths(field.name, field.type)]
    chosen = chosen_fields(file, paths, reading)
    columns = [n for n in schema.names if any(f"{own}.".startswith(f"{n}.") for own in chosen)]
    return Layout(name, reading, *chosen, columns=columns)


def batch_records(batch: Any, file: OpenText, layout: Layout) -> Iterator[Record]:
    for row in batch.to_pylist():
        if isinstance(record := record_of(row, layout), str):
            raise InputError(
                f"'{layout.text_field}' in {file.location} is not text. Change --text-field."
            )
        yield record


def _paths(path: str, kind: Any) -> Iterator[str]:
    import pyarrow.types

    while kind.num_fields == 1 and not pyarrow.types.is_struct(kind):
        kind = kind.field(0).type
    if not pyarrow.types.is_struct(kind):
        yield path
    for field in kind if pyarrow.types.is_struct(kind) else ():
        yield from _paths(f"{path}.{field.name}", field.type)


def open_parquet(file: OpenText) -> Any:
    import pyarrow.parquet

    with parquet_errors(file.location):
        return pyarrow.parquet.ParquetFile(
            file.stream, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
        )


@contextmanager
def parquet_errors(
    place: Location, remedy: str = "Fetch it again.", kind: str = "Parquet"
) -> Iterator[None]:
    import pyarrow

    try:
        yield
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError, KeyError) as error:
        if isinstance(error, ConnectionError):
            raise
        cause = " ".join(str(error).split())
        raise InputError(f"{place} is not whole {kind} ({cause}). {remedy}") from None


class ArrowTable(TableFormat):
    is_binary = has_fields = True

    def recognises(self, file: OpenText, start: str, reading: Reading) -> bool:
        return file.head.startswith(ARROW_MAGICS)

    def layout(self, name: str, file: OpenText, reading: Reading) -> Layout:
        with parquet_errors(file.location, kind="Arrow"):
            return columnar_layout(name, file, reading, _opened(file, io.BytesIO(file.head)).schema)

    def records(self, file: OpenText, layout: Layout) -> Iterator[Record]:
        with parquet_errors(file.location, kind="Arrow"):
            reader = _opened(file, file.rewound())
            is_file = hasattr(reader, "get_batch")
            for whole in (
                map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader
            ):
                (batch := whole.select(layout.columns)).validate(full=True)
                for start in range(0, len(batch), BATCH_ROWS):
                    yield from batch_records(batch.slice(start, BATCH_ROWS), file, layout)


def _opened(file: OpenText, stream: Any) -> Any:
    import pyarrow.ipc

    if file.head.startswith(ARROW_MAGICS[0]):
        return pyarrow.ipc.open_file(file.stream)
    return pyarrow.ipc.open_stream(stream)
