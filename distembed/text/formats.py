"""Corpus formats: where each may be cut, and which of it is text."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any
from xml.etree import ElementTree

from distembed.text import account
from distembed.text.layout import Layout
from distembed.text.units import BETWEEN_WORDS, BLANK_LINE, LINE_END
from distembed.text.wikitext import prose

# Lines of UTF-8, or an (id, text) for each record.
Extracted = bytes | list[tuple[Any, str]]
JSON = json.JSONDecoder(strict=False)  # Crawls leave tabs unescaped.
_DOC_TAG = re.compile(rb"^(?:(<doc)(?: [^\n]*)?>|</doc>)[ \t]*(?:\n|\Z)", re.MULTILINE)


class MalformedRecordError(Exception):
    """A record cannot be parsed; `offset` is its place in the block."""

    def __init__(self, problem: str, offset: int) -> None:
        super().__init__(problem)
        self.offset = offset


_Records = Iterator[tuple[Any, str] | MalformedRecordError]


def boundary(layout: Layout) -> re.Pattern[bytes]:
    """The file may be cut just after any match."""
    if layout.format == "mediawiki":
        return re.compile(rb"</page>")
    between_lines = BLANK_LINE if layout.joins_lines else LINE_END
    if layout.format != "text" or layout.reading.whole_rows:
        return re.compile(between_lines)
    within_line = BETWEEN_WORDS if layout.joins_lines or layout.reading.splits else rb"[ \t]"
    return re.compile(between_lines + b"|" + within_line)


def extract(block: bytes, layout: Layout, tally: Counter[str]) -> Extracted:
    """Return the text of whole records, and count documents and what is skipped."""
    extracted = _EXTRACTORS[layout.format](block, layout, tally)
    if isinstance(extracted, bytes):
        return extracted
    records = []
    for record in extracted:
        if not isinstance(record, MalformedRecordError):
            tally[account.DOCUMENTS] += 1
            records.append(record)
        elif layout.reading.skip_bad:
            tally[account.BAD_RECORDS] += 1
            records.append((None, ""))  # It keeps its row in `embed`.
        else:
            raise record
    return records


def text_of(value: Any) -> str | None:
    """Return a field's text, which may be null or a list of tokens, or None if it has none."""
    if isinstance(value, str | None):
        return value or ""
    if isinstance(value, list) and all(isinstance(token, str) for token in value):
        return " ".join(value)
    return None


def json_record(record: Any, layout: Layout) -> tuple[Any, str] | str:
    """Return the id and text of a parsed JSON value, or what is wrong with it."""
    if not isinstance(record, dict):
        return "is not a JSON object"
    for field in filter(None, (layout.text_field, layout.id_field)):
        if field not in record:
            return f"has no field '{field}'"
    text = text_of(record.get(layout.text_field))
    return (
        f"has no text in '{layout.text_field}'"
        if text is None
        else (record.get(layout.id_field), text)
    )


def _plain(block: bytes, _layout: Layout, _tally: Counter[str]) -> bytes:
    return block


def _wikiextractor(block: bytes, _layout: Layout, tally: Counter[str]) -> bytes:
    kept, done = [], 0
    # Trying the pattern only where a line starts with "<" is many times faster than a search.
    for start in [0, *(bracket.start() + 1 for bracket in re.finditer(b"\n<", block))]:
        if tag := _DOC_TAG.match(block, start):
            kept.append(block[done:start])
            done = tag.end()
            tally[account.DOCUMENTS] += bool(tag[1])
    return b"".join([*kept, block[done:]])


def _json_lines(block: bytes, layout: Layout, _tally: Counter[str]) -> _Records:
    offset = 0
    for line in block.split(b"\n"):
        if content := line.decode().strip(" \t\ufeff"):
            try:
                record = json_record(JSON.decode(content), layout)
            except RecursionError:
                record = "is nested too deeply"
            except ValueError:
                record = "is not a JSON object"
            yield MalformedRecordError(record, offset) if isinstance(record, str) else record
        offset += len(line) + 1


def _table(block: bytes, _layout: Layout, _tally: Counter[str]) -> _Records:
    """A table is parsed as it is streamed. Its blocks are JSON, with null for a skipped row."""
    for record in json.loads(block):
        yield (record[0], record[1]) if record else MalformedRecordError("is broken", 0)


def _mediawiki(block: bytes, _layout: Layout, tally: Counter[str]) -> _Records:
    starts = [found.start() for found in re.finditer(rb"<page[\s>]", block)]
    for start, limit in pairwise([*starts, len(block)]):
        end = block.find(b"</page>", start, limit)
        try:
            # A page is parsed without the prologue, so no entity that it declares is expanded.
            page = ElementTree.fromstring(block[start : limit if end < 0 else end + len("</page>")])
        except ElementTree.ParseError as error:
            yield MalformedRecordError(f"is not a whole XML page ({error})", start)
            continue
        revisions, space = page.findall("revision/text"), page.findtext("ns", "0").strip()
        if space != "0" or page.find("redirect") is not None or not revisions:
            tally[account.NOT_ARTICLES] += 1
        else:
            yield None, f"{page.findtext('title', '')}\n{prose(revisions[-1].text or '')}"


_EXTRACTORS: dict[str, Callable[[bytes, Layout, Counter[str]], bytes | _Records]] = {
    "text": _plain,
    "wikiextractor": _wikiextractor,
    "jsonl": _json_lines,
    "mediawiki": _mediawiki,
    "json": _table,
    "csv": _table,
    "parquet": _table,
}
