"""Lists of related words: pairs or groups, as text, CSV or Solr's synonyms."""

import csv
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from distembed.errors import InputError
from distembed.readers.text_files import read_lines
from distembed.readers.vector_tables import from_cell
from distembed.store.location import Location, PathLike

# Files, or the groups themselves.
Lists = PathLike | Iterable[PathLike | Iterable[Any]]
Line = tuple[int, str]
# The table that `thesaurus` writes, and the two values of its last column.
THESAURUS_COLUMNS = ("word", "synonym", "cosine", "status")
ACTIVE = "active"
CANDIDATE = "candidate"
_TITLES = (
    re.compile(r"(word|term|synonym|antonym)s?[ _]?\w?", re.I),
    re.compile("weight|score|cosine", re.I),
)
_WEIGHT = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_ARROW = re.compile(r"((?:[^\\]|\\.)*?)=>(.*)")
_MOST_PARTNERS, _HEAVIEST, _TITLE_LINES = 50, 1000, 6


class Entry(NamedTuple):
    """Words that are related to each other; or if there are `others`, each to each of those."""

    words: tuple[str, ...]
    weight: float = 1.0
    others: tuple[str, ...] = ()

    def pairs(self) -> Iterator[tuple[str, str]]:
        if self.others:
            return itertools.product(self.words, self.others)
        return (
            (word, other)
            for at, word in enumerate(self.words, 1)
            for other in self.words[at : at + _MOST_PARTNERS]
        )


def read_entries(
    lists: Lists, encoding: str | None, storage_options: Mapping[str, Any] | None
) -> list[Entry]:
    entries: list[Entry] = []
    for item in [lists] if isinstance(lists, str | os.PathLike) else lists:
        if isinstance(item, str | os.PathLike):
            entries += _read(Location.of(item, storage_options), encoding)
        else:
            entries.append(_entry([*map(str, item)], "a list"))
    return entries


def _read(location: Location, encoding: str | None) -> Iterator[Entry]:
    lines = [
        (number, line.strip(" "))
        for number, line in enumerate(read_lines(location, encoding), 1)
        if line.strip(" \t,;") and not line.lstrip().startswith("#")
    ]
    if not lines:
        raise InputError(f"{location} lists no words. Write a pair or a group on each line.")
    for delimiter in ",;\t":
        if lines[0][1] == delimiter.join(THESAURUS_COLUMNS):
            yield from _active_rows(location, encoding, delimiter)
            return
    marks = {"\t": "\t", ";": ";", ",": ",|=>", "|": r"\|"}
    uses = {
        own: sum(bool(re.search(mark, line)) for _, line in lines) for own, mark in marks.items()
    }
    delimiter = max(uses, key=uses.__getitem__)
    spaced = sum(" " in line for _, line in lines)
    delimiter = delimiter if 10 * uses[delimiter] >= spaced else " "
    columns, lines = _below_header(lines, delimiter)
    for number, line in lines:
        where = f"line {number} of {location}"
        if arrow := "=>" in line and _ARROW.fullmatch(line):
            left, right = (
                tuple(filter(None, _fields(side, ",", where))) for side in arrow.groups()
            )
            if not (left and right):
                raise InputError(f"A side of => is empty in {where}. Mend it.")
            yield Entry(left, 1.0, right)
            continue
        fields = _fields(line, " " if delimiter == "\t" and "\t" not in line else delimiter, where)
        fields = [fields[at] for at in columns if at < len(fields)] if columns else fields
        if any(fields):
            yield _entry([*filter(None, fields)], where)


def _active_rows(location: Location, encoding: str | None, delimiter: str) -> Iterator[Entry]:
    """Read a thesaurus of ours as a list. Nobody has vouched for its candidates."""
    try:
        rows = list(csv.reader(read_lines(location, encoding), delimiter=delimiter))
    except csv.Error:
        raise InputError(f"A field is too long in {location}. Check the file.") from None
    for row in rows:
        if tuple(row) == THESAURUS_COLUMNS or CANDIDATE in (cell.strip() for cell in row[3:4]):
            continue
        words = tuple(from_cell(cell.strip()) for cell in row[:2] if cell.strip())
        if words:
            yield Entry(words)


def _below_header(lines: list[Line], delimiter: str) -> tuple[list[int], list[Line]]:
    """Return the columns to take, words before the weight, if they are not all; and the rest."""
    for at, (_, line) in enumerate(lines[:_TITLE_LINES]):
        titles = _fields(line, delimiter, "the header")
        words, weights = (
            [n for n, own in enumerate(titles) if form.fullmatch(own)] for form in _TITLES
        )
        if len(words) > 1:
            columns = words + weights[:1]
            return columns * (columns != [*range(len(titles))]), lines[at + 1 :]
    return [], lines


def _fields(line: str, delimiter: str, where: str) -> list[str]:
    try:
        [fields] = csv.reader([line], delimiter=delimiter, escapechar="\\", skipinitialspace=True)
    except csv.Error:
        raise InputError(f"A field is too long in {where}. Check the file.") from None
    return [field.strip() for field in fields]


def _entry(fields: list[str], where: str) -> Entry:
    if len(fields) < 3 or not _WEIGHT.fullmatch(fields[-1]):
        return Entry(tuple(fields))
    if not 0 <= (weight := float(fields[-1].replace(",", "."))) <= _HEAVIEST:
        raise InputError(
            f"The weight {fields[-1]} in {where} is not from 0 to {_HEAVIEST}. If it is a word, "
            "move it forward."
        )
    return Entry(tuple(fields[:-1]), weight)
