"""Queries or documents with their ids, as test collections publish them."""

import html
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from typing import Any

from distembed.corpus.files.text_files import open_text
from distembed.corpus.formats import smart
from distembed.corpus.formats.fields import BEIR_ID, ID_FIELDS
from distembed.corpus.lists.small_tables import table_rows
from distembed.errors import InputError
from distembed.store.location import Location

_TEXTS = ("text", "query", "question", "contents", "body")
_TAG = re.compile(r"</?[A-Za-z][^<>]*>")
_JSON_OBJECT = re.compile(r'\{\s*"')
Entry = tuple[str, str]


class NamedTexts(dict[str, str]):
    """Texts by their ids. `is_beir` says whether the file was in BEIR's layout."""

    is_beir = False


def read_named_texts(
    location: Location, encoding: str | None = None, *, are_queries: bool = False
) -> NamedTexts:
    """Read JSON Lines, SMART's or TREC's tags, a table, or bare lines.

    Records without ids count from 1, as `search` counts the rows that `embed` makes of them.
    """
    with open_text(location, encoding) as file:
        lines = [line[:-1] for line in file.lines()]
    texts = NamedTexts()
    for name, text in _entries(location, lines, are_queries):
        if name in texts:
            raise InputError(f"{location} has the id {name!r} twice. Make its ids unique.")
        texts[name] = text
    if not texts:
        raise InputError(f"{location} holds no text. Write one query or document a line.")
    first = next(line.strip() for line in lines if line.strip())
    texts.is_beir = bool(_JSON_OBJECT.match(first)) and BEIR_ID in _parsed(location, 1, first)
    return texts


def _entries(location: Location, lines: list[str], are_queries: bool) -> Iterator[Entry]:
    filled = [(number, line.strip(" ")) for number, line in enumerate(lines, 1) if line.strip()]
    first = filled[0][1] if filled else ""
    if _JSON_OBJECT.match(first):
        return _records(location, ((n, _parsed(location, n, line)) for n, line in filled))
    if smart.OPENING.match(" ".join(line for _, line in filled[:3])):
        return _smart("\n".join(lines), are_queries)
    if re.match(r"(?i)<(top|doc)\b", first):
        return _tagged(location, "\n".join(lines))
    is_named_as_table = location.name.lower().endswith((".csv", ".tsv"))
    for (number, line), delimiter in product(filled[:3], "\t,;"):
        titles = [title.strip('" ').lower() for title in line.split(delimiter)]
        may_lack_ids = is_named_as_table and line == first
        if set(titles) & set(_TEXTS) and (set(titles) & set(ID_FIELDS) or may_lack_ids):
            if len(titles) == 1 and location.name.lower().endswith(".csv"):
                delimiter = ","
            rows = table_rows(location, lines, number, delimiter, len(titles))
            records = ((n, dict(zip(titles, fields, strict=False))) for n, fields in rows)
            return _records(location, records)
    if "\t" in first:
        return (_tabbed(location, number, line) for number, line in filled)
    return ((str(number), line) for number, line in filled)


def _smart(content: str, are_queries: bool) -> Iterator[Entry]:
    """A record's id is its ".I" label.

    Cranfield's queries are the exception. Their labels, 001, 002, 004 and so on, are told by
    their leading zeros, and its judgements number them by position.
    """
    records = list(smart.smart_records(content))
    by_position = are_queries and any(re.match(r"0\d", label) for label, _ in records)
    for position, (label, text) in enumerate(records, 1):
        yield str(position if by_position else int(label)), text


def _parsed(location: Location, number: int, line: str) -> Mapping[str, Any]:
    try:
        return {key.lower(): value for key, value in json.loads(line).items()}
    except (ValueError, AttributeError, RecursionError):
        raise InputError(f"Line {number} of {location} is not a JSON object. Fix it.") from None


def _records(
    location: Location, records: Iterable[tuple[int, Mapping[str, Any]]]
) -> Iterator[Entry]:
    """Yield the id and text of records, which come with the numbers of their lines."""
    for position, (number, record) in enumerate(records, 1):
        text = _first_value(record, _TEXTS)
        if not isinstance(text, str):
            raise InputError(
                f"Line {number} of {location} has no field 'text' or 'query'. Add one."
            )
        name = _first_value(record, ID_FIELDS)
        title = record.get("title") or ""
        yield str(position if name is None else name).strip(), f"{title} {text}".strip()


def _first_value(record: Mapping[str, Any], keys: Iterable[str]) -> Any:
    return next((record[key] for key in keys if record.get(key) is not None), None)


def _tabbed(location: Location, number: int, line: str) -> Entry:
    name, tab, text = line.partition("\t")
    if not tab:
        raise InputError(f"Line {number} of {location} has no tab after an id. Add one.")
    return name.strip(), text


def _tagged(location: Location, content: str) -> Iterator[Entry]:
    """A topic's text is its title; a document's is all but its number."""
    for record in re.split(r"(?i)<(?:top|doc)>", content)[1:]:
        if not (name := re.search(r"(?i)<(?:num|docno)>\s*(?:number:)?\s*([^<\s]+)", record)):
            raise InputError(f"A record of {location} has no <num> or <DOCNO>. Add one.")
        title = "<num>" in name[0].lower() and re.search(
            r"(?i)<title>\s*(?:topic:)?([^<]*)", record
        )
        text = title[1] if title else _TAG.sub(" ", record.replace(name[0], ""))
        yield name[1], " ".join(html.unescape(text).split())
