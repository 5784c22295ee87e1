"""The rows below the header of a table that is in memory."""

import csv
import re
from collections.abc import Iterator, Sequence

from distembed.corpus.files.text_files import LONGEST_RECORD
from distembed.errors import InputError
from distembed.store.location import Location

# A field in quotes, within which every quote is doubled.
_QUOTED_FIELD = re.compile(r'"((?:[^"]|"")*)"')


def table_rows(
    location: Location, lines: Sequence[str], start: int, delimiter: str, width: int
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row that is not empty, after the number of its last line, counted from 1.

    The rows begin at `lines[start]`. A row may have fewer than `width` fields, but any further
    ones must be empty. `location` is for messages.
    """
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_RECORD))
    body = lines[start:]
    # Published TSV has stray quotes. If every line is a whole row, none can span lines.
    ignores_quotes = delimiter == "\t" and all(
        line.count("\t") == width - 1 for line in body if line
    )
    reader = csv.reader(
        (f"{line}\n" for line in body),
        delimiter=delimiter,
        quoting=csv.QUOTE_NONE if ignores_quotes else csv.QUOTE_MINIMAL,
        strict=True,
    )
    try:
        for fields in reader:
            if any(fields[width:]):
                raise csv.Error("too many fields")
            if not any(field.strip() for field in fields):
                continue
            if ignores_quotes:
                fields = [unquoted(field) for field in fields]
            yield start + reader.line_num, fields
    except csv.Error:
        raise InputError(
            f"Line {start + reader.line_num} of {location} does not fit its header. Put quotes "
            "around a text that holds the separator, and double those within it."
        ) from None


def unquoted(field: str) -> str:
    """Remove a field's quotes if they are valid CSV, and otherwise leave it as it is."""
    quoted = _QUOTED_FIELD.fullmatch(field)
    if quoted is None:
        return field
    return quoted[1].replace('""', '"')
