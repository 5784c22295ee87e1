"""Corpus formats: where each may be cut, and which of it is text."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable
from typing import Any
from xml.etree import ElementTree

from distembed.text.layout import Layout
from distembed.text.units import BETWEEN_WORDS, BLANK_LINE, LINE_END
from distembed.text.wikitext import prose

# Lines of UTF-8, or an (id, text) for each record.
Extracted = bytes | list[tuple[Any, str]]
_DOC_TAG = re.compile(rb"^(?:(<doc) [^\n]*>|</doc>)[ \t]*(?:\n|\Z)", re.MULTILINE)


class MalformedRecordError(Exception):
    """A record cannot be parsed; `offset` is its place in the block."""

    def __init__(self, problem: str, offset: int) -> None:
        super().__init__(problem)
        self.offset = offset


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
    if isinstance(extracted, list):
        tally["documents"] += len(extracted)
    return extracted


def _plain(block: bytes, _layout: Layout, _tally: Counter[str]) -> Extracted:
    return block


def _wikiextractor(block: bytes, _layout: Layout, tally: Counter[str]) -> Extracted:
    kept, done = [], 0
    # Trying the pattern only where a line starts with "<" is many times faster than a search.
    for start in [0, *(bracket.start() + 1 for bracket in re.finditer(b"\n<", block))]:
        if tag := _DOC_TAG.match(block, start):
            kept.append(block[done:start])
            done = tag.end()
            tally["documents"] += bool(tag[1])
    return b"".join([*kept, block[done:]])


def _json_lines(block: bytes, layout: Layout, _tally: Counter[str]) -> Extracted:
    records, offset = [], 0
    for line in block.split(b"\n"):
        if line.strip():
            try:
                record = json.loads(line)
                text = record[layout.text_field]
                name = record[layout.id_field] if layout.id_field else None
            except KeyError as error:
                raise MalformedRecordError(f"has no field {error}", offset) from None
            except (ValueError, TypeError, RecursionError):
                raise MalformedRecordError("is not a JSON object", offset) from None
            if not isinstance(text, str | None):
                raise MalformedRecordError(f"has no text in '{layout.text_field}'", offset)
            records.append((name, text or ""))
        offset += len(line) + 1
    return records


def _table(block: bytes, _layout: Layout, _tally: Counter[str]) -> Extracted:
    """A table is parsed as it is streamed, and its blocks hold the records as JSON."""
    return [(name, text or "") for name, text in json.loads(block)]


def _mediawiki(block: bytes, _layout: Layout, tally: Counter[str]) -> Extracted:
    records: list[tuple[Any, str]] = []
    end = 0
    while (start := block.find(b"<page>", end)) >= 0:
        end = block.find(b"</page>", start) + len(b"</page>")
        try:
            # A page is parsed without the prologue, so no entity that it declares is expanded.
            page = ElementTree.fromstring(block[start:end])
        except ElementTree.ParseError as error:
            raise MalformedRecordError(f"is not a whole XML page ({error})", start) from None
        revisions = page.findall("revision/text")
        if page.findtext("ns", "0") != "0" or page.find("redirect") is not None or not revisions:
            tally["skipped: redirects and pages that are not articles"] += 1
        else:
            records.append(
                (None, f"{page.findtext('title', '')}\n{prose(revisions[-1].text or '')}")
            )
    return records


_EXTRACTORS: dict[str, Callable[[bytes, Layout, Counter[str]], Extracted]] = {
    "text": _plain,
    "wikiextractor": _wikiextractor,
    "jsonl": _json_lines,
    "mediawiki": _mediawiki,
    "csv": _table,
    "parquet": _table,
}
