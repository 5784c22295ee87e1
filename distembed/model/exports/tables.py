"""CSV and TSV tables, with a word and its numbers in each row."""

from __future__ import annotations

import csv
import io
import json
from contextlib import ExitStack
from functools import partial
from typing import IO

from distembed.corpus.files.archives import PARQUET_MAGIC, open_bytes
from distembed.corpus.files.own_outputs import first_bytes, first_lines
from distembed.corpus.lists.spreadsheets import as_cell
from distembed.errors import InputError
from distembed.model.exports.export import Export, origin_of, vector_chunks, vector_lines
from distembed.model.imports.vector_tables import (
    header_delimiter,
    open_parquet,
    seekable_copy,
    table_header,
)
from distembed.model.model import Model
from distembed.store.location import Location


def _save(model: Model, file: IO[bytes], delimiter: str) -> None:
    file.write(_row(table_header(model.dim), delimiter))
    for word, numbers in zip(model.words, vector_lines(model, " "), strict=True):
        file.write(_row([as_cell(word), *numbers.split()], delimiter))


def _row(fields: list[str], delimiter: str) -> bytes:
    line = io.StringIO()
    csv.writer(line, delimiter=delimiter).writerow(fields)
    # Unix tools would take the carriage return for a part of the last number.
    return line.getvalue().removesuffix("\r\n").encode() + b"\n"


def _recognises(place: Location, delimiter: str) -> bool:
    lines = first_lines(place, 1)
    return bool(lines) and header_delimiter(lines[0]) == delimiter


def _table(ending: str, delimiter: str) -> Export:
    return Export(
        f"vectors.{ending}",
        {"": partial(_save, delimiter=delimiter)},
        names=rf"\.{ending}$",
        recognises=partial(_recognises, delimiter=delimiter),
    )


CSV = _table("csv", ",")
TSV = _table("tsv", "\t")


def _parquet(model: Model, file: IO[bytes]) -> None:
    import pyarrow
    import pyarrow.parquet

    dim = model.dim
    vector = pyarrow.list_(pyarrow.float32(), dim)
    columns = {"word": pyarrow.string(), "count": pyarrow.int64(), "vector": vector}
    schema = pyarrow.schema(columns, {"distembed": json.dumps(origin_of(model))})
    with pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for span, rows in vector_chunks(model):
            vectors = pyarrow.FixedSizeListArray.from_arrays(rows.reshape(-1), dim)
            counts = (
                [None] * len(rows) if model.internal.has_estimated_counts else model.counts[span]
            )
            writer.write_table(pyarrow.table([model.words[span], counts, vectors], schema=schema))


def _recognises_parquet(place: Location) -> bool:
    """Go by the columns, since release 0.2 recorded no origin, and added columns are a user's."""
    if not first_bytes(place).startswith(PARQUET_MAGIC):
        return False
    try:
        with ExitStack() as stack:
            file, compression, _ = stack.enter_context(open_bytes(place))
            if compression:
                file = stack.enter_context(seekable_copy(file))
            schema = stack.enter_context(open_parquet(place, file)).schema_arrow
    except InputError:
        return False
    return schema.names == ["word", "count", "vector"]


PARQUET = Export(
    "vectors.parquet", {"": _parquet}, names=r"\.parquet$", recognises=_recognises_parquet
)
