"""The one reader of delimited tables: corpora, vectors, lists, queries and benchmarks.

A kind of table says what its header and its rows look like. `find_dialect` works out the rest from
the first lines, and `read_rows` then streams the rows in bounded memory:

    dialect = find_dialect(file.location, head_lines(file), is_header=lambda keys: "text" in keys)
    column = dialect.column("text")
    for row in read_rows(file.lines(), dialect):
        dialect.check(file.location, row)
        yield row.fields[column]

`read_table` does both for a small file, whose lines are in memory.
"""

from __future__ import annotations

import csv
import itertools
import re
import statistics
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from distembed.corpus.files.text_files import HEAD_BYTES, LONGEST_RECORD, OpenText
from distembed.errors import InputError
from distembed.store.location import Location

DELIMITERS = "\t;,|"
# As a delimiter, this stands for any run of spaces and tabs.
SPACE = " "
# The start of a comment. A hashtag such as "#tag" is none.
COMMENT = r"\s*#+( |$)"

# Says whether titles, given as their `title_key`, make a header.
IsHeader = Callable[[list[str]], bool]
# Says whether, or how well, fields make a row.
Fit = Callable[[list[str]], float]

# A header is sought in so many lines with text, and the columns are judged by so many rows.
_HEADER_LINES = 10
_SAMPLE_ROWS = 100
# Excel's way to name the delimiter.
_SEP_LINE = re.compile(r'"?sep=(\\t|.)"?[\t;,]*', re.IGNORECASE)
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
            fields = _stripped(row)
            if any(fields[1:]) or not (dialect.titles and dialect.has_index):
                rows.append(row._replace(fields=fields))
        return cls(location, dialect, rows)


def read_table(
    location: Location,
    lines: Sequence[str],
    is_header: IsHeader,
    *,
    delimiters: str = DELIMITERS,
    comment: str | None = None,
) -> Table | None:
    """Read a small table that must have a certain header. Return None if it lacks that."""
    candidates = _candidates(location, lines, delimiters, Dialect(",", comment=comment))
    dialect = _with_known_header(lines, candidates, is_header, None)
    return Table.of(location, lines, _with_columns(lines, dialect)) if dialect else None


def is_named_as_table(location: Location) -> bool:
    """Say whether a file's name ends as that of CSV or TSV does, compressed or not."""
    return re.search(r"\.(csv|tsv|tab)(\.\w+)?$", location.name.lower()) is not None


def head_lines(file: OpenText) -> list[str]:
    """Return the whole lines of a file's head, without using them up."""
    lines = file.preview().split("\n")
    is_cut_short = file.start + len(file.head) >= HEAD_BYTES
    return lines[:-1] if is_cut_short and len(lines) > 1 else lines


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


def find_dialect(
    location: Location,
    lines: Sequence[str],
    *,
    is_header: IsHeader | None = None,
    fit: Fit | None = None,
    delimiters: str = DELIMITERS,
    comment: str | None = None,
    escape: str | None = None,
    has_numbers: bool = False,
) -> Dialect:
    """Work out how a table is written, from its first lines or all of them.

    The delimiter is the one that a `sep=` line names, or else the one that shows a header, or else
    the one with which the rows fit best. If two do equally well, that is an error. What stands
    above the header is left out. The headers that pandas writes by default are always known.

    Parameters
    ----------
    is_header
        Knows the header of this kind of table by its titles. It may stand in a comment.
    fit
        Knows a row by its fields; by default there must be several. If it is given, a header is
        not sought below two lines that fit.
    delimiters
        Those to try. Add `SPACE` for a table that may be written so.
    comment, escape
        As in `Dialect`.
    has_numbers
        Whether some column must hold numbers. Words above them are then a header, whatever they
        say, and shorter lines above the first row are a title.
    """
    base = Dialect(",", comment=comment, escape=escape)
    candidates = _candidates(location, lines, delimiters, base)
    dialect = _with_known_header(lines, candidates, is_header, fit) if is_header else None
    if dialect is None:
        dialect = _best_fitting(location, lines, candidates, fit or _has_several)
        dialect = _with_unknown_header(lines, dialect, has_numbers)
    return _with_columns(lines, dialect)


# The delimiter


def _candidates(
    location: Location, lines: Sequence[str], delimiters: str, base: Dialect
) -> list[Dialect]:
    """Return a dialect for each possible delimiter. The first is for a file that shows none."""
    sep_line = _SEP_LINE.fullmatch(lines[0]) if lines else None
    if sep_line and sep_line[1] not in ('"', base.escape):
        return [replace(base, delimiter=sep_line[1].replace("\\t", "\t"), start=1)]
    usual = "\t" if re.search(r"\.(tsv|tab)\b", location.name.lower()) else ","
    ordered = sorted(delimiters, key=lambda delimiter: delimiter != usual)
    return [replace(base, delimiter=delimiter) for delimiter in ordered]


def _best_fitting(
    location: Location, lines: Sequence[str], candidates: list[Dialect], fit: Fit
) -> Dialect:
    fits = {}
    for dialect in candidates:
        is_used = dialect.delimiter == SPACE or any(dialect.delimiter in line for line in lines)
        rows = read_rows(lines, dialect) if is_used else ()
        scores = (fit(_stripped(row)) for row in rows if not row.has_bad_quotes)
        fits[dialect.delimiter] = [score for score in scores if score]
    # Spaces include tabs, so they are only wanted where tabs alone leave some rows unread.
    if SPACE in fits and len(fits.get("\t", [])) >= len(fits[SPACE]):
        fits[SPACE] = []
    top = max(map(sum, fits.values()))
    if not top:
        return candidates[0]

    best = {each.delimiter: each for each in candidates if sum(fits[each.delimiter]) == top}
    if "\t" in best:  # Fields hold spaces and punctuation, but hardly ever a tab.
        return best["\t"]
    marks = [delimiter for delimiter in best if delimiter != SPACE] or [SPACE]
    if len(marks) > 1:
        marks = [mark for mark in marks if not _is_punctuation(mark, lines)] or marks
    if len(marks) > 1:
        raise InputError(
            f"The columns of {location} may be separated by {marks[0]!r} or by {marks[1]!r}. "
            f"Say which in a first line, such as sep={marks[0]}"
        )
    return best[marks[0]]


def _has_several(fields: list[str]) -> bool:
    return len(fields) > 1


def _is_punctuation(mark: str, lines: Sequence[str]) -> bool:
    """Say whether a mark is always followed by a space, or is a comma within a number."""
    as_delimiter = r"(?<!\d),(?! )|,(?![\d ])" if mark == "," else rf"{re.escape(mark)}(?! )"
    return not any(re.search(as_delimiter, line) for line in lines)


# The header


def _with_known_header(
    lines: Sequence[str], candidates: list[Dialect], is_header: IsHeader, fit: Fit | None
) -> Dialect | None:
    """Return the dialect in which one of the first lines is a header, if there is one."""
    filled = (index for index, line in enumerate(lines) if line.strip(f" {DELIMITERS}"))
    found = []
    for index in itertools.islice(filled, _HEADER_LINES):
        for dialect in candidates:
            titles = _titles(lines[index], dialect)
            if index < dialect.start or not is_header([title_key(title) for title in titles]):
                continue
            if dialect.delimiter not in ("\t", SPACE) and any("\t" in title for title in titles):
                continue  # It is a row of TSV, whose text has such punctuation.
            if fit and _has_rows_above(lines[dialect.start : index], dialect, len(titles), fit):
                continue
            titled = replace(dialect, start=index + 1, titles=titles, width=len(titles))
            # Any sentence splits at spaces, so there the rows must bear the header out.
            if dialect.delimiter != SPACE or _suits_its_rows(lines, titled):
                found.append(titled)
    if not found:
        return None

    def rank(dialect: Dialect) -> tuple[int, ...]:
        is_comment = re.match(COMMENT, lines[dialect.start - 1]) is not None
        # One title shows no delimiter, so there the rows decide.
        rows = _sample(lines, dialect) if dialect.width == 1 else []
        misfits = sum(row.has_bad_quotes or len(row.fields) > 1 for row in rows)
        trailing = sum(row.line.removesuffix('""').endswith(dialect.delimiter) for row in rows)
        is_spaced = dialect.delimiter == SPACE
        return is_comment, is_spaced, dialect.start, -dialect.width, misfits, -trailing

    first, *others = sorted(found, key=rank)
    # A title such as "Text" can pass for a header, but the real one is wider and comes next.
    for other in others:
        lines_between = lines[first.start : other.start - 1]
        is_next = other.start > first.start and not "".join(lines_between).strip(f" {DELIMITERS}")
        if is_next and first.width == 1 < other.width and other.delimiter != SPACE:
            return other
    return first


def _titles(line: str, dialect: Dialect) -> tuple[str, ...]:
    uncommented = re.sub(f"^{COMMENT}", "", line)
    rows = _sample([uncommented], Dialect(dialect.delimiter))
    return tuple(_stripped(rows[0])) if rows else ()


def _has_rows_above(lines: Sequence[str], dialect: Dialect, width: int, fit: Fit) -> bool:
    """A line that reads like a header is data if it comes right after two rows, or in a list."""
    if width == 1:
        return bool(lines) and len(lines[-1].split()) == 1
    above = _sample(lines[-2:], replace(dialect, start=0))
    return len(above) == 2 and all(fit(_filled(row)) for row in above)


def _suits_its_rows(lines: Sequence[str], dialect: Dialect) -> bool:
    widths = [len(row.fields) for row in _sample(lines, dialect)]
    return bool(widths) and statistics.mode(widths) - dialect.width in (0, 1)


def _with_unknown_header(lines: Sequence[str], dialect: Dialect, has_numbers: bool) -> Dialect:
    """Take a row for the header if it differs from the rows below as only a header does."""
    rows = _sample(lines, dialect)
    if not rows:
        return dialect
    usual_length = max(statistics.multimode(len(row.fields) for row in rows))
    usual_rows = [row for row in rows if len(row.fields) == usual_length]
    # Columns at the end that no row fills come of a trailing delimiter.
    dialect = replace(dialect, width=max(len(_filled(row)) for row in usual_rows))

    first, *below = [row for row in rows if len(_filled(row)) >= dialect.width]
    has_one_field_above = all(len(_filled(row)) == 1 for row in rows[: rows.index(first)])
    may_be_header = bool(below) and has_one_field_above and dialect.delimiter != SPACE
    if may_be_header and _is_default_header(first, below):
        return replace(dialect, start=first.number, titles=tuple(_filled(first)))
    if not has_numbers:
        return dialect

    numeric = []
    for column in range(dialect.width):
        fields = [row.fields[column].strip() for row in usual_rows]
        if 2 * sum(map(is_number, fields)) >= len(fields):
            numeric.append(column)
    if not numeric:
        return dialect
    return _with_header_above_numbers(rows[:_HEADER_LINES], dialect, numeric)


def _with_header_above_numbers(rows: list[Row], dialect: Dialect, numeric: list[int]) -> Dialect:
    """Find a full row with words in the `numeric` columns, or else where the numbers start."""
    starts = []
    for row in rows:
        fields = _filled(row)
        values = [fields[column] for column in numeric if column < len(fields)]
        has_number = any(map(is_number, values))
        is_full = len(fields) == dialect.width
        if is_full and values and not has_number and not is_missing(values[-1]):
            return replace(dialect, start=row.number, titles=tuple(fields))
        if is_full or has_number:
            starts.append(row.number - 1)
        if is_full or (has_number and len(values) == len(numeric)):
            break
    return replace(dialect, start=min(starts, default=dialect.start))


def _is_default_header(first: Row, below: list[Row]) -> bool:
    """pandas and R leave the index's title empty, and pandas calls other columns 0, 1, 2."""
    titles = _filled(first)
    is_above_numbers = all(row.fields[0].strip().isdecimal() for row in below)
    if len(titles) > 1 and not title_key(titles[0]) and is_above_numbers:
        return True
    numbered = [column for column, title in enumerate(titles) if is_number(title)]
    if [titles[column] for column in numbered] != [str(n) for n in range(len(numbered))]:
        return False
    is_enough = len(numbered) >= 3 or len(numbered) == len(titles)
    beneath = [field for column, field in enumerate(_stripped(below[0])) if column in numbered]
    return is_enough and sum(not field.lstrip("-").isdecimal() for field in beneath) >= 2


# The columns


def _with_columns(lines: Sequence[str], dialect: Dialect) -> Dialect:
    """Settle the width, and whether the first column is an index."""
    rows = _sample(lines, dialect)
    first_fields = [row.fields[0].strip() for row in rows]
    is_numbered = len(rows) > 1 and counts_up(first_fields)
    if not dialect.titles:
        return replace(dialect, has_index=is_numbered and dialect.width > 1)

    titles = list(dialect.titles)
    widths = {len(_filled(row)) for row in rows}
    while len(titles) > max(widths, default=1) and not titles[-1]:
        titles.pop()  # The header ends in a delimiter.
    are_numbers = bool(rows) and all(field.isdecimal() for field in first_fields)
    if are_numbers and widths == {len(titles) + 1}:
        # R gives its row names no title. It quotes them, or else a comma may be a stray one.
        are_quoted = all(row.line.startswith('"') for row in rows)
        if are_quoted or (is_numbered and dialect.delimiter in ("\t", SPACE)):
            titles.insert(0, "")
    has_index = are_numbers and len(titles) > 1 and not title_key(titles[0])
    return replace(dialect, titles=tuple(titles), width=len(titles), has_index=has_index)


def _sample(lines: Sequence[str], dialect: Dialect) -> list[Row]:
    return list(itertools.islice(read_rows(lines, dialect), _SAMPLE_ROWS))


def _stripped(row: Row) -> list[str]:
    return [field.strip() for field in row.fields]


def _filled(row: Row) -> list[str]:
    """Return a row's fields up to the last that is not empty."""
    fields = _stripped(row)
    while not fields[-1]:
        fields.pop()
    return fields


# Splitting lines into rows, once the dialect is known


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
