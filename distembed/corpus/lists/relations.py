"""Lists of related words, such as synonyms or antonyms.

A list is a file with a pair or a group on each line: as plain text, as CSV, in Solr's format for
synonyms, or as `thesaurus` writes it. `wordnet.py` reads WordNet as two such lists.
"""

from __future__ import annotations

import itertools
import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from distembed.corpus.dialect_detection import find_dialect, read_table
from distembed.corpus.files.text_files import read_lines
from distembed.corpus.lists.spreadsheets import from_cell
from distembed.corpus.tables import (
    DELIMITERS,
    SPACE,
    Dialect,
    Row,
    Table,
    is_missing,
    is_named_as_table,
    is_number,
    read_rows,
    title_key,
)
from distembed.errors import InputError
from distembed.store.location import Location, PathLike

logger = logging.getLogger(__name__)
# A file; or several items, each a file or a group of words.
Lists = PathLike | Iterable[PathLike | Iterable[Any]]

# The table that `thesaurus` writes, and the two values of its last column.
THESAURUS_COLUMNS = ("word", "synonym", "cosine", "status")
ACTIVE = "active"
CANDIDATE = "candidate"

# What shows that a line uses a delimiter. Solr's "=>" goes with commas.
_DELIMITER_SIGN = re.compile(f"[{DELIMITERS}]|=>")
# Words are parted by spaces if over this many times as many lines have one as have a delimiter.
_SPACES_PER_DELIMITER = 10
_ESCAPE = "\\"
# What a header calls a column of words, and that of the weight.
_WORD_TITLE = re.compile(r"(word|term|item|synonym|antonym)s?[\dabc]?\d?")
_WEIGHT_TITLE = re.compile("weight|score|cosine|similarity|strength")
# These alone make no header, since they are each other's synonyms.
_PLAIN_TITLE = re.compile("(word|term|item)s?")
_MAX_WEIGHT = 1000
# The two sides of Solr's "a, b => c". A backslash escapes the arrow.
_MAPPING = re.compile(r"((?:[^\\]|\\.)*?)=>(.*)")
# A word is paired with at most so many of those after it, so a huge group makes few pairs.
_MAX_PARTNERS = 50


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


def unmatched_list(flag: str, entries: list[ListEntry], condition: str) -> InputError:
    """Return the error for a list of which no entry meets a condition."""
    return InputError(
        f"None of the {len(entries):,} entries of {flag} {condition}. The first was read as "
        f"{entries[0].words + entries[0].others}; check the separators, the language and "
        "--encoding, or leave the list out."
    )


def _read_file(location: Location, encoding: str | None) -> list[ListEntry]:
    lines = read_lines(location, encoding)
    thesaurus = read_table(location, lines, lambda keys: set(THESAURUS_COLUMNS) <= set(keys))
    if thesaurus:
        return list(_thesaurus_entries(thesaurus))
    table = _read_list(location, lines)
    entries = list(_titled_entries(table) if table.dialect.titles else _untitled_entries(table))
    if not entries:
        raise InputError(f"{location} lists no words. Write a pair or a group on each line.")
    return entries


def _thesaurus_entries(table: Table) -> Iterator[ListEntry]:
    """Yield the pairs of a thesaurus of ours, but not its candidates, which nobody has checked."""
    columns = [table.dialect.keys.index(title) for title in THESAURUS_COLUMNS]
    for row in table.rows:
        table.dialect.check(table.location, row, uneven=True)
        word, synonym, _, status = (_field(row, column) for column in columns)
        words = tuple(from_cell(cell) for cell in (word, synonym) if cell)
        is_repeated_header = status == THESAURUS_COLUMNS[-1]
        if words and status.lower() != CANDIDATE and not is_repeated_header:
            yield ListEntry(words)


def _read_list(location: Location, lines: list[str]) -> Table:
    entries = [line.strip(" ") for line in lines if not line.lstrip().startswith("#")]
    with_delimiter = sum(1 for line in entries if _DELIMITER_SIGN.search(line))
    with_space = sum(1 for line in entries if " " in line)
    dialect = find_dialect(
        location,
        lines,
        is_header=partial(_is_header, is_named_as_table(location)),
        fit=lambda fields: len(fields) > 1,
        delimiters=SPACE if with_space > _SPACES_PER_DELIMITER * with_delimiter else DELIMITERS,
        comment=r"\s*#",
        escape=_ESCAPE,
    )
    table = Table.of(location, lines, dialect)
    if dialect.titles or len(table.rows) < 2:
        return table

    # "grade, mark, score" is a group of synonyms, unless it stands above a weight.
    first, second, *_ = table.rows
    if _WEIGHT_TITLE.fullmatch(title_key(first.fields[-1])) and is_number(second.fields[-1]):
        return Table(location, replace(dialect, titles=tuple(first.fields)), table.rows[1:])
    return table


def _is_header(is_table: bool, keys: list[str]) -> bool:
    word_keys = [key for key in keys if _WORD_TITLE.fullmatch(key)]
    if len(word_keys) == 1:  # A column of lone words
        return is_table and keys in (word_keys, ["", *word_keys])
    return not all(map(_PLAIN_TITLE.fullmatch, word_keys))


def _titled_entries(table: Table) -> Iterator[ListEntry]:
    """Yield the entries of a table whose header says which columns hold words and the weight."""
    keys = table.dialect.keys
    weight_columns = [column for column, key in enumerate(keys) if _WEIGHT_TITLE.fullmatch(key)]
    titled = [column for column, key in enumerate(keys) if key and column not in weight_columns]
    word_columns = [column for column in titled if _WORD_TITLE.fullmatch(keys[column])]
    if not word_columns or len(titled) == 2:
        word_columns = titled
    # A group may have more words than the header has titles, if those all name words.
    may_run_on = word_columns == titled and not weight_columns

    for row in table.rows:
        where = f"line {row.number} of {table.location}"
        is_whole = may_run_on or len(row.fields) <= len(keys)
        table.dialect.check(table.location, row, uneven=is_whole)
        words: list[str] = []
        for column in word_columns:
            is_list = keys[column] in ("synonyms", "antonyms")
            words += re.split("[,;|]", _field(row, column)) if is_list else [_field(row, column)]
        words = [word.strip() for word in words if word.strip()]
        further = [field for field in row.fields[len(keys) :] if field]
        weight = _field(row, weight_columns[0]) if weight_columns else ""

        if further:
            yield _group_entry(words + further, where)
        elif len(words) < 2 and not is_missing(weight):
            logger.warning("The weight in %s is not that of a pair, which is left out.", where)
        elif words:
            yield ListEntry(tuple(words), 1.0 if is_missing(weight) else _weight(weight, where))


def _untitled_entries(table: Table) -> Iterator[ListEntry]:
    dialect = table.dialect
    if dialect.has_index and dialect.width > 2:
        raise InputError(
            f"The first column of {table.location} may number the rows, or hold words. Add a "
            "header, such as 'id,word1,word2' or 'word1,word2,word3'."
        )
    weighted = sum(len(row.fields) > 2 and is_number(row.fields[-1]) for row in table.rows)
    has_weights = 2 * weighted >= len(table.rows)
    for row in table.rows:
        where = f"line {row.number} of {table.location}"
        mapping = _MAPPING.fullmatch(row.line) if "=>" in row.line else None
        if mapping:
            yield _mapping_entry(mapping, where)
            continue
        dialect.check(table.location, row, uneven=True)
        fields = [field for field in row.fields if field]
        # Editors turn tabs into spaces, so a line of a file with tabs may lack them.
        if dialect.delimiter == "\t" and "\t" not in row.line:
            fields = _words_in(row.line, SPACE)
        if has_weights and len(fields) > 2 and is_missing(fields[-1]):
            fields.pop()
        yield _group_entry(fields, where)


def _field(row: Row, column: int) -> str:
    return row.fields[column] if column < len(row.fields) else ""


def _words_in(text: str, delimiter: str) -> list[str]:
    rows = read_rows([text], Dialect(delimiter, escape=_ESCAPE))
    return [field.strip() for row in rows for field in row.fields if field.strip()]


def _mapping_entry(mapping: re.Match[str], where: str) -> ListEntry:
    """Return the entry for a line such as "a, b => c"."""
    left = _words_in(mapping[1], ",")
    right = _words_in(mapping[2], ",")
    if not left or not right:
        raise InputError(f"A side of => is empty in {where}. Fix it.")
    return ListEntry(tuple(left), others=tuple(right))


def _group_entry(fields: list[str], where: str) -> ListEntry:
    """Return the entry for a group of words. A number after two or more is its weight.

    Among whole numbers, which are the ids of items, it is one more id.
    """
    if len(fields) < 3 or not is_number(fields[-1]):
        return ListEntry(tuple(fields))
    *words, last = fields
    if not all(field.isdecimal() for field in fields):
        return ListEntry(tuple(words), _weight(last, where))
    if len(last) < min(map(len, words)) and float(last) <= _MAX_WEIGHT:
        raise InputError(
            f"The {last} in {where} may be an item or a weight. Write a weight as {last}.0, or "
            "move the item forward."
        )
    return ListEntry(tuple(fields))


def _weight(field: str, where: str) -> float:
    weight = float(field.replace(",", ".")) if is_number(field) else -1
    if not 0 <= weight <= _MAX_WEIGHT:
        raise InputError(
            f"The weight {field} in {where} is not a number from 0 to {_MAX_WEIGHT}. If it is a "
            "word, move it forward, or into a column with a title such as 'word3'."
        )
    return weight
