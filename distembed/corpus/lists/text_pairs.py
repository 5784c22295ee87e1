"""Pairs of texts that belong together, such as questions and their answers."""

from distembed.corpus.dialect_detection import find_dialect, read_table
from distembed.corpus.files.text_files import read_lines
from distembed.corpus.lists.records import PLAIN_ID, KeyedRecord, json_records, table_records
from distembed.corpus.tables import Table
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


def read_text_pairs(location: Location, encoding: str | None = None) -> list[tuple[str, str]]:
    """Read JSON, a table whose header names both texts, or a table of two columns."""
    lines = read_lines(location, encoding)
    pairs = []
    for record in json_records(location, lines) or _rows(location, lines):
        first = record.first_value(_FIRST_TITLES)
        second = record.first_value(_SECOND_TITLES)
        if not (isinstance(first, str) and isinstance(second, str)):
            raise InputError(
                f"{record.place} of {location} has no two texts. Call them 'question' and 'answer'."
            )
        written = next((record.fields[key] for key in _LABEL_TITLES if key in record.fields), 1)
        label = str(written).strip().lower().removesuffix(".0")
        if label not in _LABELS:
            raise InputError(
                f"{record.place} of {location} has the label {label!r}. Give 1 for a pair and 0 "
                "for none, or drop that column."
            )
        if _LABELS[label]:
            pairs.append((first, second))

    if not pairs:
        raise InputError(f"{location} holds no pair. Write two texts on each line, with a tab.")
    for side in zip(*pairs, strict=True):
        if all(PLAIN_ID.fullmatch(text) for text in side):
            raise InputError(f"{location} has ids such as {side[0]!r}. Give the texts themselves.")
    return pairs


def _rows(location: Location, lines: list[str]) -> list[KeyedRecord]:
    if not any(map(str.strip, lines)):
        return []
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
    return table_records(table, keys)


def _is_header(keys: list[str]) -> bool:
    return not set(keys).isdisjoint(_FIRST_TITLES) and not set(keys).isdisjoint(_SECOND_TITLES)
