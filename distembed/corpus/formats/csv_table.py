"""CSV and TSV, with or without a header."""

from __future__ import annotations

import csv
import itertools
import re
from collections import deque
from collections.abc import Iterator, Sequence

from distembed.corpus.files.text_files import LONGEST_RECORD, OpenText
from distembed.corpus.formats.fields import (
    LONGEST_TITLE,
    TEXT_FIELDS,
    chosen_fields,
    first_lines,
    suffix_of,
    unclear,
)
from distembed.corpus.formats.layout import Layout, Reading, Record, TableFormat
from distembed.errors import InputError

_TABLE_SUFFIXES = {".csv": ",;\t|", ".tsv": "\t,;", ".tab": "\t,;"}
_LINES_IN_TSV_FIELD = 10_000


class CsvTable(TableFormat):
    has_fields = True

    def recognises(self, file: OpenText, start: str, reading: Reading) -> bool:
        header = _find_header(first_lines(start)[:1], ",;\t|", reading.text_field)
        # Prose may well hold ", text,", but not as its only use of spaces.
        plausible = (
            header and len(header[2]) > 1 and not re.search(r"\w, \w", start.splitlines()[0])
        )
        if reading.text_field and not plausible:  # The flag says that there is a table.
            lines = [line for line in first_lines(start)[:-1] or [start] if line.strip()]
            numbered = reading.text_field.isdecimal() and any(
                all(mark in line for line in lines) for mark in "\t,;|"
            )
            titled = _find_header(lines, ",;\t|", reading.text_field)
            plausible = numbered or bool(
                titled and len(titled[2]) > 1 and not re.search(r"\w, \w", lines[titled[0]])
            )
        return bool(start and (suffix_of(file) in _TABLE_SUFFIXES or plausible))

    def layout(self, name: str, file: OpenText, reading: Reading) -> Layout:
        lines, delimiters = (
            first_lines(file.preview()),
            _TABLE_SUFFIXES.get(suffix_of(file), ",;\t|"),
        )
        numbered = (reading.text_field or "").isdecimal()
        if not numbered and (header := _find_header(lines, delimiters, reading.text_field)):
            line, delimiter, columns = header
        else:
            filled = [line for line in lines if line.strip()] or [""]
            delimiter = max(delimiters, key=lambda mark: min(len(_split(x, mark)) for x in filled))
            if suffix_of(file) != ".csv" and all("\t" in line for line in filled[:-1] or filled):
                delimiter = "\t"  # Prose is full of commas.
            first = _split(filled[0], delimiter)
            if not numbered:
                raise unclear(file, first, "--text-field")
            line, columns = -1, [str(number + 1) for number in range(len(first))]
        return Layout(
            name, reading, *chosen_fields(file, columns, reading), delimiter, line, tuple(columns)
        )

    def records(self, file: OpenText, layout: Layout) -> Iterator[Record]:
        text = layout.columns.index(layout.text_field)
        name = layout.columns.index(layout.id_field) if layout.id_field else None
        skip, width = layout.header_line + 1, len(layout.columns)
        for row in _delimited_rows(file, layout.delimiter, skip, width):
            yield (None if name is None else row[name], row[text]) if row else None


def _split(line: str, delimiter: str) -> list[str]:
    fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=delimiter != "\t"), [])
    return [field.strip() for field in fields]


def _find_header(
    lines: Sequence[str], delimiters: str, text_field: str | None
) -> tuple[int, str, list[str]] | None:
    """Return the first line that names a text column, with its delimiter and fields."""
    wanted = {text_field.lower()} if text_field else set(TEXT_FIELDS)
    for number, line in enumerate(lines):
        if not any(name in line.lower() for name in wanted):
            continue
        for delimiter in sorted(delimiters, key=line.count, reverse=True):
            fields = _split(line, delimiter)
            named = wanted & {field.lower() for field in fields}
            if named and (text_field or max(map(len, fields)) <= LONGEST_TITLE):
                return number, delimiter, fields
    return None


def _delimited_rows(file: OpenText, delimiter: str, skip: int, width: int) -> Iterator[list[str]]:
    """Yield rows of `width` fields, or none. A TSV line with stray quotes is taken as it is."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_RECORD))
    source = itertools.islice(enumerate(file.lines(), 1), skip, None)
    ahead: deque[tuple[int, str]] = deque()

    def following() -> Iterator[str]:
        """Look at further lines without using them up."""
        size = 0
        for at in itertools.count():
            if at == len(ahead):
                ahead.extend(itertools.islice(source, 1))
            if at == len(ahead) or (size := size + len(ahead[at][1])) > file.limit.size:
                return
            yield ahead[at][1]

    while numbered := (ahead.popleft() if ahead else next(source, None)):
        number, line = numbered
        fields = line.removesuffix("\n").split(delimiter)
        if '"' in line:
            most = _LINES_IN_TSV_FIELD if delimiter == "\t" else None
            lines = itertools.chain([line], itertools.islice(following(), most))
            quoted, further = _parse_quoted(lines, delimiter)
            # Two stray quotes on whole rows can look like one field that spans lines.
            next_is_row = further and ahead[0][1].count("\t") == width - 1
            if len(quoted) == width and not (most and next_is_row and len(fields) == width > 1):
                fields = quoted
                for _ in range(further):
                    ahead.popleft()
            elif delimiter != "\t":
                fields = []
        if len(fields) == width:
            yield fields
        elif line.strip(f" \n{delimiter}"):
            if not file.skip_bad:
                raise InputError(
                    f"Line {number:,} of {file.location} does not have {width} well-quoted "
                    "fields. Fix it, or pass --skip-bad to skip and count such lines."
                )
            yield []


def _parse_quoted(lines: Iterator[str], delimiter: str) -> tuple[list[str], int]:
    """Return one row's fields, or none if its quotes are bad, and the further lines it takes."""
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=delimiter != "\t")
    try:
        return next(reader), reader.line_num - 1
    except csv.Error:
        return [], 0
