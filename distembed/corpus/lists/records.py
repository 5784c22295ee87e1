"""The records of a small file, in JSON or in a table with a header, all in one form."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from distembed.corpus.formats.fields import BEIR_ID
from distembed.corpus.formats.record_paths import JSON, NoTextError, decode_line
from distembed.corpus.tables import Table, title_key
from distembed.errors import InputError
from distembed.store.location import Location

# What looks like an id rather than a text.
PLAIN_ID = re.compile(r"\S*\d\S*")

_JSON_LINE = re.compile(r'\{\s*"')
# The start of an array, or of an object that is spread over lines.
_JSON_DOCUMENT = re.compile(r'\[\s*(\{|"[^"]*"\s*[,\]])|\{ *\n')


class KeyedRecord(NamedTuple):
    """A record's place, such as "Line 3", and its fields by their `title_key`."""

    place: str
    fields: Mapping[str, Any]

    @classmethod
    def of(cls, place: str, fields: Iterable[tuple[str, Any]]) -> "KeyedRecord":
        # BEIR's "_id" keeps its name, since a record may have an "id" too.
        keyed = {name if name == BEIR_ID else title_key(name): value for name, value in fields}
        return cls(place, keyed)

    def first_value(self, keys: Iterable[str]) -> Any:
        """Return the first of these fields that has a value, or None."""
        return next((self.fields[key] for key in keys if self.fields.get(key) is not None), None)


def table_records(table: Table, titles: Sequence[str]) -> list[KeyedRecord]:
    """Return a table's rows, given what to call its columns."""
    rows = table.cells(*range(len(titles)))
    return [KeyedRecord.of(f"Line {number}", zip(titles, row, strict=True)) for number, row in rows]


def json_records(location: Location, lines: list[str]) -> list[KeyedRecord]:
    """Read JSON Lines, an array of records or of texts, or an object with texts by their ids.

    Return nothing if the file does not start as JSON does.
    """
    filled = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    start = "\n".join(line for _, line in filled[:3]).lstrip(" ")
    if _JSON_DOCUMENT.match(start):
        return _document_records(location, "\n".join(lines))
    if _JSON_LINE.match(start):
        return [_line_record(location, number, line) for number, line in filled]
    return []


def _line_record(location: Location, number: int, line: str) -> KeyedRecord:
    try:
        return KeyedRecord.of(f"Line {number}", decode_line(line).items())
    except (NoTextError, AttributeError):
        raise InputError(f"Line {number} of {location} is not a JSON object. Fix it.") from None


def _document_records(location: Location, content: str) -> list[KeyedRecord]:
    try:
        document = JSON.decode(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{location} is not valid JSON ({error}). Fix it.") from None
    if isinstance(document, dict):
        document = [{"id": name, "text": text} for name, text in document.items()]
    items = (item if isinstance(item, dict) else {"text": item} for item in document)
    return [KeyedRecord.of(f"Record {n}", item.items()) for n, item in enumerate(items, 1)]
