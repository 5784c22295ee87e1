"""A Parquet table."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from distembed.errors import InputError
from distembed.readers.archives import PARQUET_MAGIC
from distembed.readers.fields import chosen_fields, text_of
from distembed.readers.layout import Layout, Reading, Record, TableFormat
from distembed.readers.text_files import OpenText
from distembed.store.location import Location

_BATCH_BYTES, _BATCH_ROWS = 1 << 22, 1024


class ParquetTable(TableFormat):
    def recognises(self, file: OpenText, start: str, reading: Reading) -> bool:
        return file.head.startswith(PARQUET_MAGIC)

    def layout(self, name: str, file: OpenText, reading: Reading) -> Layout:
        with parquet_errors(file.location):
            fields = open_parquet(file).schema_arrow.names
        return Layout(name, reading, *chosen_fields(file, fields, reading))

    def records(self, file: OpenText, layout: Layout) -> Iterator[Record]:
        text_field, id_field = layout.text_field, layout.id_field
        columns, table = (
            list(dict.fromkeys(filter(None, [text_field, id_field]))),
            open_parquet(file),
        )
        with parquet_errors(file.location):
            groups = map(table.metadata.row_group, range(table.num_row_groups))
            row_bytes = max((g.total_byte_size // max(g.num_rows, 1) for g in groups), default=1)
            rows = max(1, min(_BATCH_ROWS, _BATCH_BYTES // max(row_bytes, 1)))
            for batch in table.iter_batches(rows, columns=columns, use_threads=False):
                names = batch[id_field].to_pylist() if id_field else [None] * len(batch)
                for name, value in zip(names, batch[text_field].to_pylist(), strict=True):
                    if (text := text_of(value)) is None:
                        raise InputError(
                            f"'{text_field}' in {file.location} is not text. Change --text-field."
                        )
                    yield name, text


def open_parquet(file: OpenText) -> Any:
    import pyarrow.parquet

    with parquet_errors(file.location):
        return pyarrow.parquet.ParquetFile(
            file.stream, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
        )


@contextmanager
def parquet_errors(place: Location, remedy: str = "Fetch it again.") -> Iterator[None]:
    import pyarrow

    try:
        yield
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError, KeyError) as error:
        if isinstance(error, ConnectionError):
            raise
        cause = " ".join(str(error).split())
        raise InputError(f"{place} is not whole Parquet ({cause}). {remedy}") from None
