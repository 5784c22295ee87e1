"""Work out how a delimited table is written: its delimiter, its header and its columns.

A kind of table says what its header and its rows look like. `find_dialect` works out the rest from
the first lines, and `read_rows` of `tables.py` then streams the rows in bounded memory:

    dialect = find_dialect(file.location, head_lines(file), is_header=lambda keys: "text" in keys)
    column = dialect.column("text")
    for row in read_rows(file.lines(), dialect):
        dialect.check(file.location, row)
        yield row.fields[column]

`read_table` does both for a small file, whose lines are in memory.
"""

from __future__ import annotations

import itertools
import re
import statistics
from collections.abc import Callable, Sequence
from dataclasses import replace

from distembed.corpus.files.text_files import HEAD_BYTES, OpenText
from distembed.corpus.tables import (
    DELIMITERS,
    SPACE,
    Dialect,
    Row,
    Table,
    counts_up,
    is_missing,
    is_number,
    read_rows,
    title_key,
)
from distembed.errors import InputError
from distembed.store.location import Location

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
    if dialect is None:
        return None
    return Table.of(location, lines, _with_columns(lines, dialect))


def head_lines(file: OpenText) -> list[str]:
    """Return the whole lines of a file's head, without using them up."""
    lines = file.preview().split("\n")
    is_cut_short = file.start + len(file.head) >= HEAD_BYTES
    return lines[:-1] if is_cut_short and len(lines) > 1 else lines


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
        scores = (fit(row.stripped()) for row in rows if not row.has_bad_quotes)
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
    return _likeliest_header(lines, found) if found else None


def _likeliest_header(lines: Sequence[str], found: list[Dialect]) -> Dialect:
    """Choose among dialects that each show a header."""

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
    return tuple(rows[0].stripped()) if rows else ()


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
    beneath = [field for column, field in enumerate(below[0].stripped()) if column in numbered]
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


def _filled(row: Row) -> list[str]:
    """Return a row's fields up to the last that is not empty."""
    fields = row.stripped()
    while not fields[-1]:
        fields.pop()
    return fields
