"""Splitting a benchmark file's lines into rows, in each dialect that it may be written in."""

import csv
import re
from collections.abc import Sequence
from typing import NamedTuple

from distembed.corpus.lists.small_tables import unquoted

# A header is looked for in this many rows, since a file may start with a description.
HEADER_ROWS = 10
# None stands for any run of white space. Where two dialects fit equally well, the earlier wins.
_DELIMITERS = ("\t", ";", ",", "|", None)
# A quoted field may run over this many lines.
_MOST_LINES_IN_FIELD = 20

# A number, with a decimal point or a decimal comma.
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
# A field that opens with a quote, and is not closed by the end of the line.
_OPEN_QUOTE = re.compile(r'(^|[\t,;|] ?)"([^"]|"")*+$')


class Row(NamedTuple):
    """A table's row, with the number of the line on which it starts."""

    line_number: int
    fields: list[str]


Table = list[Row]


def candidate_tables(lines: Sequence[str]) -> list[Table]:
    """Return the file's rows in each dialect, without empty rows and comments."""
    numbered = [(number, line) for number, line in enumerate(lines, 1) if line.strip(" \t,;")]
    return [_split_rows(numbered, delimiter) for delimiter in _DELIMITERS]


def is_number(field: str) -> bool:
    return _NUMBER.fullmatch(field) is not None


def is_scored(fields: list[str]) -> bool:
    """Say whether a row could be a pair with its score."""
    return len(fields) >= 3 and any(map(is_number, fields))


def is_only_an_index(fields: list[str]) -> bool:
    """Say whether a row is empty but for the number that pandas gives to every row."""
    return len(fields) > 2 and fields[0].isdecimal() and not any(fields[1:])


def _split_rows(lines: Sequence[tuple[int, str]], delimiter: str | None) -> Table:
    rows = []
    index = 0
    while index < len(lines):
        line_number, _ = lines[index]
        fields, lines_taken = _read_row(lines, index, delimiter)
        if any(fields) and not _is_comment(fields):
            rows.append(Row(line_number, fields))
        index += lines_taken
    return rows


def _is_comment(fields: list[str]) -> bool:
    """A hashtag such as "#tag" may start a scored row, and "# text" never does."""
    if not fields[0].startswith("#"):
        return False
    is_hashtag = re.fullmatch(r"#\S+", fields[0]) is not None
    return not (is_hashtag and is_scored(fields))


def _read_row(
    lines: Sequence[tuple[int, str]], index: int, delimiter: str | None
) -> tuple[list[str], int]:
    """Return a row's fields and how many lines it takes: a quoted field may hold line breaks."""
    _, text = lines[index]
    fields = [field.strip() for field in _split_line(text, delimiter)]
    if text.count('"') % 2 == 0 or not _OPEN_QUOTE.search(text):
        return fields, 1

    following = lines[index + 1 : index + _MOST_LINES_IN_FIELD]
    for lines_taken, (_, line) in enumerate(following, 2):
        text += f" {line}"
        if text.count('"') % 2 == 0:
            joined = [field.strip() for field in _split_line(text, delimiter)]
            # Two whole rows with a stray quote each are not one row.
            are_two_rows = is_scored(fields) and is_scored(_split_line(line, delimiter))
            if is_scored(joined) and not are_two_rows:
                return joined, lines_taken
            break
    return fields, 1


def _split_line(line: str, delimiter: str | None) -> list[str]:
    """Honour quotes only if they are well formed: some published files have stray ones."""
    if delimiter is None:
        return line.split()
    if delimiter == "\t":  # With the csv module, two stray quotes in a row would hide a tab.
        return [unquoted(field) for field in line.split("\t")]
    try:
        return next(csv.reader([line], delimiter=delimiter, strict=True, skipinitialspace=True))
    except csv.Error:
        return line.split(delimiter)
