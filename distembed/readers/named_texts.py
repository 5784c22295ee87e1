"""Queries or documents with their ids, as test collections publish them."""

import html
import json
import re
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

from distembed.errors import InputError
from distembed.readers.formats import smart
from distembed.readers.small_tables import table_rows
from distembed.readers.text_files import open_text
from distembed.store.location import Location

_IDS = ("_id", "id", "qid", "query_id", "query-id", "doc_id", "docid", "docno")
_TEXTS = ("text", "query", "question", "contents", "body")
_TAG = re.compile(r"</?[A-Za-z][^<>]*>")
Entry = tuple[str, str]


def read_named_texts(location: Location, encoding: str | None = None) -> dict[str, str]:
    """Read JSON Lines, TREC's tags, a table, or bare lines, whose ids are their line numbers."""
    with open_text(location, encoding) as file:
        lines = [line[:-1] for line in file.lines()]
    texts: dict[str, str] = {}
    for name, text in _entries(location, lines):
        if name in texts:
            raise InputError(f"{location} has the id {name!r} twice. Make its ids unique.")
        texts[name] = text
    if not texts:
        raise InputError(f"{location} holds no text. Write one query or document a line.")
    return texts


def _entries(location: Location, lines: list[str]) -> Iterator[Entry]:
    filled = [(number, line.strip(" ")) for number, line in enumerate(lines, 1) if line.strip()]
    first = filled[0][1] if filled else ""
    if re.match(r'\{\s*"', first):
        return (_record(location, number, _parsed(location, number, own)) for number, own in filled)
    if smart.OPENING.match(" ".join(own for _, own in filled[:3])):  # Judgements go by position.
        return ((str(n), own) for n, own in enumerate(smart.smart_texts("\n".join(lines)), 1))
    if re.match(r"(?i)<(top|doc)\b", first):
        return _tagged(location, "\n".join(lines))
    for (number, line), delimiter in product(filled[:3], "\t,;"):
        titles = [title.strip('" ').lower() for title in line.split(delimiter)]
        if set(titles) & set(_TEXTS) and set(titles) & set(_IDS):
            rows = table_rows(location, lines, number, delimiter, len(titles))
            return (_record(location, n, dict(zip(titles, own, strict=False))) for n, own in rows)
    if "\t" in first:
        return (_tabbed(location, number, line) for number, line in filled)
    return ((str(number), line) for number, line in filled)


def _parsed(location: Location, number: int, line: str) -> Mapping[str, Any]:
    try:
        return {key.lower(): value for key, value in json.loads(line).items()}
    except (ValueError, AttributeError, RecursionError):
        raise InputError(f"Line {number} of {location} is not a JSON object. Mend it.") from None


def _record(location: Location, number: int, record: Mapping[str, Any]) -> Entry:
    name, text = (
        next((record[key] for key in keys if record.get(key) is not None), None)
        for keys in (_IDS, _TEXTS)
    )
    if not isinstance(text, str):
        raise InputError(f"Line {number} of {location} has no field 'text' or 'query'. Add one.")
    return str(
        number if name is None else name
    ).strip(), f"{record.get('title') or ''} {text}".strip()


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
