"""Guessing how a text file of vectors is laid out, from its first lines.

word2vec and fastText begin with the sizes. GloVe has no header. R, pandas and spreadsheets may add
titles, a header, quotes and row numbers, and separate the fields in other ways.
"""

import csv
import re
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

# Splits a line into its fields.
Splitter = Callable[[str], list[str]]
# word2vec's header: the numbers of words and of dimensions.
_SIZES = re.compile(r"\s*(\d{1,12})\s+(\d{1,9})")
# A number, with a decimal point or a decimal comma.
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?|-?inf|nan")
# What a header may call the column of words.
_WORD_TITLES = ("", "word", "token", "term")
# The first vector is sought within this many lines.
_MOST_TITLE_LINES = 6


@dataclass(frozen=True)
class TextLayout:
    """How to read the lines of a file, not counting blank ones.

    Attributes
    ----------
    split
        Splits a line into a word and its numbers.
    dim
        How many numbers a line has.
    title_lines
        How many lines come before the first vector.
    word_count
        How many vectors the file announces, if it does.
    """

    split: Splitter
    dim: int
    title_lines: int
    word_count: int | None = None


def guess_layout(lines: list[str]) -> TextLayout:
    """Work out a file's layout from its first lines, none of which is blank."""
    sizes = _SIZES.fullmatch(lines[0])
    if sizes:
        word_count, dim = map(int, sizes.groups())
        return TextLayout(partial(_split_at_spaces, dim=dim), dim, 1, word_count)

    # The right way to split the lines is the one that finds the most numbers.
    split = max(_possible_splitters(lines), key=lambda splitter: _usual_dim(lines, splitter))
    dim = _usual_dim(lines, split)
    rows = [split(line) for line in lines]
    title_lines = _count_title_lines(rows[:_MOST_TITLE_LINES], dim)
    if _are_numbered(rows[title_lines:], dim):
        return TextLayout(lambda line: split(line)[1:], dim, title_lines)
    if split is _split_at_spaces:
        return TextLayout(partial(_split_at_spaces, dim=dim), dim, title_lines)
    return TextLayout(split, dim, title_lines)


def _possible_splitters(lines: list[str]) -> list[Splitter]:
    """Return the ways to split a line. Of two that do equally well, the first is to be taken."""
    splitters: list[Splitter] = []
    words_are_quoted = all(line.startswith('"') for line in lines[-2:])
    if words_are_quoted:
        splitters.append(partial(_split_quoted, delimiter="\t"))
        splitters.append(partial(_split_quoted, delimiter=" "))
    splitters.append(_split_at_spaces)
    splitters.append(partial(_split_quoted, delimiter=";"))
    splitters.append(partial(_split_quoted, delimiter=","))
    return splitters


def _split_at_spaces(line: str, dim: int = -1) -> list[str]:
    """Split at spaces and tabs. Once `dim` is known, a word may hold spaces, as GloVe's can."""
    if "\t" in line or "  " in line:
        line = re.sub(r"[ \t]+", " ", line)
    return line.rsplit(" ", dim)


def _split_quoted(line: str, delimiter: str) -> list[str]:
    escape = "\\" if delimiter == " " else None  # As R's write.table has it.
    try:
        return next(csv.reader([line], delimiter=delimiter, escapechar=escape, strict=True))
    except csv.Error:
        return line.split(delimiter)


def _usual_dim(lines: list[str], split: Splitter) -> int:
    """Return how many numbers most of the lines end in."""
    return max(statistics.multimode(_count_numbers(split(line)) for line in lines))


def _count_numbers(fields: list[str]) -> int:
    """Count the numbers at the end of a row. The first field is a word, whatever it looks like."""
    count = 0
    for text in reversed(fields[1:]):
        if not _NUMBER.fullmatch(text.strip()):
            break
        count += 1
    return count


def _count_title_lines(rows: list[list[str]], dim: int) -> int:
    """Return the index of the first row that has numbers and is past any header, or else 0."""
    past_header = 0
    for index, row in enumerate(rows):
        if _is_header(row, dim):
            past_header = index + 1
    for index in range(past_header, len(rows)):
        if _count_numbers(rows[index]):
            return index
    return 0


def _is_header(row: list[str], dim: int) -> bool:
    if row[0].lower() not in _WORD_TITLES:
        return False
    numbers = _count_numbers(row)
    if numbers:
        return _counts_up(row[-numbers:])  # pandas calls its columns 0, 1, 2.
    return len(row) > dim > 1


def _are_numbered(rows: list[list[str]], dim: int) -> bool:
    """Say whether each row has its number before its word, as R and pandas write them."""
    have_extra_field = {len(row) for row in rows} == {dim + 2}
    return have_extra_field and _counts_up([row[0] for row in rows])


def _counts_up(fields: list[str]) -> bool:
    """Say whether the fields are 0, 1, 2 and so on, or 1, 2, 3 and so on."""
    stripped = [text.strip() for text in fields]
    numbers = [str(number) for number in range(len(fields) + 1)]
    return stripped in (numbers[:-1], numbers[1:])
