"""Options that name a file of words, such as a list of stop words."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any, TypeVar

from distembed.config import Options
from distembed.config.declarations import flag
from distembed.corpus.dialect_detection import find_dialect
from distembed.corpus.files.text_files import read_lines
from distembed.corpus.tables import SPACE, Table, is_named_as_table, is_number, unquoted
from distembed.errors import InputError
from distembed.store.location import Location

OptionsT = TypeVar("OptionsT", bound=Options)

# What a header may call the column of words.
_WORD_TITLE = re.compile(r"(stopword|word|phrase|token|term|item)s?")
# Snowball's lists open a remark with a bar, and others with "# ". Either sign alone is a word.
_REMARK = re.compile(r"\s(\||# ).*|^(\||#+) +\S.*")
# A few lines of a plain list may run on.
_BETWEEN_WORDS = re.compile(r"(?<=[^\W\d])[,;] *")
# Rows that all have more words than this are a wrapped list, and not a table.
_MOST_COLUMNS = 3


def with_word_lists(options: OptionsT, is_known: Callable[[str], bool] | None = None) -> OptionsT:
    """Return the options, with the set of its words in place of each such file's path.

    If `is_known` is given, it must know a word of each file.
    """
    encoding = getattr(options, "encoding", None)
    has_items = getattr(options, "tokeniser", None) == "whitespace"
    word_lists: dict[str, Any] = {}
    for field in fields(options):
        value = getattr(options, field.name)
        if field.metadata["kind"] != "words" or not isinstance(value, str):
            continue
        may_hold_spaces = has_items or field.name == "phrase_list"
        words = read_words(Location.of(value), encoding, may_hold_spaces)
        if words and is_known and not any(map(is_known, words)):
            raise nothing_matches(flag(field.name), words, "is a word of the model")
        word_lists[field.name] = set(words)
    return replace(options, **word_lists)


def nothing_matches(list_flag: str, entries: Sequence[str], condition: str) -> InputError:
    """Return the error for a list of which no entry meets a condition, such as "is in the text"."""
    entry = entries[0]
    cause = "Check its language, its letter case and --encoding"
    if re.search(r"""[\t,;|/:'"]""", entry):
        cause = "If that is more than the entry, write one on each line, with nothing around it"
    return InputError(
        f"No entry of {list_flag} {condition}. It has {len(entries):,}, and one was read as "
        f"{entry[:80]!r}. {cause}; or leave the list out."
    )


def read_words(location: Location, encoding: str | None, may_hold_spaces: bool) -> list[str]:
    """Read a word from each line, or the words of a table, of a run-on list or of a JSON array."""
    written = read_lines(location, encoding)
    array = _json_array("\n".join(written))
    if array is not None:
        return array

    filled = [line for line in written if line.strip()]
    is_run_on = len(filled) == 1 and filled[0].count("|") > 1
    lines = written if is_run_on else [_REMARK.sub("", line) for line in written]
    if not may_hold_spaces and any(" |" in line for line in written) and not is_run_on:
        # In Snowball's layout, a line may have several words.
        return [word for line in lines for word in line.partition("|")[0].split()]

    dialect = find_dialect(
        location,
        lines,
        is_header=partial(_is_header, is_named_as_table(location)),
        fit=lambda row: len(row) > 1,
    )
    if dialect.width > 1 and len(filled) == 1:
        dialect = replace(dialect, start=0, titles=())  # One line is a list, whatever it says.
    if not dialect.titles and dialect.width < 2 and not may_hold_spaces:
        spaced = find_dialect(location, lines, delimiters=SPACE, has_numbers=True)
        dialect = spaced if spaced.width > 1 else dialect
    table = Table.of(location, lines, dialect)

    split_rows = sum(dialect.delimiter in row.line for row in table.rows)
    if dialect.titles:
        words = [word for _, [word] in table.cells(_word_column(table))]
    elif 2 * split_rows > len(table.rows):
        words = _untitled_words(table)
    else:
        # A delimiter or a quote is then a word, or a part of one. A tab comes before a remark.
        entries = lines[dialect.start :]
        words = [unquoted(line.partition("\t")[0].strip()) for line in entries]
        if not may_hold_spaces:
            words = [word for entry in words for word in _BETWEEN_WORDS.split(entry)]
    return [word for word in words if word]


def _json_array(text: str) -> list[str] | None:
    try:
        values = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return [str(value) for value in values] if isinstance(values, list) else None


def _is_header(is_table: bool, keys: list[str]) -> bool:
    """A plain list may well start with "word", and a run-on list may hold it."""
    if len(keys) == 1 and not is_table:
        return keys[0] in ("stopword", "stopwords")
    if keys in (["", "x"], ["", "0"]):  # R's and pandas' titles for a bare column
        return True
    is_row = any(map(is_number, keys)) or len(keys) > 2 * _MOST_COLUMNS
    return not is_row and any(map(_WORD_TITLE.fullmatch, keys))


def _word_column(table: Table) -> int:
    for column, key in enumerate(table.dialect.keys):
        if _WORD_TITLE.fullmatch(key):
            return column
    return int(table.dialect.has_index)


def _untitled_words(table: Table) -> list[str]:
    """Return a table's one column of words, or else all fields of a list that runs on."""
    dialect = table.dialect
    rows = [[field for field in row.fields if field] for row in table.rows]
    is_even = len(rows) > 1 and len({len(row) for row in rows}) == 1
    if dialect.delimiter == "\t" and (len(rows) > 1 or dialect.width == 2):
        return [word for _, [word] in table.cells(int(dialect.has_index))]
    if is_even and len(rows[0]) > 1:
        textual = [column for column in zip(*rows, strict=True) if not all(map(is_number, column))]
        if len(textual) == 1:
            return list(textual[0])
        if len(rows[0]) <= _MOST_COLUMNS:
            raise InputError(
                f"Each line of {table.location} has {len(rows[0])} fields, as in {rows[0]}, and "
                "it is unclear which are the words. Add a header that calls their column 'word'; "
                f"or write one on each line, in quotes if it holds {dialect.delimiter!r}."
            )
    for row in table.rows:
        dialect.check(table.location, row, uneven=True)
    return [word for row in rows for word in row]
