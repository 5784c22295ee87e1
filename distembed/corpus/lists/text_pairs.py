"""Pairs of texts that belong together, such as questions and their answers."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from distembed.corpus.files.text_files import read_lines
from distembed.corpus.tables import Table, find_dialect, read_table, title_key
from distembed.errors import InputError
from distembed.store.location import Location

# The usual names of the two texts, as `title_key` spells them, the likeliest first.
_FIRST_TITLES = (
    *("question1", "sentence1", "text1", "texta", "sentencea"),
    *("query", "question", "anchor", "title"),
)
_SECOND_TITLES = (
    *("question2", "sentence2", "text2", "textb", "sentenceb"),
    *("positive", "answer", "duplicate", "passage", "document", "response", "text", "body"),
)
# A column that says whether a row is a pair at all, and how it may say so.
_LABEL_TITLES = ("isduplicate", "label")
_LABELS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
_ID = re.compile(r"\S*\d\S*")

# A line's number, and its fields by their `title_key`.
NumberedRecord = tuple[int, Mapping[str, Any]]


def read_text_pairs(location: Location, encoding: str | None = None) -> list[tuple[str, str]]:
    """Read JSON Lines, a table whose header names both texts, or a table of two columns."""
    lines = read_lines(location, encoding)
    pairs = []
    for number, record in _records(location, lines):
        first = _first_value(record, _FIRST_TITLES)
        second = _first_value(record, _SECOND_TITLES)
        if not (isinstance(first, str) and isinstance(second, str)):
            raise InputError(
                f"Line {number} of {location} has no two texts. Call them 'question' and 'answer'."
            )
        label = str(_first_value(record, _LABEL_TITLES, "1")).strip().lower().removesuffix(".0")
        if label not in _LABELS:
            raise InputError(
                f"Line {number} of {location} has the label {label!r}. Give 1 for a pair and 0 for "
                "none, or drop that column."
            )
        if _LABELS[label]:
            pairs.append((first, second))

    if not pairs:
        raise InputError(f"{location} holds no pair. Write two texts on each line, with a tab.")
    for side in zip(*pairs, strict=True):
        if all(_ID.fullmatch(text) for text in side):
            raise InputError(f"{location} has ids such as {side[0]!r}. Give the texts themselves.")
    return pairs


def _records(location: Location, lines: list[str]) -> Iterator[NumberedRecord]:
    filled = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    if not filled:
        return
    if filled[0][1].lstrip().startswith("{"):
        yield from ((number, _json_record(location, number, line)) for number, line in filled)
        return

    table = read_table(location, lines, _is_header)
    if table:
        keys = table.dialect.keys
    else:
        dialect = find_dialect(location, lines, fit=lambda fields: len(fields) == 2)
        table = Table.of(location, lines, dialect)
        keys = ["question", "answer"]
    if table.dialect.width != len(keys):
        raise InputError(
            f"It is unclear which columns of {location} hold a pair. Give it a header that calls "
            "them 'question' and 'answer'."
        )
    for number, fields in table.cells(*range(len(keys))):
        yield number, dict(zip(keys, fields, strict=True))


def _json_record(location: Location, number: int, line: str) -> Mapping[str, Any]:
    try:
        return {title_key(name): value for name, value in json.loads(line).items()}
    except (ValueError, AttributeError, RecursionError):
        raise InputError(f"Line {number} of {location} is not a JSON object. Fix it.") from None


def _is_header(keys: list[str]) -> bool:
    return not set(keys).isdisjoint(_FIRST_TITLES) and not set(keys).isdisjoint(_SECOND_TITLES)


def _first_value(record: Mapping[str, Any], keys: Iterable[str], default: Any = None) -> Any:
    return next((record[key] for key in keys if key in record), default)
