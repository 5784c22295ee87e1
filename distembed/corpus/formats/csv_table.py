"""CSV and TSV, with or without a header.

Without a header, the columns are named by their numbers from 1.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from distembed.corpus.dialect_detection import find_dialect, head_lines
from distembed.corpus.files.text_files import OpenText
from distembed.corpus.formats.fields import (
    LONGEST_TITLE,
    TEXT_FIELDS,
    layout_of_fields,
    preview_lines,
    unclear_field_error,
)
from distembed.corpus.formats.layout import Layout, ReadOptions, Record
from distembed.corpus.formats.record_batches import TableFormat
from distembed.corpus.tables import DELIMITERS, read_rows, title_key
from distembed.errors import InputError

CSV_SUFFIXES = (".csv", ".tsv", ".tab")
# Prose may well hold ", text,", but it has a space after its commas, which a header has not.
_COMMA_IN_PROSE = re.compile(r"\w, \w")


class CsvTable(TableFormat):
    """A table of delimited text. A quoted field may span lines, so it is read from its start."""

    def recognises(self, file: OpenText, start: str, reading: ReadOptions) -> bool:
        if not start:
            return False
        if file.suffix in CSV_SUFFIXES:
            return True

        lines = preview_lines(start)
        if _is_numbered(reading):
            whole_lines = [line for line in lines[:-1] or lines if line.strip()]
            return any(all(mark in line for line in whole_lines) for mark in DELIMITERS)
        # Only a flag that names a column is a reason to look below the first line.
        if not _given_titles(reading):
            lines = lines[:1]
        if not any(mark in line for line in lines for mark in DELIMITERS):
            return False
        is_header = partial(_is_header, reading)
        dialect = find_dialect(file.location, lines, is_header=is_header, fit=lambda fields: 0)
        if dialect.width < 2 or not is_header(dialect.keys):
            return False
        return not _COMMA_IN_PROSE.search(lines[dialect.start - 1])

    def layout(self, name: str, file: OpenText, reading: ReadOptions) -> Layout:
        lines = head_lines(file)
        if _is_numbered(reading):
            dialect = find_dialect(file.location, lines)
            columns = [str(number + 1) for number in range(dialect.width)]
        else:
            is_header = partial(_is_header, reading)
            dialect = find_dialect(file.location, lines, is_header=is_header)
            columns = list(dialect.titles)
            if not is_header(dialect.keys):
                first_row = next(read_rows(lines, dialect), None)
                titles = columns or (first_row.fields if first_row else [])
                flag = "--group-by" if reading.group_by else "--text-field"
                raise unclear_field_error(file, titles, flag, reading)
        layout = layout_of_fields(name, file, columns, reading)
        return replace(layout, dialect=dialect, columns=columns)

    def records(self, file: OpenText, layout: Layout) -> Iterator[Record | None]:
        columns = {part: layout.columns.index(field) for part, field in layout.fields.items()}
        id_column = columns.get("id")
        text_column = columns["text"]
        group_column = columns.get("group")
        order_column = columns.get("order")
        # An empty row is an empty document, but no event.
        for fields in checked_rows(file, layout, keep_empty=group_column is None):
            if fields is None:
                yield None
            else:
                yield Record(
                    None if id_column is None else fields[id_column],
                    fields[text_column],
                    None if group_column is None else fields[group_column],
                    None if order_column is None else fields[order_column],
                )


def checked_rows(
    file: OpenText, layout: Layout, *, keep_empty: bool = False, uneven: bool = False
) -> Iterator[list[str] | None]:
    """Yield the fields of each row below the header, or None for a broken row that is skipped."""
    dialect = layout.dialect
    for row in read_rows(file.lines(), dialect, keep_empty=keep_empty, longest=file.limit.size):
        try:
            dialect.check(file.location, row, uneven=uneven)
        except InputError as error:
            if not file.skip_bad:
                remedy = "Or pass --skip-bad to skip and count such lines."
                raise InputError(f"{error} {remedy}") from None
            yield None
        else:
            yield row.fields


def _given_titles(reading: ReadOptions) -> list[str]:
    return [title for title in (reading.text_field, reading.group_by) if title]


def _is_numbered(reading: ReadOptions) -> bool:
    titles = _given_titles(reading)
    return bool(titles) and all(title.isdecimal() for title in titles)


def _is_header(reading: ReadOptions, keys: list[str]) -> bool:
    given = _given_titles(reading)
    if given:
        return any(title_key(title) in keys for title in given)
    # A row of data may hold the word "text" by chance, but its other fields are long.
    are_titles = all(len(key) <= LONGEST_TITLE for key in keys)
    return are_titles and any(name in keys for name in TEXT_FIELDS)
