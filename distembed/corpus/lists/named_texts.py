"""Queries or documents with their ids, as test collections publish them."""

import html
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from distembed.corpus.files.text_files import open_text
from distembed.corpus.formats import smart
from distembed.corpus.formats.fields import BEIR_ID, ID_FIELDS
from distembed.corpus.tables import (
    Table,
    find_dialect,
    is_named_as_table,
    read_table,
    title_key,
    unquoted,
)
from distembed.errors import InputError
from distembed.store.location import Location

# The usual names of the text, the likeliest first.
_TEXT_FIELDS = (
    *("text", "query", "question", "contents", "body", "content", "sentence", "passage"),
    *("querytext", "questiontext", "document"),
)
# The names of a query's id, and of a document's, that come before the usual ones.
_QUERY_IDS = (BEIR_ID, "id", "qid", "queryid", "questionid", "topicid")
_DOCUMENT_IDS = (BEIR_ID, "id", "docid", "docno", "documentid", "corpusid", "passageid", "pid")
# Failing those, a column with such a title holds the ids, if no two are the same.
_OTHER_ID = re.compile(r".*id|num(ber)?|no|key|topic")
# An id in a table without a header, where a comma could as well be part of a text.
_PLAIN_ID = re.compile(r"\S*\d\S*")
# How many lines with text are looked at to tell the format.
_PREVIEW_LINES = 3
_JSON_OBJECT = re.compile(r'\{\s*"')
# The start of an array, or of an object that is spread over lines.
_JSON_DOCUMENT = re.compile(r'\[\s*(\{|"[^"]*"\s*[,\]])|\{\n')

# TREC has topics, which are queries, in <top>, and documents in <DOC>.
_TREC_OPENING = re.compile(r"(?i)<(top|doc)\b")
_TREC_RECORD_START = re.compile(r"(?i)<(?:top|doc)>")
_TREC_ID = re.compile(r"(?i)<(?:num|docno)>\s*(?:number:)?\s*([^<\s]+)")
_TREC_TITLE = re.compile(r"(?i)<title>\s*(?:topic:)?([^<]*)")
_TAG = re.compile(r"</?[A-Za-z][^<>]*>")

# An id and its text.
NamedText = tuple[str, str]
# A line's number from 1, and its text.
NumberedLine = tuple[int, str]
# A line's number from 1, and the fields of its record by their `title_key`.
NumberedRecord = tuple[int, Mapping[str, Any]]


class NamedTexts(dict[str, str]):
    """Texts by their ids. `is_beir` says whether the file was in BEIR's layout."""

    is_beir = False


def read_named_texts(
    location: Location, encoding: str | None = None, *, are_queries: bool = False
) -> NamedTexts:
    """Read JSON, SMART's or TREC's tags, a table, or bare lines.

    Records without ids count from 1, as `search` counts the rows that `embed` makes of them.
    """
    with open_text(location, encoding) as file:
        lines = [line.removesuffix("\n") for line in file.lines()]

    texts = NamedTexts()
    for name, text in _parse(location, lines, are_queries):
        if name in texts:
            raise InputError(f"{location} has the id {name!r} twice. Make its ids unique.")
        texts[name] = text
    if not texts:
        raise InputError(f"{location} holds no text. Write one query or document a line.")

    first_line = next(line.strip() for line in lines if line.strip())
    if _JSON_OBJECT.match(first_line):
        texts.is_beir = BEIR_ID in json.loads(first_line)
    return texts


def _parse(location: Location, lines: list[str], are_queries: bool) -> Iterable[NamedText]:
    """Tell the format by the first lines, and read the file in it."""
    filled = [(number, line.strip(" ")) for number, line in enumerate(lines, 1) if line.strip()]
    if not filled:
        return []
    preview = filled[:_PREVIEW_LINES]
    _, first_line = filled[0]
    id_keys = [*(_QUERY_IDS if are_queries else _DOCUMENT_IDS), *map(title_key, ID_FIELDS)]

    if _JSON_DOCUMENT.match("\n".join(line for _, line in preview)):
        return _from_records(location, _json_records(location, lines), id_keys, unit="Record")
    if _JSON_OBJECT.match(first_line):
        records = ((number, _json_record(location, number, line)) for number, line in filled)
        return _from_records(location, records, id_keys)
    if smart.OPENING.match(" ".join(line for _, line in preview)):
        return _from_smart("\n".join(lines), are_queries)
    if _TREC_OPENING.match(first_line):
        return _from_trec(location, "\n".join(lines))
    table = read_table(location, lines, partial(_is_header, is_named_as_table(location)))
    if table:
        return _from_table(table, id_keys)
    return _from_untitled(location, lines, filled)


# JSON, and tables with a header


def _json_record(location: Location, number: int, line: str) -> Mapping[str, Any]:
    try:
        record = json.loads(line)
        return _keyed(record.keys(), record.values())
    except (ValueError, AttributeError, RecursionError):
        raise InputError(f"Line {number} of {location} is not a JSON object. Fix it.") from None


def _json_records(location: Location, lines: list[str]) -> Iterable[NumberedRecord]:
    """Read an array of records or of texts, or an object that has texts by their ids."""
    try:
        document = json.loads("\n".join(lines))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{location} is not valid JSON ({error}). Fix it.") from None
    if isinstance(document, dict):
        document = [{"id": name, "text": text} for name, text in document.items()]
    records = [item if isinstance(item, dict) else {"text": item} for item in document]
    keyed = (_keyed(record.keys(), record.values()) for record in records)
    return enumerate(keyed, 1)


def _keyed(names: Iterable[str], values: Iterable[Any]) -> dict[str, Any]:
    # BEIR's "_id" keeps its name, since a record may have an "id" too.
    keys = [name if name == BEIR_ID else title_key(name) for name in names]
    return dict(zip(keys, values, strict=True))


def _is_header(is_table: bool, keys: list[str]) -> bool:
    """A header names a text, and also an id or an index unless the file is named as a table."""
    if not keys or re.search(r"\d", keys[0]) or set(keys).isdisjoint(_TEXT_FIELDS):
        return False
    return is_table or any(key in ("", "docno") or _OTHER_ID.fullmatch(key) for key in keys)


def _from_table(table: Table, id_keys: list[str]) -> Iterator[NamedText]:
    rows = table.cells(*range(table.dialect.width))
    records = [(number, _keyed(table.dialect.titles, fields)) for number, fields in rows]
    other_keys = []
    for key in filter(_OTHER_ID.fullmatch, table.dialect.keys):
        if len({record.get(key) for _, record in records}) == len(records):
            other_keys.append(key)
    return _from_records(table.location, records, id_keys + other_keys)


def _from_records(
    location: Location, records: Iterable[NumberedRecord], id_keys: list[str], unit: str = "Line"
) -> Iterator[NamedText]:
    """Yield each record's id, and its text after any title."""
    for position, (number, record) in enumerate(records, 1):
        text = _first_value(record, _TEXT_FIELDS)
        if not isinstance(text, str):
            raise InputError(
                f"{unit} {number} of {location} has no field 'text' or 'query'. Add one."
            )
        name = _first_value(record, id_keys)
        if name is None:
            name = position
        if name == "":
            raise InputError(f"{unit} {number} of {location} has no id. Add one.")
        title = record.get("title") or ""
        yield str(name).strip(), f"{title} {text}".strip()


def _first_value(record: Mapping[str, Any], keys: Iterable[str]) -> Any:
    for key in keys:
        if record.get(key) is not None:
            return record[key]
    return None


# Lines without a header


def _from_untitled(
    location: Location, lines: list[str], filled: list[NumberedLine]
) -> list[NamedText]:
    """Read an id and a text from each line, or else number the lines."""
    if "\t" in filled[0][1]:
        named = list(_from_tabbed_lines(location, filled))
    else:
        dialect = find_dialect(location, lines, fit=_is_id_and_text)
        rows = Table.of(location, lines, dialect).rows
        with_id = [row for row in rows if _is_id_and_text(row.fields)]
        is_table = is_named_as_table(location)
        is_prose = any(row.line.startswith(f"{row.fields[0]}, ") for row in with_id)
        has_ids = 2 * len(with_id) >= len(rows) and (is_table or (len(rows) > 1 and not is_prose))
        if not has_ids and not (is_table and dialect.width > 1):
            return [(str(number), unquoted(line) if is_table else line) for number, line in filled]
        if not has_ids or any(len(row.fields) != 2 or row.has_bad_quotes for row in rows):
            raise _unclear_columns(location, rows[0].line)
        named = [(row.fields[0], row.fields[1]) for row in rows]

    # Where every other id has a digit, a first one without is a header that we do not know.
    has_digit = [bool(re.search(r"\d", name)) for name, _ in named]
    if len(named) > 1 and not has_digit[0] and all(has_digit[1:]):
        raise _unclear_columns(location, filled[0][1])
    return named


def _is_id_and_text(fields: list[str]) -> bool:
    return len(fields) > 1 and _PLAIN_ID.fullmatch(fields[0]) is not None


def _from_tabbed_lines(location: Location, lines: list[NumberedLine]) -> Iterator[NamedText]:
    for number, line in lines:
        name, tab, text = line.partition("\t")
        if not tab:
            raise InputError(f"Line {number} of {location} has no tab after an id. Add one.")
        yield unquoted(name.strip()), unquoted(text)


def _unclear_columns(location: Location, line: str) -> InputError:
    return InputError(
        f"{location} starts with {line[:80]!r}, and it is unclear what its columns hold. Give it "
        "a header that calls them 'id' and 'text', and quote any text that holds the separator."
    )


# Tagged records


def _from_smart(content: str, are_queries: bool) -> Iterator[NamedText]:
    """Yield each record under its ".I" label.

    Cranfield's queries are the exception. Their labels, 001, 002, 004 and so on, are told by
    their leading zeros, and its judgements number them by position.
    """
    records = list(smart.smart_records(content))
    by_position = are_queries and any(re.match(r"0\d", label) for label, _ in records)
    for position, (label, text) in enumerate(records, 1):
        number = position if by_position else int(label)
        yield str(number), text


def _from_trec(location: Location, content: str) -> Iterator[NamedText]:
    """Yield each topic's title, or all of each document but its number."""
    for record in _TREC_RECORD_START.split(content)[1:]:
        id_tag = _TREC_ID.search(record)
        if id_tag is None:
            raise InputError(f"A record of {location} has no <num> or <DOCNO>. Add one.")
        is_topic = "<num>" in id_tag[0].lower()
        title = _TREC_TITLE.search(record) if is_topic else None
        text = title[1] if title else _TAG.sub(" ", record.replace(id_tag[0], ""))
        yield id_tag[1], " ".join(html.unescape(text).split())
