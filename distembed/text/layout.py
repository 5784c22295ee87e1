"""Recognising a corpus file's format, and the field that holds its text."""

import csv
import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from distembed.errors import InputError
from distembed.options import FileOptions
from distembed.text.archives import ARCHIVE_SUFFIXES, PARQUET_MAGIC
from distembed.text.opening import OpenText
from distembed.text.parquet import open_parquet, parquet_errors

_TEXT_FIELDS = ("text", "content", "body", "sentence")
_TABLE_SUFFIXES = {".csv": ",;\t|", ".tsv": "\t,;", ".tab": "\t,;"}
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_JSON_LINE = re.compile(r'\{\s*"[^"]*"\s*:')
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
    skip_bad: bool = False

    @property
    def skips_files(self) -> bool:
        """Where rows are numbered, a file that is left out would shift them unseen."""
        return self.skip_bad and not self.whole_rows

    @classmethod
    def of(cls, options: FileOptions, size: int, **more: Any) -> Self:
        chosen = options.encoding, options.input_format, options.text_field
        more |= {"unit": options.unit, "skip_bad": options.skip_bad}
        return cls(size, *chosen, splits=options.splits_sentences, **more)


@dataclass(frozen=True)
class Layout:
    """What was detected about one file. A table's `header_line` is -1 if it has no header."""

    format: str
    reading: Reading
    text_field: str | None = None
    id_field: str | None = None
    delimiter: str = ""
    header_line: int = -1
    columns: Sequence[str] = ()

    @property
    def is_table(self) -> bool:
        return self.format in ("csv", "json", "parquet")

    @property
    def joins_lines(self) -> bool:
        """Only plain text is hard-wrapped. In other formats, a line is a paragraph already."""
        return self.format == "text" and self.reading.unit in ("paragraph", "sentence")


def detect_layout(file: OpenText, reading: Reading) -> Layout:
    start = file.preview().lstrip()
    if (
        len(file.head) < 1000
        and not start.strip("[] \t\r\n")
        and (reading.format or reading.id_field or _suffix(file) in _JSON_SUFFIXES)
    ):
        return Layout("json", reading, "text")  # No records, whatever their format would be.
    kind = reading.format or _format_of(file, start, reading)
    if kind == "csv":
        return _table_layout(file, reading)
    if kind in ("json", "jsonl"):
        fields, chosen = _json_fields(start), reading.text_field
        # A field may first appear in a later record.
        known = not chosen or chosen.lower() in map(str.lower, fields)
        text_field = _text_field(file, fields, chosen) if known else chosen
        return Layout(kind, reading, text_field, reading.id_field)
    if kind == "parquet":
        with parquet_errors(file):
            fields = open_parquet(file).schema_arrow.names
        return Layout(kind, reading, *_fields(file, fields, reading))
    if reading.id_field:
        raise InputError(
            f"{file.location} is read as {kind}, which has no --id-field. Drop the flag."
        )
    return Layout(kind, reading)


def _format_of(file: OpenText, start: str, reading: Reading) -> str:
    if file.head.startswith(PARQUET_MAGIC):
        return "parquet"
    if re.match(r"<doc( [^\r\n]*)?>[ \t]*[\r\n]", start):
        return "wikiextractor"
    if re.match(r"(<!--(?s:.*?)-->\s*|<[?!][^>]*>\s*|]>\s*)*+<(mediawiki|page)[\s>]", start):
        return "mediawiki"
    if re.match(r"(?i)<\?xml\s|<!doctype\s|<html[\s>]", start):
        raise InputError(
            f"{file.location} is HTML, or XML other than a MediaWiki dump. Extract its text, or "
            "pass --input-format text to count the markup too."
        )
    if re.match(r'(\[\s*\{\s*|\{[ \t]*[\r\n]\s*)"[^"]*"\s*:', start):
        return "json"
    objects = sum(bool(_JSON_LINE.match(line)) for line in _first_lines(start))
    if (
        _JSON_LINE.match(start)
        or objects > _LINES_BEFORE_HEADER // 2
        or (start and _suffix(file) in _JSON_SUFFIXES)
    ):
        return "jsonl"
    header = _find_header(_first_lines(start)[:1], ",;\t|", reading.text_field)
    # Prose may well hold ", text,", but not as its only use of spaces.
    plausible = header and len(header[2]) > 1 and not re.search(r"\w, \w", start.splitlines()[0])
    return "csv" if start and (_suffix(file) in _TABLE_SUFFIXES or plausible) else "text"


def _json_fields(start: str) -> list[str]:
    """Return the keys of the first whole objects, or else whatever looks like a key."""
    fields: list[str] = []
    decoder, at = json.JSONDecoder(strict=False), 0
    with suppress(ValueError, RecursionError):
        for _ in range(_LINES_BEFORE_HEADER):
            record, at = decoder.raw_decode(start, start.index("{", at))
            fields += record
    return list(dict.fromkeys(fields or re.findall(r'[{,]\s*"([^"\\]*)"\s*:', start)))


def _suffix(file: OpenText) -> str:
    name = file.location.name.lower()
    for archive in ARCHIVE_SUFFIXES:
        name = name.removesuffix(archive)
    return os.path.splitext(name)[1]


def _first_lines(preview: str) -> list[str]:
    return re.split(r"\r\n|\r|\n", preview)[:_LINES_BEFORE_HEADER]


def _split(line: str, delimiter: str) -> list[str]:
    fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=delimiter != "\t"), [])
    return [field.strip() for field in fields]


def _find_header(
    lines: Sequence[str], delimiters: str, text_field: str | None
) -> tuple[int, str, list[str]] | None:
    """Return the first line that names a text column, with its delimiter and fields."""
    wanted = {text_field.lower()} if text_field else set(_TEXT_FIELDS)
    for number, line in enumerate(lines):
        for delimiter in sorted(delimiters, key=line.count, reverse=True):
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
    shown = ", ".join(field[:_LONGEST_TITLE] for field in fields[:20]) or "(none)"
    return InputError(
        f"{file.location} has the fields {shown}. Name one with {flag}: by its number from 1 in a "
        "table without a header. To read every line whole, pass --input-format text."
    )
