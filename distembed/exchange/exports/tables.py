"""CSV and TSV tables, with a word and its numbers in each row."""

import csv
import io
from functools import partial
from typing import IO

from distembed.exchange.export_files import Export, vector_lines
from distembed.model.model import Model
from distembed.readers.signatures import first_lines
from distembed.readers.vector_tables import as_cell, header_delimiter, table_header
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
