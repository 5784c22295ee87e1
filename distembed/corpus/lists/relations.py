"""Lists of related words: pairs or groups, as text, CSV or Solr's synonyms."""

from __future__ import annotations

import csv
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from distembed.corpus.files.text_files import read_lines
from distembed.corpus.lists.spreadsheets import from_cell
from distembed.errors import InputError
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


class ListEntry(NamedTuple):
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
) -> list[ListEntry]:
    entries: list[ListEntry] = []
    for item in [lists] if isinstance(lists, str | os.PathLike) else lists:
        if isinstance(item, str | os.PathLike):
            entries += _read(Location.of(item, storage_options), encoding)
        else:
            entries.append(_entry([*map(str, item)], "a list"))
    return entries


def _read(location: Location, encoding: str | None) -> Iterator[ListEntry]:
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
                raise InputError(f"A side of => is empty in {where}. Fix it.")
            yield ListEntry(left, 1.0, right)
            continue
        fields = _fields(line, " " if delimiter == "\t" and "\t" not in line else delimiter, where)
        fields = [fields[at] for at in columns if at < len(fields)] if columns else fields
        if any(fields):
            yield _entry([*filter(None, fields)], where)


def _active_rows(location: Location, encoding: str | None, delimiter: str) -> Iterator[ListEntry]:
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
            yield ListEntry(words)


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


def _entry(fields: list[str], where: str) -> ListEntry:
    if len(fields) < 3 or not _WEIGHT.fullmatch(fields[-1]):
        return ListEntry(tuple(fields))
    if not 0 <= (weight := float(fields[-1].replace(",", "."))) <= _HEAVIEST:
        raise InputError(
            f"The weight {fields[-1]} in {where} is not from 0 to {_HEAVIEST}. If it is a word, "
            "move it forward."
        )
    return ListEntry(tuple(fields[:-1]), weight)


_PARTS_OF_SPEECH = ("noun", "verb", "adj", "adv")


def read_wordnet(folder: Location) -> tuple[list[ListEntry], list[ListEntry]]:
    """Return synonyms and antonyms. A pair weighs less, the rarer the senses in which it holds."""
    folder = folder / "dict" if "dict" in folder.children() else folder
    if "data.noun" not in folder.children():
        raise InputError(
            f"{folder} has no data.noun. Name WordNet's folder, as /usr/share/wordnet."
        )
    synonyms: list[ListEntry] = []
    antonyms: list[ListEntry] = []
    for part in (own for own in _PARTS_OF_SPEECH if (folder / f"data.{own}").exists()):
        try:
            for kind, first, second, weight in _pairs(folder, part):
                words = first.replace("_", " "), second.replace("_", " ")
                (antonyms if kind == "!" else synonyms).append(ListEntry(words, weight))
        except InputError:
            raise
        except (ValueError, LookupError):
            raise InputError(
                f"The {part} files of {folder} are damaged. Install them again."
            ) from None
    return synonyms, antonyms


def _pairs(folder: Location, part: str) -> Iterator[tuple[str, str, str, float]]:
    ranks = {
        (fields[0], sense): rank
        for fields in _rows(folder / f"index.{part}")
        for rank, sense in enumerate(fields[-int(fields[2]) :], 1)
    }
    synsets = {fields[0]: fields for fields in _rows(folder / f"data.{part}")}

    def words(sense: str) -> list[str]:
        listed = synsets[sense][4:][: 2 * int(synsets[sense][3], 16) : 2]
        return [word.partition("(")[0].lower() for word in listed]

    for sense, fields in synsets.items():
        own = words(sense)
        for first, second in itertools.combinations(own, 2):
            yield "=", first, second, 1 / (ranks[first, sense] * ranks[second, sense])
        pointers = fields[5 + 2 * len(own) :][: 4 * int(fields[4 + 2 * len(own)])]
        for kind, target, ends in zip(pointers[::4], pointers[1::4], pointers[3::4], strict=True):
            if kind == "!" and sense < target:
                first, second = own[int(ends[:2], 16) - 1], words(target)[int(ends[2:], 16) - 1]
                yield kind, first, second, (ranks[first, sense] * ranks[second, target]) ** -0.5


def _rows(location: Location) -> list[list[str]]:
    """The licence's lines start with a space, and a gloss with a bar."""
    return [line.partition("|")[0].split() for line in read_lines(location) if line[:1].strip()]
