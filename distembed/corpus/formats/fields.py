"""Choosing the fields that hold a record's text, its id and its keys.

A field is named by its dotted path. Names match whatever their case.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from distembed.corpus.files.compression import COLUMNAR_MAGICS
from distembed.corpus.files.text_files import OpenText
from distembed.corpus.formats.layout import Layout, ReadOptions, Record
from distembed.corpus.formats.record_paths import NoTextError, text_at, values_at
from distembed.errors import InputError

# The usual names of the text, where the user names no field.
TEXT_FIELDS = ("text", "content", "body", "sentence")
# Failing those, a path may end in one of these.
_NESTED_TEXT_FIELDS = (*TEXT_FIELDS, "tokens")
# A list in a field of such a name is always tokens, and a list of strings in the others never is.
_TOKEN_FIELDS = ("tokens", "words", "lemmas", "items", "basket", "tags")
_PASSAGE_FIELDS = ("sentences", "paragraphs")
# The usual names of a field that holds one item.
_ITEM_FIELD = re.compile(
    r"(item|product|sku|stock|article|track|song|movie)[ _-]?(id|code|name|title|description)?"
    r"|description"
)
# What shows that a string is more than a word: a space within it, or a Chinese or Japanese stop.
_SEVERAL_WORDS = re.compile(r"\S\s+\S|\w(?:[，。！？、]|\\u(?:ff0c|3002))")
# Lists are the parts of a text if over this share of their strings are more than a word.
_SHARE_OF_PASSAGES = 0.1
# Lists that are whole records are tokens, as in Python, unless their strings average so many words.
_WORDS_IN_PASSAGE = 3
# BEIR's records have this id, a title and a text.
BEIR_ID = "_id"
# The usual names of the id, the likeliest first.
ID_FIELDS = (BEIR_ID, "id", "qid", "query_id", "query-id", "doc_id", "docid", "docno")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
# How many lines or records at the start of a file are looked at for its fields.
PREVIEW_LINES = 10
# A column's title has at most so many characters. Anything longer is data.
LONGEST_TITLE = 40
# How many fields a message lists.
_FIELDS_SHOWN = 20


def layout_of_fields(
    name: str, file: OpenText, fields: list[str], reading: ReadOptions, are_all: bool = True
) -> Layout:
    """Choose among a file's `fields`. Unless they `are_all`, a later record may have others."""
    group_field = _optional_field(file, fields, reading.group_by, "--group-by")
    order_field = _optional_field(file, fields, reading.order_by, "--order-by")

    given = reading.text_field
    if given and not are_all and not fields_below(fields, given):
        text_field = given
    else:
        others = [field for field in fields if field not in (group_field, order_field)]
        text_field = _choose_text_field(file, fields if given else others, reading)
    if text_field == group_field:
        raise InputError(f"'{text_field}' cannot be both the text and --group-by. Change one.")

    if not reading.id_field:
        id_field = detect_id_field(file, fields, text_field, reading)
    elif are_all:
        id_field = _require_field(file, fields, reading.id_field, "--id-field")
    else:
        id_field = reading.id_field
    return Layout(name, reading, text_field, id_field, group_field, order_field)


def _choose_text_field(file: OpenText, fields: list[str], reading: ReadOptions) -> str:
    """Return the field that the user gave, or else the only likely one.

    If the given path stops short of the text, the search goes on among the fields below it.
    """
    given = reading.text_field
    if given:
        is_exact = any(field.lower() == given.lower() for field in fields)
        below = fields_below(fields, given)
        if is_exact or not below:
            return _require_field(file, fields, given, "--text-field")
        fields = below

    likely = [field for field in fields if field.lower() in TEXT_FIELDS]
    if not likely:
        likely = [field for field in fields if _last_step(field) in _NESTED_TEXT_FIELDS]
    if not likely and reading.items:
        likely = [field for field in fields if _names_items(field, reading)]
    if not likely:
        likely = fields

    texts = {_whole_text(field, fields, given) for field in likely}
    if not given:  # Telegram's exports repeat each message's text there.
        texts = {field for field in texts if not field.endswith(".text_entities.text")}
    if len(texts) == 1:
        return texts.pop()
    raise unclear_field_error(file, fields, "--text-field", reading)


def _names_items(field: str, reading: ReadOptions) -> bool:
    if reading.group_by:
        return bool(_ITEM_FIELD.fullmatch(_last_step(field)))
    return _last_step(field) == "items"


def _whole_text(field: str, fields: list[str], given: str | None) -> str:
    """Return "content" for "content.text", if that is only the text of one of its parts."""
    parent, _, last_step = field.rpartition(".")
    is_text_field = _last_step(parent) in TEXT_FIELDS or parent == given
    is_part = last_step == "text" and is_text_field and f"{parent}.type" in fields
    return parent if is_part else field


def judge_lists(layout: Layout, strings: Sequence[str]) -> Layout:
    """Decide for a whole file whether its lists are tokens, or the parts of a text.

    `strings` are what the first lists in its text field hold. There are none if it shows no lists.
    """
    name = _last_step(layout.text_field or "")
    if name in _TOKEN_FIELDS:
        are_tokens = True
    elif name in _PASSAGE_FIELDS and _are_passages(strings):
        are_tokens = False
    elif layout.reading.items or layout.reading.splits_at_spaces:
        are_tokens = True
    elif not name:
        words = sum(len(string.split()) for string in strings)
        is_unspaced = words <= len(strings) and _are_passages(strings)
        are_tokens = words < _WORDS_IN_PASSAGE * len(strings) and not is_unspaced
    else:
        are_tokens = bool(strings) and not _are_passages(strings)
    return replace(layout, has_lists=bool(strings), lists_are_tokens=are_tokens)


def _are_passages(strings: Sequence[str]) -> bool:
    passages = sum(bool(_SEVERAL_WORDS.search(string)) for string in strings)
    return passages > _SHARE_OF_PASSAGES * len(strings)


def cells_are_items(layout: Layout) -> bool:
    """Whether a row that is grouped gives its string as one token, even if that holds spaces."""
    is_prose = _last_step(layout.text_field or "") in TEXT_FIELDS
    return layout.reading.items or (layout.reading.splits_at_spaces and not is_prose)


def refuse_ungrouped_items(file: OpenText, layout: Layout) -> None:
    """Refuse a long table without --group-by. The words of an item would pass for a basket."""
    reading = layout.reading
    if not reading.items or reading.group_by or reading.whole_rows or layout.has_lists:
        return
    if _ITEM_FIELD.fullmatch((layout.text_field or "").lower()):
        raise InputError(
            f"Each row of {file.location} has one item, in '{layout.text_field}'. Name the field "
            "of its basket or user with --group-by. If a cell holds a whole basket, pass "
            "--tokeniser whitespace in place of the recipe."
        )


def detect_id_field(
    file: OpenText, fields: list[str], text_field: str, reading: ReadOptions
) -> str | None:
    """Return the field with the ids that a file gives its records, where rows are wanted."""
    if not reading.whole_rows:
        return None
    if fields == ["1", "2"] and text_field == "2" and "\t" in preview_lines(file.preview())[0]:
        return "1"  # An id, a tab and a text, as in MS MARCO.

    by_lower_case = {field.lower(): field for field in fields if field != text_field}
    # Look at the top of the record first, and then beside the text.
    parent = text_field.lower().rpartition(".")[0]
    beside_text = [f"{parent}.{name}" for name in ID_FIELDS]
    for name in [*ID_FIELDS, *beside_text]:
        if name in by_lower_case:
            return by_lower_case[name]
    return None


def record_of(value: Any, layout: Layout) -> Record:
    """Return the chosen fields of a parsed record, or raise `NoTextError`."""
    text_field = layout.text_field or ""
    if value is None and text_field:
        raise NoTextError("is not a JSON object")

    record_id = None
    if layout.id_field:
        ids = values_at(value, layout.id_field)
        if ids:
            record_id = ids[0]
        elif layout.reading.id_field:  # An id that was only detected may be missing.
            raise NoTextError(f"has no field '{layout.id_field}'")

    text = _item_id(value, layout) or text_at(value, text_field, layout.lists_are_tokens)
    if isinstance(text, str):
        text = _beir_title(value, layout) + text
    if not layout.group_field:
        return Record(record_id, text)
    group = _key_at(value, layout.group_field)
    order = _key_at(value, layout.order_field) if layout.order_field else None
    return Record(record_id, text, group, order)


def takes_numbers(layout: Layout) -> bool:
    """Whether a number in the text field is an item's id. Otherwise it is a wrong field."""
    return layout.reading.items or layout.group_field is not None


def _item_id(record: Any, layout: Layout) -> str | None:
    if not takes_numbers(layout):
        return None
    values = values_at(record, layout.text_field or "")
    if len(values) == 1 and type(values[0]) in (int, float):
        return _spelled(values[0])
    return None


def _key_at(record: Any, field: str) -> str | None:
    """Return a key as a CSV file would spell it, or None if it is missing."""
    values = values_at(record, field)
    if len(values) > 1 or (values and isinstance(values[0], list | dict)):
        raise NoTextError(f"has several values in '{field}'")
    return _spelled(values[0]) if values else None


def _spelled(value: Any) -> str | None:
    # pandas turns a column of whole numbers into floats as soon as one is missing.
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    return str(value)


def fields_below(fields: list[str], path: str) -> list[str]:
    """Return the fields that are at a path or nested within it."""
    prefix = f"{path.lower()}."
    return [field for field in fields if f"{field.lower()}.".startswith(prefix)]


def preview_lines(preview: str) -> list[str]:
    """Return the first few lines of a file's start. The last may be cut short."""
    return preview.split("\n", PREVIEW_LINES)[:PREVIEW_LINES]


def unclear_field_error(
    file: OpenText, fields: list[str], flag: str, reading: ReadOptions | None = None
) -> InputError:
    """Return the error that lists a file's fields, and asks for one to be named with `flag`."""
    names = [field[: 2 * LONGEST_TITLE] for field in fields[:_FIELDS_SHOWN]]
    shown = ", ".join(names) or "(none)"
    request = f"{file.location} has the fields {shown}. Name one with {flag}"
    is_json_or_columnar = file.head.lstrip().startswith((b"{", b"[", *COLUMNAR_MAGICS))
    if not is_json_or_columnar:
        request += ": by its number from 1 in a table without a header"
    remedies = [f"{request}."]
    if reading and reading.items and not reading.group_by:
        if not reading.whole_rows:
            remedies.append("If each row has one item, also name its basket with --group-by.")
        if not is_json_or_columnar:
            remedies.append("If every cell is an item, pass --input-format baskets.")
    elif not is_json_or_columnar and flag not in ("--group-by", "--order-by"):
        remedies.append("To read every line whole, pass --input-format text.")
        if reading and not reading.group_by and not reading.whole_rows:
            remedies.append("If the rows list items, pass --recipe items and --group-by.")
    return InputError(" ".join(remedies))


def _last_step(field: str) -> str:
    return field.lower().rpartition(".")[2]


def _optional_field(file: OpenText, fields: list[str], name: str | None, flag: str) -> str | None:
    return _require_field(file, fields, name, flag) if name else None


def _require_field(file: OpenText, fields: list[str], name: str, flag: str) -> str:
    """Return a name that the user gave as the file spells it, or raise if the file lacks it."""
    if name in fields:
        return name
    for field in fields:
        if field.lower() == name.lower():
            return field
    # A number picks an item of a list, as in "turns.0.text", and is no part of a field's path.
    if re.sub(r"\.\d+\b", "", name) in fields:
        return name
    raise unclear_field_error(file, fields, flag)


def _beir_title(record: Any, layout: Layout) -> str:
    """Return the title to put before a text. BEIR searches both, and so does `evaluate`."""
    if layout.id_field != BEIR_ID or layout.reading.text_field or not isinstance(record, dict):
        return ""
    title = record.get("title")
    if not title or layout.text_field == "title":
        return ""
    return f"{title} "
