"""Queries or documents with their ids, as test collections publish them."""

import html
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from distembed.corpus.files.text_files import open_text
from distembed.corpus.formats import smart
from distembed.corpus.formats.fields import BEIR_ID, ID_FIELDS
from distembed.corpus.lists.small_tables import table_rows
from distembed.errors import InputError
from distembed.store.location import Location

# The usual names of the text, the likeliest first.
_TEXT_FIELDS = ("text", "query", "question", "contents", "body")
# How many lines with text are looked at to tell the format.
_PREVIEW_LINES = 3
_JSON_OBJECT = re.compile(r'\{\s*"')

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
# A line's number from 1, and the fields of its record by their names in lower case.
NumberedRecord = tuple[int, Mapping[str, Any]]


class NamedTexts(dict[str, str]):
    """Texts by their ids. `is_beir` says whether the file was in BEIR's layout."""

    is_beir = False


class _Header(NamedTuple):
    """The number of a header's line, the table's delimiter, and its titles in lower case."""

    line_number: int
    delimiter: str
    titles: list[str]


def read_named_texts(
    location: Location, encoding: str | None = None, *, are_queries: bool = False
) -> NamedTexts:
    """Read JSON Lines, SMART's or TREC's tags, a table, or bare lines.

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
        texts.is_beir = BEIR_ID in _json_record(location, 1, first_line)
    return texts


def _parse(location: Location, lines: list[str], are_queries: bool) -> Iterable[NamedText]:
    """Tell the format by the first lines, and read the file in it."""
    filled = [(number, line.strip(" ")) for number, line in enumerate(lines, 1) if line.strip()]
    if not filled:
        return []
    preview = filled[:_PREVIEW_LINES]
    _, first_line = filled[0]

    if _JSON_OBJECT.match(first_line):
        records = ((number, _json_record(location, number, line)) for number, line in filled)
        return _from_records(location, records)
    if smart.OPENING.match(" ".join(line for _, line in preview)):
        return _from_smart("\n".join(lines), are_queries)
    if _TREC_OPENING.match(first_line):
        return _from_trec(location, "\n".join(lines))
    header = _find_header(location, preview)
    if header is not None:
        return _from_records(location, _table_records(location, lines, header))
    if "\t" in first_line:
        return _from_tabbed_lines(location, filled)
    return [(str(number), line) for number, line in filled]


def _json_record(location: Location, number: int, line: str) -> Mapping[str, Any]:
    try:
        return {key.lower(): value for key, value in json.loads(line).items()}
    except (ValueError, AttributeError, RecursionError):
        raise InputError(f"Line {number} of {location} is not a JSON object. Fix it.") from None


def _find_header(location: Location, lines: list[NumberedLine]) -> _Header | None:
    """Return the first line that names a text and an id.

    In a file that is named as a table, the first line need name only a text.
    """
    file_name = location.name.lower()
    _, first_line = lines[0]
    for number, line in lines:
        may_lack_ids = file_name.endswith((".csv", ".tsv")) and line == first_line
        for delimiter in "\t,;":
            titles = [title.strip('" ').lower() for title in line.split(delimiter)]
            has_text = any(title in _TEXT_FIELDS for title in titles)
            has_ids = any(title in ID_FIELDS for title in titles)
            if has_text and (has_ids or may_lack_ids):
                if len(titles) == 1 and file_name.endswith(".csv"):
                    delimiter = ","  # One column shows no delimiter, but its quotes are CSV's.
                return _Header(number, delimiter, titles)
    return None


def _table_records(
    location: Location, lines: list[str], header: _Header
) -> Iterator[NumberedRecord]:
    rows = table_rows(location, lines, header.line_number, header.delimiter, len(header.titles))
    for number, fields in rows:
        yield number, dict(zip(header.titles, fields, strict=False))


def _from_records(location: Location, records: Iterable[NumberedRecord]) -> Iterator[NamedText]:
    """Yield each record's id, and its text after any title."""
    for position, (number, record) in enumerate(records, 1):
        text = _first_value(record, _TEXT_FIELDS)
        if not isinstance(text, str):
            raise InputError(
                f"Line {number} of {location} has no field 'text' or 'query'. Add one."
            )
        name = _first_value(record, ID_FIELDS)
        if name is None:
            name = position
        title = record.get("title") or ""
        yield str(name).strip(), f"{title} {text}".strip()


def _first_value(record: Mapping[str, Any], keys: Iterable[str]) -> Any:
    for key in keys:
        if record.get(key) is not None:
            return record[key]
    return None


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


def _from_tabbed_lines(location: Location, lines: list[NumberedLine]) -> Iterator[NamedText]:
    for number, line in lines:
        name, tab, text = line.partition("\t")
        if not tab:
            raise InputError(f"Line {number} of {location} has no tab after an id. Add one.")
        yield name.strip(), text
