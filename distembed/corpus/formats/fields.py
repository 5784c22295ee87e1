"""Choosing the fields that hold a record's text and its id, in the formats that have fields.

A field is named by its dotted path. Names match whatever their case.
"""

from __future__ import annotations

import re
from typing import Any

from distembed.corpus.files.compression import COLUMNAR_MAGICS
from distembed.corpus.files.text_files import OpenText
from distembed.corpus.formats.layout import Layout, ReadOptions, Record
from distembed.corpus.formats.record_paths import NoTextError, text_at, values_at
from distembed.errors import InputError

# The usual names of the text, where the user names no field.
TEXT_FIELDS = ("text", "content", "body", "sentence")
# Failing those, a path may end in one of these.
_NESTED_TEXT_FIELDS = (*TEXT_FIELDS, "tokens")
# BEIR's records have this id, a title and a text.
BEIR_ID = "_id"
# The usual names of the id, the likeliest first.
ID_FIELDS = (BEIR_ID, "id", "qid", "query_id", "query-id", "doc_id", "docid", "docno")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
# How many lines or records at the start of a file are looked at for its fields.
PREVIEW_LINES = 10
# A column's title has at most so many characters. Anything longer is data.
LONGEST_TITLE = 40
# How many fields a message lists.
_FIELDS_SHOWN = 20


def choose_fields(
    file: OpenText, fields: list[str], reading: ReadOptions
) -> tuple[str, str | None]:
    """Return which of a table's `fields` hold the text and, if any does, the id."""
    text_field = choose_text_field(file, fields, reading.text_field)
    if reading.id_field:
        return text_field, _require_field(file, fields, reading.id_field, "--id-field")
    return text_field, detect_id_field(file, fields, text_field, reading)


def choose_text_field(file: OpenText, fields: list[str], given: str | None) -> str:
    """Return the field that the user gave, or else the only likely one.

    If the given path stops short of the text, the search goes on among the fields below it.
    """
    if given:
        is_exact = any(field.lower() == given.lower() for field in fields)
        below = fields_below(fields, given)
        if is_exact or not below:
            return _require_field(file, fields, given, "--text-field")
        fields = below

    likely = [field for field in fields if field.lower() in TEXT_FIELDS]
    if not likely:
        likely = [field for field in fields if _last_step(field) in _NESTED_TEXT_FIELDS]
    if not likely:
        likely = fields
    if len(likely) != 1:
        raise unclear_field_error(file, fields, "--text-field")
    return likely[0]


def detect_id_field(
    file: OpenText, fields: list[str], text_field: str, reading: ReadOptions
) -> str | None:
    """Return the field with the ids that a file gives its records, where rows are wanted."""
    if not reading.whole_rows:
        return None
    if fields == ["1", "2"] and text_field == "2" and "\t" in preview_lines(file.preview())[0]:
        return "1"  # An id, a tab and a text, as in MS MARCO.

    by_lower_case = {field.lower(): field for field in fields if field != text_field}
    # Look at the top of the record first, and then beside the text.
    parent = text_field.lower().rpartition(".")[0]
    beside_text = [f"{parent}.{name}" for name in ID_FIELDS]
    for name in [*ID_FIELDS, *beside_text]:
        if name in by_lower_case:
            return by_lower_case[name]
    return None


def record_of(value: Any, layout: Layout) -> Record:
    """Return the id and the text of a parsed record, or raise `NoTextError`."""
    text_field = layout.text_field or ""
    if value is None and text_field:
        raise NoTextError("is not a JSON object")

    record_id = None
    if layout.id_field:
        ids = values_at(value, layout.id_field)
        if ids:
            record_id = ids[0]
        elif layout.reading.id_field:  # An id that was only detected may be missing.
            raise NoTextError(f"has no field '{layout.id_field}'")
    return record_id, _beir_title(value, layout) + text_at(value, text_field)


def fields_below(fields: list[str], path: str) -> list[str]:
    """Return the fields that are at a path or nested within it."""
    prefix = f"{path.lower()}."
    return [field for field in fields if f"{field.lower()}.".startswith(prefix)]


def preview_lines(preview: str) -> list[str]:
    """Return the first few lines of a file's start. The last may be cut short."""
    text = preview.replace("\r\n", "\n").replace("\r", "\n")
    return text.split("\n", PREVIEW_LINES)[:PREVIEW_LINES]


def unclear_field_error(file: OpenText, fields: list[str], flag: str) -> InputError:
    """Return the error that lists a file's fields, and asks for one to be named with `flag`."""
    names = [field[: 2 * LONGEST_TITLE] for field in fields[:_FIELDS_SHOWN]]
    shown = ", ".join(names) or "(none)"
    request = f"{file.location} has the fields {shown}. Name one with {flag}"
    is_json_or_columnar = file.head.lstrip().startswith((b"{", b"[", *COLUMNAR_MAGICS))
    if is_json_or_columnar:
        return InputError(f"{request}.")
    return InputError(
        f"{request}: by its number from 1 in a table without a header. To read every line whole, "
        "pass --input-format text."
    )


def _last_step(field: str) -> str:
    return field.lower().rpartition(".")[2]


def _require_field(file: OpenText, fields: list[str], name: str, flag: str) -> str:
    """Return a name that the user gave as the file spells it, or raise if the file lacks it."""
    if name in fields:
        return name
    for field in fields:
        if field.lower() == name.lower():
            return field
    # A number picks an item of a list, as in "turns.0.text", and is no part of a field's path.
    if re.sub(r"\.\d+\b", "", name) in fields:
        return name
    raise unclear_field_error(file, fields, flag)


def _beir_title(record: Any, layout: Layout) -> str:
    """Return the title to put before a text. BEIR searches both, and so does `evaluate`."""
    if layout.id_field != BEIR_ID or layout.reading.text_field or not isinstance(record, dict):
        return ""
    title = record.get("title")
    if not title or layout.text_field == "title":
        return ""
    return f"{title} "
