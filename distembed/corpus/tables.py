"""The one reader of delimited tables: corpora, vectors, lists, queries and benchmarks.

`read_rows` splits lines into rows, given the table's `Dialect`. `dialect_detection.py` finds that.
"""

from __future__ import annotations

import csv
import itertools
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from distembed.corpus.files.text_files import LONGEST_RECORD
from distembed.errors import InputError
from distembed.store.location import Location

DELIMITERS = "\t;,|"
# As a delimiter, this stands for any run of spaces and tabs.
SPACE = " "

# A number, with a decimal point or a decimal comma.
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
# What programs write in place of a number that they lack.
_MISSING = re.compile(r"|-|nan|[-+]?inf(inity)?|n/?a|null|none|#.*[!?]|#n/a", re.IGNORECASE)
# In TSV, a quote that is still open after so many lines is taken for a stray one.
_MAX_LINES_IN_TSV_FIELD = 10_000
# A field in quotes, within which every quote is doubled.
_QUOTED_FIELD = re.compile(r'"((?:[^"]|"")*)"')


class Row(NamedTuple):
    """A row's fields, with the number, from 1, and the text of the line on which it starts.

    If it `has_bad_quotes`, the fields are that line split at every delimiter.
    """

    number: int
    fields: list[str]
    line: str
    has_bad_quotes: bool = False

    def stripped(self) -> list[str]:
        """Return the fields without the spaces around them."""
        return [field.strip() for field in self.fields]


@dataclass(frozen=True)
class Dialect:
    """How a table is written.

    Attributes
    ----------
    start
        How many lines come before the first row: a `sep=` line, a title, the header.
    titles
        The header's titles as they are written, or none. An index column's is empty.
    width
        How many titles there are, or else how many fields most rows have.
    has_index
        Whether the first column numbers the rows, as pandas and R do. Rows keep that field.
    comment
        A pattern for the start of lines that are no rows.
    escape
        The character that makes the next one plain text.
    has_quotes
        Whether quotes may enclose a field. Otherwise they are text.
    """

    delimiter: str
    start: int = 0
    titles: tuple[str, ...] = ()
    width: int = 0
    has_index: bool = False
    comment: str | None = None
    escape: str | None = None
    has_quotes: bool = True

    @property
    def keys(self) -> list[str]:
        """The titles, in the form in which they are compared."""
        return [title_key(title) for title in self.titles]

    def column(self, *titles: str) -> int | None:
        """Return the column, from 0, of the first of these titles that the header has."""
        keys = self.keys
        for title in titles:
            if title_key(title) in keys:
                return keys.index(title_key(title))
        return None

    def check(self, location: Location, row: Row, *, uneven: bool = False) -> None:
        """Raise if a row has bad quotes or, unless rows may be `uneven`, the wrong width."""
        if row.has_bad_quotes:
            raise InputError(
                f"Line {row.number:,} of {location} is not well-quoted: a quote does not close at "
                "the end of its field. Put quotes around the field, and double those within it."
            )
        if uneven or len(row.fields) == self.width:
            return
        remedy = "Add what is missing"
        if len(row.fields) > self.width:
            remedy = f"Put quotes around a field that holds {self.delimiter!r}"
        raise InputError(
            f"Line {row.number:,} of {location} has {len(row.fields)} fields, where the table has "
            f"{self.width} columns. {remedy}."
        )


@dataclass(frozen=True)
class Table:
    """A small table in memory. Its fields have no spaces around them."""

    location: Location
    dialect: Dialect
    rows: list[Row]

    def cells(self, *columns: int) -> Iterator[tuple[int, list[str]]]:
        """Yield each row's line number and these columns' fields, of which a short row lacks some.

        A row with more fields than the header has titles is an error, since they may be shifted.
        """
        for row in self.rows:
            may_be_shifted = bool(self.dialect.titles) and len(row.fields) > self.dialect.width
            self.dialect.check(self.location, row, uneven=not may_be_shifted)
            fields = row.fields + [""] * (max(columns) + 1 - len(row.fields))
            yield row.number, [fields[column] for column in columns]

    def titled_cells(self, *titles: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
        """As `cells`, given the titles that each column may have, the likeliest first.

        A column that the table lacks is empty.
        """
        columns = [self.dialect.column(*choices) for choices in titles]
        return self.cells(*(self.dialect.width if column is None else column for column in columns))

    @classmethod
    def of(cls, location: Location, lines: Sequence[str], dialect: Dialect) -> Table:
        """Read the rows, but for those that have nothing besides their index."""
        rows = []
        for row in read_rows(lines, dialect):
            fields = row.stripped()
            if any(fields[1:]) or not (dialect.titles and dialect.has_index):
                rows.append(row._replace(fields=fields))
        return cls(location, dialect, rows)


def is_named_as_table(location: Location) -> bool:
    """Say whether a file's name ends as that of CSV or TSV does, compressed or not."""
    return re.search(r"\.(csv|tsv|tab)(\.\w+)?$", location.name.lower()) is not None


def title_key(title: str) -> str:
    """Return a title in lower case, and without spaces, "_" and "-"."""
    key = re.sub(r"[\s_-]", "", title.lower())
    return "" if key == "unnamed:0" else key  # pandas' name for an index that it has read back


def unquoted(field: str) -> str:
    """Remove a field's quotes if they are valid CSV, and otherwise leave it as it is."""
    quoted = _QUOTED_FIELD.fullmatch(field)
    return quoted[1].replace('""', '"') if quoted else field


def is_number(field: str) -> bool:
    return _NUMBER.fullmatch(field) is not None


def is_missing(field: str) -> bool:
    """Say whether a field stands for a value that is lacking, as "NaN" and "n/a" do."""
    return _MISSING.fullmatch(field) is not None


def counts_up(fields: Sequence[str]) -> bool:
    """Say whether the fields are 0, 1, 2 and so on, or 1, 2, 3 and so on."""
    numbers = [str(number) for number in range(len(fields) + 1)]
    return list(fields) in (numbers[:-1], numbers[1:])


# Splitting lines into rows


def read_rows(
    lines: Iterable[str],
    dialect: Dialect,
    *,
    keep_empty: bool = False,
    longest: int = LONGEST_RECORD,
) -> Iterator[Row]:
    """Yield the rows below the header, given all of a file's lines without their ends.

    Rows may have any width, which `Dialect.check` refuses. Empty fields past the last column are
    dropped, and fields keep the spaces around them. Empty rows are left out, except that
    `keep_empty` keeps those of the full width. A quoted field may span lines, up to `longest`
    characters.
    """
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_RECORD))
    comment = re.compile(dialect.comment) if dialect.comment else None
    remaining = _Lookahead(lines, dialect.start, longest)
    for number, line in remaining:
        if comment and comment.match(line):
            continue
        fields = _split(line, dialect.delimiter)
        has_bad_quotes = False
        has_escapes = dialect.escape is not None and dialect.escape in line
        if has_escapes or (dialect.has_quotes and '"' in line):
            parsed = _fields_with_quotes(line, fields, remaining, dialect)
            has_bad_quotes = parsed is None
            fields = parsed or fields

        while len(fields) > dialect.width > 0 and not fields[-1].strip():
            fields.pop()
        if any(map(str.strip, fields)) or (keep_empty and len(fields) == dialect.width):
            yield Row(number, fields, line, has_bad_quotes)


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter != SPACE:
        return line.split(delimiter)
    # `str.split` would also split at a no-break space, which words in vector files hold.
    if "\t" in line or "  " in line:
        line = re.sub(r"[ \t]+", " ", line)
    return line.strip(" ").split(" ")


def _fields_with_quotes(
    line: str, plain: list[str], remaining: _Lookahead, dialect: Dialect
) -> list[str] | None:
    """Return the fields of the row that starts at a line, and use up any further lines of it.

    `plain` is the line split at every delimiter. Return None if the quotes are bad.
    """
    if dialect.delimiter == SPACE:
        fields, _ = _parse([line.replace("\t", " ").strip(" ")], dialect)
        return fields or plain

    is_tsv = dialect.delimiter == "\t"
    following = itertools.islice(remaining.peek(), _MAX_LINES_IN_TSV_FIELD if is_tsv else None)
    fields, further_lines = _parse(itertools.chain([line], following), dialect)
    if is_tsv and _are_stray(fields, further_lines, plain, remaining, dialect.width):
        return [unquoted(field) for field in plain]
    if fields:
        remaining.skip(further_lines)
        return fields
    # Quotes that close within their field, as in `"No," he said`, may have hidden a delimiter.
    hide_nothing = all(field.count('"') % 2 == 0 for field in plain)
    return [unquoted(field.strip()) for field in plain] if hide_nothing else None


def _are_stray(
    fields: list[str], further_lines: int, plain: list[str], remaining: _Lookahead, width: int
) -> bool:
    """Much TSV is never quoted, so its quotes are text unless they make a better row."""
    if not further_lines and len(fields) == len(plain):
        return False
    if not width and further_lines:
        width = len(fields)
    if not fields or len(fields) < width or any(fields[width:]):
        return True
    # Two stray quotes on whole rows can look like one field that spans lines.
    if further_lines and len(plain) >= width > 1:
        next_line = next(remaining.peek()).rstrip('\t"')  # Less any empty fields at its end
        return next_line.count("\t") >= width - 1
    return False


def _parse(lines: Iterable[str], dialect: Dialect) -> tuple[list[str], int]:
    """Return one row's fields, or none if its quotes are bad, and the further lines it takes."""
    reader = csv.reader(
        (f"{line}\n" for line in lines),
        delimiter=dialect.delimiter,
        escapechar=dialect.escape,
        skipinitialspace=dialect.delimiter != "\t",
        strict=True,
    )
    try:
        return next(reader), reader.line_num - 1
    except csv.Error:
        return [], 0


class _Lookahead:
    """Lines with their numbers from 1. Later lines can be seen without using them up."""

    def __init__(self, lines: Iterable[str], skip: int, longest: int) -> None:
        self._unread = itertools.islice(enumerate(lines, 1), skip, None)
        self._peeked: deque[tuple[int, str]] = deque()
        self._longest = longest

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
            size += len(line) + 1
            if size > self._longest:
                return
            yield line

    def skip(self, count: int) -> None:
        """Use up lines that were seen through `peek`."""
        for _ in range(count):
            self._peeked.popleft()
