"""Recognising a corpus file's format, and the field that holds its text."""

import csv
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from distembed.errors import InputError
from distembed.options import FileOptions
from distembed.text.opening import ARCHIVE_SUFFIXES, PARQUET_MAGIC, OpenText, open_parquet

_TEXT_FIELDS = ("text", "content", "body", "sentence")
_TABLE_SUFFIXES = {".csv": ",;\t|", ".tsv": "\t", ".tab": "\t"}
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_LINES_BEFORE_HEADER = 10
_LONGEST_TITLE = 40


@dataclass(frozen=True)
class Reading:
    """The user's choices for reading.

    Attributes
    ----------
    size
        Bytes in a block.
    unit
        "line", "paragraph" or "sentence". None takes lines, or whole records as rows.
    splits
        Whether lines are split into sentences.
    whole_rows
        Whether a block must not end within a line.
    """

    size: int
    encoding: str | None = None
    format: str | None = None
    text_field: str | None = None
    id_field: str | None = None
    unit: str | None = None
    splits: bool = False
    whole_rows: bool = False

    @classmethod
    def of(cls, options: FileOptions, size: int, **more: Any) -> Self:
        chosen = options.encoding, options.input_format, options.text_field
        return cls(size, *chosen, unit=options.unit, splits=options.splits_sentences, **more)


@dataclass(frozen=True)
class Layout:
    """What was detected about one file. A table's `header_line` is -1 if it has no header."""

    format: str
    reading: Reading
    text_field: str | None = None
    id_field: str | None = None
    delimiter: str = ""
    header_line: int = -1
    columns: tuple[str, ...] = ()

    @property
    def is_table(self) -> bool:
        return self.format in ("csv", "parquet")

    @property
    def joins_lines(self) -> bool:
        """Only plain text is hard-wrapped. In other formats, a line is a paragraph already."""
        return self.format == "text" and self.reading.unit in ("paragraph", "sentence")


def detect_layout(file: OpenText, reading: Reading) -> Layout:
    kind = reading.format or _format_of(file, reading)
    if kind == "csv":
        return _table_layout(file, reading)
    if kind == "jsonl":
        fields = list(dict.fromkeys(re.findall(r'[{,]\s*"([^"\\]*)"\s*:', file.preview())))
        return Layout(
            kind, reading, reading.text_field or _text_field(file, fields, None), reading.id_field
        )
    if kind == "parquet":
        fields = open_parquet(file).schema_arrow.names
        return Layout(kind, reading, *_fields(file, fields, reading))
    if reading.id_field:
        raise InputError(
            f"{file.location} is read as {kind}, which has no --id-field. Drop the flag."
        )
    return Layout(kind, reading)


def _format_of(file: OpenText, reading: Reading) -> str:
    start = file.preview().lstrip()
    if file.head.startswith(PARQUET_MAGIC):
        return "parquet"
    if re.match(r"<doc [^\r\n]*>[ \t]*[\r\n]", start):
        return "wikiextractor"
    if re.match(r"(<[?!][^>]*>\s*|]>\s*)*<(mediawiki|page)[\s>]", start):
        return "mediawiki"
    if re.match(r'\[\s*\{\s*"[^"]*"\s*:', start):
        raise InputError(f"{file.location} is one JSON array. Save it with an object on each line.")
    if re.match(r'\{\s*"[^"]*"\s*:', start) or (start and _suffix(file) in _JSON_SUFFIXES):
        return "jsonl"
    header = _find_header(_first_lines(start)[:1], ",;\t|", reading.text_field)
    # Prose may well hold ", text,", but not as its only use of spaces.
    plausible = header and len(header[2]) > 1 and not re.search(r"\w, \w", start.splitlines()[0])
    return "csv" if start and (_suffix(file) in _TABLE_SUFFIXES or plausible) else "text"


def _suffix(file: OpenText) -> str:
    name = file.location.name.lower()
    for archive in ARCHIVE_SUFFIXES:
        name = name.removesuffix(archive)
    return os.path.splitext(name)[1]


def _first_lines(preview: str) -> list[str]:
    return re.split(r"\r\n|\r|\n", preview)[:_LINES_BEFORE_HEADER]


def _split(line: str, delimiter: str) -> list[str]:
    return [field.strip() for field in next(csv.reader([line], delimiter=delimiter), [])]


def _find_header(
    lines: Sequence[str], delimiters: str, text_field: str | None
) -> tuple[int, str, list[str]] | None:
    """Return the first line that names a text column, with its delimiter and fields."""
    wanted = {text_field.lower()} if text_field else set(_TEXT_FIELDS)
    for number, line in enumerate(lines):
        for delimiter in delimiters:
            fields = _split(line, delimiter)
            named = wanted & {field.lower() for field in fields}
            if named and (text_field or max(map(len, fields)) <= _LONGEST_TITLE):
                return number, delimiter, fields
    return None


def _table_layout(file: OpenText, reading: Reading) -> Layout:
    lines, delimiters = _first_lines(file.preview()), _TABLE_SUFFIXES.get(_suffix(file), ",;\t|")
    numbered = (reading.text_field or "").isdecimal()
    if not numbered and (header := _find_header(lines, delimiters, reading.text_field)):
        line, delimiter, columns = header
    else:
        filled = [line for line in lines if line.strip()] or [""]
        delimiter = max(delimiters, key=lambda mark: min(len(_split(x, mark)) for x in filled))
        first = _split(filled[0], delimiter)
        if not numbered:
            raise _unclear(file, first, "--text-field")
        line, columns = -1, [str(number + 1) for number in range(len(first))]
    return Layout("csv", reading, *_fields(file, columns, reading), delimiter, line, tuple(columns))


def _fields(file: OpenText, fields: list[str], reading: Reading) -> tuple[str, str | None]:
    text = _text_field(file, fields, reading.text_field)
    return text, reading.id_field and _named(file, fields, reading.id_field, "--id-field")


def _text_field(file: OpenText, fields: list[str], chosen: str | None) -> str:
    if chosen:
        return _named(file, fields, chosen, "--text-field")
    likely = [field for field in fields if field.lower() in _TEXT_FIELDS] or fields
    if len(likely) != 1:
        raise _unclear(file, fields, "--text-field")
    return likely[0]


def _named(file: OpenText, fields: list[str], name: str, flag: str) -> str:
    matches = [name] if name in fields else [f for f in fields if f.lower() == name.lower()]
    if not matches:
        raise _unclear(file, fields, flag)
    return matches[0]


def _unclear(file: OpenText, fields: list[str], flag: str) -> InputError:
    shown = ", ".join(field[:_LONGEST_TITLE] for field in fields[:20])
    return InputError(
        f"{file.location} has the fields {shown}. Name one with {flag}: by its number from 1 in a "
        "table without a header. To read every line whole, pass --input-format text."
    )
