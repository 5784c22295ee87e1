"""Tables with a row for each word: Parquet, CSV and TSV."""

from __future__ import annotations

import csv
import io
import json
from contextlib import ExitStack
from functools import partial
from typing import IO

from distembed.corpus.files.compression import PARQUET_MAGIC, open_bytes, seekable_copy
from distembed.corpus.files.own_outputs import first_bytes, first_lines
from distembed.corpus.lists.spreadsheets import as_cell
from distembed.errors import InputError
from distembed.model.exports.export import TARGET, Export, origin_of, vector_chunks, vector_lines
from distembed.model.imports.vector_tables import header_delimiter, open_parquet, table_header
from distembed.model.model import Model
from distembed.store.location import Location


def _write_parquet(model: Model, file: IO[bytes]) -> None:
    import pyarrow
    import pyarrow.parquet

    columns = {
        "word": pyarrow.string(),
        "count": pyarrow.int64(),
        "vector": pyarrow.list_(pyarrow.float32(), model.dim),
    }
    schema = pyarrow.schema(columns, metadata={"distembed": json.dumps(origin_of(model))})
    with pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for rows, chunk in vector_chunks(model):
            words = model.words[rows]
            if model.internal.has_estimated_counts:
                counts = pyarrow.nulls(len(words), pyarrow.int64())
            else:
                counts = pyarrow.array(model.counts[rows])
            vectors = pyarrow.FixedSizeListArray.from_arrays(chunk.reshape(-1), model.dim)
            writer.write_table(pyarrow.table([words, counts, vectors], schema=schema))


def _is_parquet_export(place: Location) -> bool:
    """Go by the columns. Not every export records its origin, and added columns are a user's."""
    if not first_bytes(place).startswith(PARQUET_MAGIC):
        return False
    try:
        with ExitStack() as stack:
            file, compression, _ = stack.enter_context(open_bytes(place))
            if compression:
                file = stack.enter_context(seekable_copy(file))
            table = stack.enter_context(open_parquet(place, file))
            return table.schema_arrow.names == ["word", "count", "vector"]
    except InputError:
        return False


def _write_delimited(model: Model, file: IO[bytes], delimiter: str) -> None:
    file.write(_delimited_line(table_header(model.dim), delimiter))
    for word, numbers in zip(model.words, vector_lines(model, " "), strict=True):
        fields = [as_cell(word), *numbers.split()]
        file.write(_delimited_line(fields, delimiter))


def _delimited_line(fields: list[str], delimiter: str) -> bytes:
    line = io.StringIO()
    csv.writer(line, delimiter=delimiter).writerow(fields)
    # Unix tools would take the carriage return for a part of the last number.
    return line.getvalue().removesuffix("\r\n").encode() + b"\n"


def _is_delimited_export(place: Location, delimiter: str) -> bool:
    lines = first_lines(place, 1)
    return bool(lines) and header_delimiter(lines[0]) == delimiter


def _delimited_format(ending: str, delimiter: str) -> Export:
    return Export(
        f"vectors.{ending}",
        files={TARGET: partial(_write_delimited, delimiter=delimiter)},
        names=rf"\.{ending}$",
        recognises=partial(_is_delimited_export, delimiter=delimiter),
    )


PARQUET = Export(
    "vectors.parquet",
    files={TARGET: _write_parquet},
    names=r"\.parquet$",
    recognises=_is_parquet_export,
)
CSV = _delimited_format("csv", ",")
TSV = _delimited_format("tsv", "\t")
