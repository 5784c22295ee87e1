"""The rows below the header of a table that is in memory."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import Literal

from distembed.corpus.files.text_files import LONGEST_RECORD
from distembed.errors import InputError
from distembed.store.location import Location


def table_rows(
    location: Location, lines: Sequence[str], start: int, delimiter: str, width: int
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row that is not empty, with the number of its last line."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_RECORD))
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL
    if delimiter == "\t" and all(line.count("\t") == width - 1 for line in lines[start:] if line):
        quoting = csv.QUOTE_NONE  # Published files have stray quotes.
    rows = csv.reader(
        (f"{line}\n" for line in lines[start:]), delimiter=delimiter, quoting=quoting, strict=True
    )
    try:
        for fields in rows:
            if any(fields[width:]):
                raise csv.Error
            if any(map(str.strip, fields)):
                yield start + rows.line_num, [unquoted(f) for f in fields] if quoting else fields
    except csv.Error:
        raise InputError(
            f"Line {start + rows.line_num} of {location} does not fit its header. Put quotes "
            "around a text that holds the separator, and double those within it."
        ) from None


def unquoted(field: str) -> str:
    found = re.fullmatch(r'"((?:[^"]|"")*)"', field)
    return found[1].replace('""', '"') if found else field
