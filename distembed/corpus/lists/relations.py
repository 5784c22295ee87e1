"""Lists of related words, such as synonyms or antonyms.

A list is a file with a pair or a group on each line: as plain text, as CSV, in Solr's format for
synonyms, or as `thesaurus` writes it. WordNet's database gives two such lists.
"""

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

# A file; or several items, each a file or a group of words.
Lists = PathLike | Iterable[PathLike | Iterable[Any]]
# A line's number from 1, and its text.
NumberedLine = tuple[int, str]

# The table that `thesaurus` writes, and the two values of its last column.
THESAURUS_COLUMNS = ("word", "synonym", "cosine", "status")
ACTIVE = "active"
CANDIDATE = "candidate"

# Each delimiter, and what shows that a line uses it. Solr's "=>" goes with commas.
_DELIMITER_SIGNS = {"\t": "\t", ";": ";", ",": ",|=>", "|": r"\|"}
# Words are parted by spaces if over this many times as many lines have one as have a delimiter.
_SPACES_PER_DELIMITER = 10
# A header is sought in so many lines, by the titles of its columns.
_HEADER_LINES = 6
_WORD_TITLE = re.compile(r"(word|term|synonym|antonym)s?[ _]?\w?", re.IGNORECASE)
_WEIGHT_TITLE = re.compile("weight|score|cosine", re.IGNORECASE)
# A number, with a decimal point or a decimal comma.
_WEIGHT = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_MAX_WEIGHT = 1000
# The two sides of Solr's "a, b => c". A backslash escapes the arrow.
_MAPPING = re.compile(r"((?:[^\\]|\\.)*?)=>(.*)")
# A word is paired with at most so many of those after it, so a huge group makes few pairs.
_MAX_PARTNERS = 50

# WordNet has an index file and a data file for each of these.
_PARTS_OF_SPEECH = ("noun", "verb", "adj", "adv")
_ANTONYM_POINTER = "!"


class ListEntry(NamedTuple):
    """Words that are related to each other; or if there are `others`, each to each of those."""

    words: tuple[str, ...]
    weight: float = 1.0
    others: tuple[str, ...] = ()

    def pairs(self) -> Iterator[tuple[str, str]]:
        """Yield each pair of related words, in one order only."""
        if self.others:
            yield from itertools.product(self.words, self.others)
            return
        for index, word in enumerate(self.words):
            for partner in self.words[index + 1 : index + 1 + _MAX_PARTNERS]:
                yield word, partner


def read_entries(
    lists: Lists, encoding: str | None, storage_options: Mapping[str, Any] | None
) -> list[ListEntry]:
    """Return the entries of some files, and of groups that are given as they are."""
    items = [lists] if isinstance(lists, str | os.PathLike) else lists
    entries: list[ListEntry] = []
    for item in items:
        if isinstance(item, str | os.PathLike):
            entries.extend(_read_file(Location.of(item, storage_options), encoding))
        else:
            fields = [str(field) for field in item]
            entries.append(_group_entry(fields, "a list"))
    return entries


def _read_file(location: Location, encoding: str | None) -> Iterator[ListEntry]:
    all_lines = read_lines(location, encoding)
    lines = [
        (number, line.strip(" "))
        for number, line in enumerate(all_lines, 1)
        if line.strip(" \t,;") and not line.lstrip().startswith("#")
    ]
    if not lines:
        raise InputError(f"{location} lists no words. Write a pair or a group on each line.")

    _, first_line = lines[0]
    for delimiter in ",;\t":
        if first_line == delimiter.join(THESAURUS_COLUMNS):
            return _thesaurus_entries(location, all_lines, delimiter)
    return _list_entries(location, lines)


def _thesaurus_entries(location: Location, lines: list[str], delimiter: str) -> Iterator[ListEntry]:
    """Yield the pairs of a thesaurus of ours, but not its candidates, which nobody has checked."""
    try:
        rows = list(csv.reader(lines, delimiter=delimiter))
    except csv.Error:
        raise InputError(f"A field is too long in {location}. Check the file.") from None
    for row in rows:
        if tuple(row) == THESAURUS_COLUMNS:
            continue
        cells = dict(zip(THESAURUS_COLUMNS, (cell.strip() for cell in row), strict=False))
        if cells.get("status") == CANDIDATE:
            continue
        words = [from_cell(cells[column]) for column in ("word", "synonym") if cells.get(column)]
        if words:
            yield ListEntry(tuple(words))


def _list_entries(location: Location, lines: list[NumberedLine]) -> Iterator[ListEntry]:
    delimiter = _detect_delimiter([line for _, line in lines])
    columns, rows = _split_header(lines, delimiter)
    for number, line in rows:
        where = f"line {number} of {location}"
        mapping = _MAPPING.fullmatch(line) if "=>" in line else None
        if mapping:
            yield _mapping_entry(mapping, where)
            continue

        # Editors turn tabs into spaces, so a line of a file with tabs may lack them.
        lacks_tabs = delimiter == "\t" and "\t" not in line
        fields = _split_fields(line, " " if lacks_tabs else delimiter, where)
        if columns is not None:
            fields = [fields[column] for column in columns if column < len(fields)]
        fields = [field for field in fields if field]
        if fields:
            yield _group_entry(fields, where)


def _detect_delimiter(lines: list[str]) -> str:
    """Return the delimiter that most lines use, or a space if hardly any use one."""

    def lines_using(delimiter: str) -> int:
        return sum(1 for line in lines if re.search(_DELIMITER_SIGNS[delimiter], line))

    commonest = max(_DELIMITER_SIGNS, key=lines_using)
    lines_with_spaces = sum(1 for line in lines if " " in line)
    if lines_with_spaces > _SPACES_PER_DELIMITER * lines_using(commonest):
        return " "
    return commonest


def _split_header(
    lines: list[NumberedLine], delimiter: str
) -> tuple[list[int] | None, list[NumberedLine]]:
    """Return the columns to take, or None for all of them, and the lines below any header.

    The columns of words come first, and then that of the weight.
    """
    for index, (_, line) in enumerate(lines[:_HEADER_LINES]):
        titles = _split_fields(line, delimiter, "the header")
        word_columns = _columns_titled(_WORD_TITLE, titles)
        if len(word_columns) < 2:
            continue
        columns = word_columns + _columns_titled(_WEIGHT_TITLE, titles)[:1]
        rows = lines[index + 1 :]
        if columns == list(range(len(titles))):
            return None, rows  # A row may then have more words than the header has titles.
        return columns, rows
    return None, lines


def _columns_titled(pattern: re.Pattern[str], titles: list[str]) -> list[int]:
    return [column for column, title in enumerate(titles) if pattern.fullmatch(title)]


def _split_fields(line: str, delimiter: str, where: str) -> list[str]:
    try:
        [fields] = csv.reader([line], delimiter=delimiter, escapechar="\\", skipinitialspace=True)
    except csv.Error:
        raise InputError(f"A field is too long in {where}. Check the file.") from None
    return [field.strip() for field in fields]


def _mapping_entry(mapping: re.Match[str], where: str) -> ListEntry:
    """Return the entry for a line such as "a, b => c"."""
    left = tuple(word for word in _split_fields(mapping[1], ",", where) if word)
    right = tuple(word for word in _split_fields(mapping[2], ",", where) if word)
    if not left or not right:
        raise InputError(f"A side of => is empty in {where}. Fix it.")
    return ListEntry(left, others=right)


def _group_entry(fields: list[str], where: str) -> ListEntry:
    """Return the entry for a group of words. A number after two or more is its weight."""
    if len(fields) < 3 or not _WEIGHT.fullmatch(fields[-1]):
        return ListEntry(tuple(fields))
    *words, number = fields
    weight = float(number.replace(",", "."))
    if not 0 <= weight <= _MAX_WEIGHT:
        raise InputError(
            f"The weight {number} in {where} is not from 0 to {_MAX_WEIGHT}. If it is a word, "
            "move it forward."
        )
    return ListEntry(tuple(words), weight)


# WordNet. A synset is one sense, with the words that have it, and is known by its offset in the
# data file. The manual page wndb(5) describes the files.


class _AntonymPointer(NamedTuple):
    """Says that a word of one synset is the opposite of a word of the `target` synset."""

    word_index: int
    target: str
    target_word_index: int


class _Synset(NamedTuple):
    words: list[str]
    antonyms: list[_AntonymPointer]


def read_wordnet(folder: Location) -> tuple[list[ListEntry], list[ListEntry]]:
    """Return synonyms and antonyms. A pair weighs less, the rarer the senses in which it holds."""
    if "dict" in folder.children():
        folder = folder / "dict"
    if "data.noun" not in folder.children():
        raise InputError(
            f"{folder} has no data.noun. Name WordNet's folder, as /usr/share/wordnet."
        )

    synonyms: list[ListEntry] = []
    antonyms: list[ListEntry] = []
    for part_of_speech in _PARTS_OF_SPEECH:
        data_file = folder / f"data.{part_of_speech}"
        if not data_file.exists():
            continue
        try:
            ranks = _read_sense_ranks(folder / f"index.{part_of_speech}")
            synsets = {fields[0]: _parse_synset(fields) for fields in _wordnet_rows(data_file)}
            synonyms.extend(_synonym_entries(synsets, ranks))
            antonyms.extend(_antonym_entries(synsets, ranks))
        except InputError:
            raise  # It is a ValueError too, but has its message already.
        except (ValueError, LookupError):
            raise InputError(
                f"The {part_of_speech} files of {folder} are damaged. Install them again."
            ) from None
    return synonyms, antonyms


def _synonym_entries(
    synsets: Mapping[str, _Synset], ranks: Mapping[tuple[str, str], int]
) -> Iterator[ListEntry]:
    """Yield each pair within a synset, weighing 1 / (r1 r2) for the ranks of that sense."""
    for offset, synset in synsets.items():
        for first, second in itertools.combinations(synset.words, 2):
            weight = 1 / (ranks[first, offset] * ranks[second, offset])
            yield _wordnet_entry(first, second, weight)


def _antonym_entries(
    synsets: Mapping[str, _Synset], ranks: Mapping[tuple[str, str], int]
) -> Iterator[ListEntry]:
    """Yield each pair of opposites, weighing 1 / sqrt(r1 r2) for the ranks of their senses."""
    for offset, synset in synsets.items():
        for pointer in synset.antonyms:
            if offset >= pointer.target:
                continue  # Each pair is listed from both of its ends.
            first = synset.words[pointer.word_index]
            second = synsets[pointer.target].words[pointer.target_word_index]
            weight = (ranks[first, offset] * ranks[second, pointer.target]) ** -0.5
            yield _wordnet_entry(first, second, weight)


def _wordnet_entry(first: str, second: str, weight: float) -> ListEntry:
    return ListEntry((first.replace("_", " "), second.replace("_", " ")), weight)


def _read_sense_ranks(index_file: Location) -> dict[tuple[str, str], int]:
    """Return, for a word and a synset, the rank of that sense of the word. The commonest is 1."""
    ranks = {}
    for fields in _wordnet_rows(index_file):
        word = fields[0]
        sense_count = int(fields[2])
        for rank, offset in enumerate(fields[-sense_count:], 1):
            ranks[word, offset] = rank
    return ranks


def _parse_synset(fields: list[str]) -> _Synset:
    """Parse a line of a data file.

    After three fields come the number of words, two fields for each word, the number of pointers,
    and four fields for each pointer.
    """
    words_end = 4 + 2 * int(fields[3], 16)
    # An adjective may have a mark of its position, as in "galore(ip)".
    words = [word.partition("(")[0].lower() for word in fields[4:words_end:2]]

    antonyms = []
    pointers_start = words_end + 1
    pointers_end = pointers_start + 4 * int(fields[words_end])
    for start in range(pointers_start, pointers_end, 4):
        symbol, target, _, word_numbers = fields[start : start + 4]
        if symbol == _ANTONYM_POINTER:
            # Two hexadecimal digits number the word at each end, from 1.
            word_index = int(word_numbers[:2], 16) - 1
            target_word_index = int(word_numbers[2:], 16) - 1
            antonyms.append(_AntonymPointer(word_index, target, target_word_index))
    return _Synset(words, antonyms)


def _wordnet_rows(location: Location) -> Iterator[list[str]]:
    """Yield each line's fields. The licence's lines start with a space, and a gloss with a bar."""
    for line in read_lines(location):
        if line[:1].strip():
            yield line.partition("|")[0].split()
