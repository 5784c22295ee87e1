"""An Arrow stream or file, as Hugging Face's data sets and Feather are stored."""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import Any

from distembed.readers.archives import ARROW_MAGICS
from distembed.readers.formats.parquet_table import (
    BATCH_ROWS,
    batch_records,
    columnar_layout,
    parquet_errors,
)
from distembed.readers.layout import Layout, Reading, Record, TableFormat
from distembed.readers.text_files import OpenText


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
