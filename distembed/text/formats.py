"""Corpus formats: how each is recognised, where it may be cut, and which of it is text."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from xml.etree import ElementTree

from distembed.errors import InputError
from distembed.text.opening import OpenText
from distembed.text.wikitext import prose

_LINE_END = rb"\n|\r(?=[^\n])"
_DOC_TAG = re.compile(rb"^(?:(<doc) [^\n]*>|</doc>)[ \t]*(?:\n|\Z)", re.MULTILINE)
_TEXT_FIELDS = ("text", "content", "body", "sentence")


class MalformedRecordError(Exception):
    """A record cannot be parsed; `offset` is its place in the block."""

    def __init__(self, problem: str, offset: int) -> None:
        super().__init__(problem)
        self.offset = offset


@dataclass(frozen=True)
class Layout:
    """What was detected about one file."""

    format: str
    text_field: str | None = None

    @property
    def boundary(self) -> re.Pattern[bytes]:
        """The file may be cut just after any match."""
        return re.compile(_FORMATS[self.format][0])

    def extract(self, block: bytes, tally: Counter[str]) -> bytes:
        """Return the text of whole records, and count documents and what is skipped."""
        return _FORMATS[self.format][1](block, self, tally)


def detect_layout(file: OpenText, text_field: str | None) -> Layout:
    start = file.preview().lstrip()
    if re.match(r"<doc [^\r\n]*>[ \t]*[\r\n]", start):
        return Layout("wikiextractor")
    if re.match(r"(<\?xml[^>]*>\s*)?<(mediawiki|page)[\s>]", start):
        return Layout("mediawiki")
    if re.match(r'\{\s*"[^"]*"\s*:', start):
        return Layout("jsonl", text_field or _choose_field(file, start))
    return Layout("text")


def _choose_field(file: OpenText, start: str) -> str:
    fields = list(dict.fromkeys(re.findall(r'[{,]\s*"([^"\\]*)"\s*:', start)))
    likely = [field for field in fields if field.lower() in _TEXT_FIELDS] or fields
    if len(likely) != 1:
        raise InputError(
            f"{file.location} has the fields {', '.join(fields[:20])}. "
            "Name the one that holds the text with --text-field."
        )
    return str(likely[0])


def _plain(block: bytes, _layout: Layout, _tally: Counter[str]) -> bytes:
    return block


def _wikiextractor(block: bytes, _layout: Layout, tally: Counter[str]) -> bytes:
    kept, done = [], 0
    # Trying the pattern only where a line starts with "<" is many times faster than a search.
    for start in [0, *(bracket.start() + 1 for bracket in re.finditer(b"\n<", block))]:
        if tag := _DOC_TAG.match(block, start):
            kept.append(block[done:start])
            done = tag.end()
            tally["documents"] += bool(tag[1])
    return b"".join([*kept, block[done:]])


def _json_lines(block: bytes, layout: Layout, tally: Counter[str]) -> bytes:
    texts, offset = [], 0
    for line in block.split(b"\n"):
        if line.strip():
            try:
                text = json.loads(line)[layout.text_field]
                texts.append((text or "").encode(errors="replace") + b"\n")
            except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
                problem = f"is not a JSON object with text in '{layout.text_field}'"
                raise MalformedRecordError(problem, offset) from None
            tally["documents"] += 1
        offset += len(line) + 1
    return b"".join(texts)


def _mediawiki(block: bytes, _layout: Layout, tally: Counter[str]) -> bytes:
    texts, end = [], 0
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
            continue
        texts.append(f"{page.findtext('title', '')}\n{prose(revisions[-1].text or '')}\n")
        tally["documents"] += 1
    return "".join(texts).encode()


_FORMATS: dict[str, tuple[bytes, Callable[[bytes, Layout, Counter[str]], bytes]]] = {
    "text": (rb"[ \t]|" + _LINE_END, _plain),
    "wikiextractor": (_LINE_END, _wikiextractor),
    "jsonl": (_LINE_END, _json_lines),
    "mediawiki": (rb"</page>", _mediawiki),
}
