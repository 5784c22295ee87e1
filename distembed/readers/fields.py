"""Choosing the field that holds a record's text, in the formats that have fields."""

from __future__ import annotations

import json
import os
import re
from contextlib import suppress
from typing import Any

from distembed.errors import InputError
from distembed.readers.archives import ARCHIVE_SUFFIXES
from distembed.readers.layout import Layout, Reading
from distembed.readers.text_files import OpenText

TEXT_FIELDS = ("text", "content", "body", "sentence")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
FIRST_LINES = 10
LONGEST_TITLE = 40
JSON = json.JSONDecoder(strict=False)  # Crawls leave tabs unescaped.


def suffix_of(file: OpenText) -> str:
    name = file.location.name.lower()
    for archive in ARCHIVE_SUFFIXES:
        name = name.removesuffix(archive)
    return os.path.splitext(name)[1]


def first_lines(preview: str) -> list[str]:
    return re.split(r"\r\n|\r|\n", preview)[:FIRST_LINES]


def chosen_fields(file: OpenText, fields: list[str], reading: Reading) -> tuple[str, str | None]:
    text = _text_field(file, fields, reading.text_field)
    return text, reading.id_field and _named(file, fields, reading.id_field, "--id-field")


def json_layout(name: str, file: OpenText, reading: Reading) -> Layout:
    fields, chosen = _json_fields(file.preview().lstrip()), reading.text_field
    # A field may first appear in a later record.
    known = not chosen or chosen.lower() in map(str.lower, fields)
    text_field = _text_field(file, fields, chosen) if known else chosen
    return Layout(name, reading, text_field, reading.id_field)


def json_record(record: Any, layout: Layout) -> tuple[Any, str] | str:
    """Return the id and text of a parsed JSON value, or what is wrong with it."""
    if not isinstance(record, dict):
        return "is not a JSON object"
    for field in filter(None, (layout.text_field, layout.id_field)):
        if field not in record:
            return f"has no field '{field}'"
    text = text_of(record.get(layout.text_field))
    return (
        f"has no text in '{layout.text_field}'"
        if text is None
        else (record.get(layout.id_field), text)
    )


def text_of(value: Any) -> str | None:
    """Return a field's text, which may be null or a list of tokens, or None if it has none."""
    if isinstance(value, str | None):
        return value or ""
    if isinstance(value, list) and all(isinstance(token, str) for token in value):
        return " ".join(value)
    return None


def _json_fields(start: str) -> list[str]:
    """Return the keys of the first whole objects, or else whatever looks like a key."""
    fields: list[str] = []
    decoder, at = json.JSONDecoder(strict=False), 0
    with suppress(ValueError, RecursionError):
        for _ in range(FIRST_LINES):
            record, at = decoder.raw_decode(start, start.index("{", at))
            fields += record
    return list(dict.fromkeys(fields or re.findall(r'[{,]\s*"([^"\\]*)"\s*:', start)))


def _text_field(file: OpenText, fields: list[str], chosen: str | None) -> str:
    if chosen:
        return _named(file, fields, chosen, "--text-field")
    likely = [field for field in fields if field.lower() in TEXT_FIELDS] or fields
    if len(likely) != 1:
        raise unclear(file, fields, "--text-field")
    return likely[0]


def _named(file: OpenText, fields: list[str], name: str, flag: str) -> str:
    matches = [name] if name in fields else [f for f in fields if f.lower() == name.lower()]
    if not matches:
        raise unclear(file, fields, flag)
    return matches[0]


def unclear(file: OpenText, fields: list[str], flag: str) -> InputError:
    shown = ", ".join(field[:LONGEST_TITLE] for field in fields[:20]) or "(none)"
    return InputError(
        f"{file.location} has the fields {shown}. Name one with {flag}: by its number from 1 in a "
        "table without a header. To read every line whole, pass --input-format text."
    )
