"""Choosing the field that holds a record's text, in the formats that have fields."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

from distembed.corpus.files.archives import ARCHIVE_SUFFIXES, COLUMNAR_MAGICS
from distembed.corpus.files.text_files import OpenText
from distembed.corpus.formats.json_stream import JSON, dotted, leaf_paths
from distembed.corpus.formats.layout import Layout, Reading
from distembed.corpus.formats.record_paths import NoTextError, text_at, text_paths, values_at
from distembed.errors import InputError
from distembed.store.location import Location

TEXT_FIELDS = ("text", "content", "body", "sentence")
# BEIR's records have this id, a title and a text.
BEIR_ID = "_id"
ID_FIELDS = (BEIR_ID, "id", "qid", "query_id", "query-id", "doc_id", "docid", "docno")
_NESTED_FIELDS = (*TEXT_FIELDS, "tokens")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
FIRST_LINES = 10
LONGEST_TITLE = 40


def suffix_of(file: OpenText) -> str:
    return _suffix(file.location)


@lru_cache(maxsize=64)  # Every format asks.
def _suffix(location: Location) -> str:
    name = location.name.lower()
    for archive in ARCHIVE_SUFFIXES:
        name = name.removesuffix(archive)
    return os.path.splitext(name)[1]


def first_lines(preview: str) -> list[str]:
    return preview.replace("\r\n", "\n").replace("\r", "\n").split("\n", FIRST_LINES)[:FIRST_LINES]


def chosen_fields(file: OpenText, fields: list[str], reading: Reading) -> tuple[str, str | None]:
    text = _text_field(file, fields, reading.text_field)
    if reading.id_field:
        return text, _named(file, fields, reading.id_field, "--id-field")
    return text, _detected_id_field(file, fields, text, reading)


def _detected_id_field(
    file: OpenText, fields: list[str], text_field: str, reading: Reading
) -> str | None:
    """Return the field with the ids that a file gives its records, where rows are wanted."""
    if not reading.whole_rows:
        return None
    if fields == ["1", "2"] and text_field == "2" and "\t" in first_lines(file.preview())[0]:
        return "1"  # An id, a tab and a text, as in MS MARCO.
    by_name = {field.lower(): field for field in fields if field != text_field}
    parent = text_field.lower().rpartition(".")[0]
    names = [*ID_FIELDS, *(f"{parent}.{name}" for name in ID_FIELDS)]
    return next((by_name[name] for name in names if name in by_name), None)


def json_layout(name: str, file: OpenText, reading: Reading) -> Layout:
    fields, chosen = _json_fields(file.preview().lstrip()), reading.text_field
    # A field may first appear in a later record.
    later = chosen and not _below(fields, chosen)
    text = chosen if chosen and later else _text_field(file, fields, chosen)
    id_field = reading.id_field or _detected_id_field(file, fields, text, reading)
    return Layout(name, reading, text, id_field)


def record_of(value: Any, layout: Layout) -> tuple[Any, str] | str:
    """Return the id and text of a parsed record, or what is wrong with it."""
    path = layout.text_field or ""
    try:
        if value is None and path:
            return "is not a JSON object"
        names = values_at(value, layout.id_field) if layout.id_field else [None]
        if not names and layout.reading.id_field:
            return f"has no field '{layout.id_field}'"
        return next(iter(names), None), _beir_title(value, layout) + text_at(value, path)
    except NoTextError as error:
        return str(error)


def _beir_title(record: Any, layout: Layout) -> str:
    """BEIR searches a document's title along with its text, and so does `evaluate`."""
    if layout.id_field != BEIR_ID or layout.reading.text_field or not isinstance(record, dict):
        return ""
    title = record.get("title")
    return f"{title} " if title and layout.text_field != "title" else ""


def _json_fields(start: str) -> list[str]:
    """Return the paths in the first whole objects, or else as far as the start can be parsed."""
    if re.match(r'[\[\s]*["\d]', start):
        return [""]
    fields: list[str] = []
    at = 0
    with suppress(ValueError, RecursionError):
        for _ in range(FIRST_LINES):
            record, at = JSON.raw_decode(start, start.index("{", at))
            fields += text_paths(record)
    fields = fields or [dotted(path) for path in leaf_paths(start)]
    return list(dict.fromkeys(fields or re.findall(r'[{,]\s*"([^"\\]*)"\s*:', start)))


def _below(fields: list[str], path: str) -> list[str]:
    return [own for own in fields if f"{own.lower()}.".startswith(f"{path.lower()}.")]


def _text_field(file: OpenText, fields: list[str], chosen: str | None) -> str:
    """A path that stops short of the text goes on as if none were given."""
    if chosen and (chosen.lower() in map(str.lower, fields) or not _below(fields, chosen)):
        return _named(file, fields, chosen, "--text-field")
    fields = _below(fields, chosen) if chosen else fields
    choices = (
        [field for field in fields if field.lower() in TEXT_FIELDS],
        [field for field in fields if field.lower().rpartition(".")[2] in _NESTED_FIELDS],
        fields,
    )
    if len(likely := next(filter(None, choices), [])) != 1:
        raise unclear(file, fields, "--text-field")
    return likely[0]


def _named(file: OpenText, fields: list[str], name: str, flag: str) -> str:
    matches = [name] if name in fields else [f for f in fields if f.lower() == name.lower()]
    if not matches and re.sub(r"\.\d+\b", "", name) not in fields:
        raise unclear(file, fields, flag)
    return matches[0] if matches else name


def unclear(file: OpenText, fields: list[str], flag: str) -> InputError:
    shown = ", ".join(field[: 2 * LONGEST_TITLE] for field in fields[:20]) or "(none)"
    advice = (
        ": by its number from 1 in a table without a header. To read every line whole, pass "
        "--input-format text"
    )
    is_delimited = not file.head.lstrip().startswith((b"{", b"[", *COLUMNAR_MAGICS))
    return InputError(
        f"{file.location} has the fields {shown}. Name one with {flag}{advice * is_delimited}."
    )
