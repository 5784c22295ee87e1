"""CSV and TSV, with or without a header.

Without a header, the columns are named by their numbers from 1.
"""

from __future__ import annotations

import csv
import itertools
import re
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from distembed.corpus.files.text_files import LONGEST_RECORD, OpenText
from distembed.corpus.formats.fields import (
    LONGEST_TITLE,
    TEXT_FIELDS,
    choose_fields,
    preview_lines,
    unclear_field_error,
)
from distembed.corpus.formats.layout import Layout, ReadOptions, Record, TableFormat
from distembed.errors import InputError

# The delimiters to try, the likeliest first.
_DELIMITERS = ",;\t|"
_DELIMITERS_BY_SUFFIX = {".csv": _DELIMITERS, ".tsv": "\t,;", ".tab": "\t,;"}
# Prose may well hold ", text,", but it has a space after its commas, which a header has not.
_COMMA_IN_PROSE = re.compile(r"\w, \w")
# In TSV, a quote that is still open after so many lines is taken for a stray one.
_MAX_LINES_IN_TSV_FIELD = 10_000


class _Header(NamedTuple):
    """The index of a header's line, or -1 if there is none; the delimiter; and the columns."""

    line: int
    delimiter: str
    columns: list[str]


class CsvTable(TableFormat):
    """A table of delimited text. A quoted field may span lines, so it is read from its start."""

    has_fields = True

    def recognises(self, file: OpenText, start: str, reading: ReadOptions) -> bool:
        if not start:
            return False
        if file.suffix in _DELIMITERS_BY_SUFFIX:
            return True

        lines = preview_lines(start)
        header = _find_header(lines[:1], _DELIMITERS, reading.text_field)
        if header and _is_plausible(header, start.splitlines()[0]):
            return True
        if not reading.text_field:
            return False

        # The flag says that there is a table, so look further.
        whole_lines = lines[:-1] if len(lines) > 1 else [start]
        return _has_column([line for line in whole_lines if line.strip()], reading.text_field)

    def layout(self, name: str, file: OpenText, reading: ReadOptions) -> Layout:
        header = _detect_header(file, reading.text_field)
        text_field, id_field = choose_fields(file, header.columns, reading)
        return Layout(
            name,
            reading,
            text_field,
            id_field,
            delimiter=header.delimiter,
            header_line=header.line,
            columns=tuple(header.columns),
        )

    def records(self, file: OpenText, layout: Layout) -> Iterator[Record | None]:
        text_column = layout.columns.index(layout.text_field)
        id_column = layout.columns.index(layout.id_field) if layout.id_field else None
        for row in _rows(file, layout):
            if row is None:
                yield None
            elif id_column is None:
                yield None, row[text_column]
            else:
                yield row[id_column], row[text_column]


def _has_column(lines: list[str], text_field: str) -> bool:
    """Return whether lines look like a table that has a column of this number or title."""
    if text_field.isdecimal():
        for delimiter in _DELIMITERS:
            if all(delimiter in line for line in lines):
                return True
    header = _find_header(lines, _DELIMITERS, text_field)
    return header is not None and _is_plausible(header, lines[header.line])


def _is_plausible(header: _Header, line: str) -> bool:
    return len(header.columns) > 1 and not _COMMA_IN_PROSE.search(line)


def _detect_header(file: OpenText, text_field: str | None) -> _Header:
    """Find a table's header, or number its columns if the user gave a number."""
    lines = preview_lines(file.preview())
    delimiters = _DELIMITERS_BY_SUFFIX.get(file.suffix, _DELIMITERS)
    is_numbered = text_field is not None and text_field.isdecimal()
    if not is_numbered:
        header = _find_header(lines, delimiters, text_field)
        if header:
            return header

    rows = [line for line in lines if line.strip()]
    if not rows:
        rows = [""]
    delimiter = _guess_delimiter(rows, delimiters, file.suffix)
    first_row = _split_line(rows[0], delimiter)
    if not is_numbered:
        raise unclear_field_error(file, first_row, "--text-field")
    return _Header(-1, delimiter, [str(number) for number in range(1, len(first_row) + 1)])


def _find_header(lines: Sequence[str], delimiters: str, text_field: str | None) -> _Header | None:
    """Return the first line that names a text column."""
    wanted = {text_field.lower()} if text_field else set(TEXT_FIELDS)
    for index, line in enumerate(lines):
        if not any(name in line.lower() for name in wanted):
            continue
        for delimiter in sorted(delimiters, key=line.count, reverse=True):
            titles = _split_line(line, delimiter)
            if not any(title.lower() in wanted for title in titles):
                continue
            # A row of data may hold the word "text" by chance, but its other fields are long.
            if text_field or all(len(title) <= LONGEST_TITLE for title in titles):
                return _Header(index, delimiter, titles)
    return None


def _guess_delimiter(lines: list[str], delimiters: str, suffix: str) -> str:
    """Return the delimiter that gives the most fields in the line where it gives the fewest."""

    def fewest_fields(delimiter: str) -> int:
        return min(len(_split_line(line, delimiter)) for line in lines)

    whole_lines = lines[:-1] if len(lines) > 1 else lines
    if suffix != ".csv" and all("\t" in line for line in whole_lines):
        return "\t"  # Prose is full of commas, which would win otherwise.
    return max(delimiters, key=fewest_fields)


def _split_line(line: str, delimiter: str) -> list[str]:
    reader = csv.reader([line], delimiter=delimiter, skipinitialspace=delimiter != "\t")
    return [field.strip() for field in next(reader, [])]


def _rows(file: OpenText, layout: Layout) -> Iterator[list[str] | None]:
    """Yield the fields of each row below the header, or None for a broken row that is skipped."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_RECORD))
    delimiter = layout.delimiter
    width = len(layout.columns)
    lines = _Lookahead(file, skip=layout.header_line + 1)
    for number, line in lines:
        fields = line.removesuffix("\n").split(delimiter)
        if '"' in line:
            fields = _fields_with_quotes(line, fields, lines, delimiter, width)

        if len(fields) == width:
            yield fields
        elif line.strip(f" \n{delimiter}"):  # An empty row is no fault.
            if not file.skip_bad:
                raise InputError(
                    f"Line {number:,} of {file.location} does not have {width} well-quoted "
                    "fields. Fix it, or pass --skip-bad to skip and count such lines."
                )
            yield None


def _fields_with_quotes(
    line: str, literal_fields: list[str], lines: _Lookahead, delimiter: str, width: int
) -> list[str]:
    """Return the fields of the row that starts at a line, and use up any further lines of it.

    CSV with bad quotes has no fields. Much TSV is never quoted, so there the quotes are taken as
    text, as in `literal_fields`, unless they make a better row.
    """
    is_tsv = delimiter == "\t"
    following = itertools.islice(lines.peek(), _MAX_LINES_IN_TSV_FIELD if is_tsv else None)
    fields, further_lines = _parse_quoted(itertools.chain([line], following), delimiter)
    if len(fields) != width:
        return literal_fields if is_tsv else []

    if is_tsv and further_lines and width > 1 and len(literal_fields) == width:
        # Two stray quotes on whole rows can look like one field that spans lines.
        next_line_is_row = next(lines.peek()).count("\t") == width - 1
        if next_line_is_row:
            return literal_fields
    lines.skip(further_lines)
    return fields


def _parse_quoted(lines: Iterator[str], delimiter: str) -> tuple[list[str], int]:
    """Return one row's fields, or none if its quotes are bad, and the further lines it takes."""
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=delimiter != "\t")
    try:
        return next(reader), reader.line_num - 1
    except csv.Error:
        return [], 0


class _Lookahead:
    """A file's lines with their numbers from 1. Later lines can be seen without using them up."""

    def __init__(self, file: OpenText, skip: int) -> None:
        self._unread = itertools.islice(enumerate(file.lines(), 1), skip, None)
        self._peeked: deque[tuple[int, str]] = deque()
        self._max_characters = file.limit.size

    def __iter__(self) -> Iterator[tuple[int, str]]:
        for numbered_line in self._unread:
            yield numbered_line
            while self._peeked:
                yield self._peeked.popleft()

    def peek(self) -> Iterator[str]:
        """Yield the lines that follow, up to the length of the longest record."""
        size = 0
        for index in itertools.count():
            if index == len(self._peeked):
                numbered_line = next(self._unread, None)
                if numbered_line is None:
                    return
                self._peeked.append(numbered_line)
            _, line = self._peeked[index]
            size += len(line)
            if size > self._max_characters:
                return
            yield line

    def skip(self, count: int) -> None:
        """Use up lines that were seen through `peek`."""
        for _ in range(count):
            self._peeked.popleft()
