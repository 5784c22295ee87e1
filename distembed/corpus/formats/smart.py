"""SMART's test collections, such as Cranfield and CISI: each record's title and text.

A line such as ".I 12" starts a record, and a line such as ".T" starts one of its fields.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from distembed.corpus.files.text_files import OpenText
from distembed.corpus.formats.layout import Format, Layout, ParsedRecords, ReadOptions, Record

OPENING = re.compile(r"\.I +\d+\s+\.[A-Z]\s")
_RECORD_START = re.compile(r"(?m)^\.I +(\d+) *$")
_FIELD_START = re.compile(r"(?m)^\.([A-Z]) *$")
# The title and the words. Other fields hold authors, sources and citations.
_TEXT_FIELDS = ("T", "W")


class Smart(Format):
    """A collection in SMART's format. A record's id is the number after its ".I"."""

    def recognises(self, file: OpenText, start: str, reading: ReadOptions) -> bool:
        return bool(OPENING.match(start))

    def layout(self, name: str, file: OpenText, reading: ReadOptions) -> Layout:
        layout = super().layout(name, file, reading)
        return replace(layout, id_field="id") if reading.whole_rows else layout

    def boundary(self, layout: Layout) -> bytes:
        return rb"[\r\n](?=\.I \d)"

    def extract(self, block: bytes, layout: Layout, tally: Counter[str]) -> ParsedRecords:
        for label, text in smart_records(block.decode()):
            yield Record(int(label), text)


def smart_records(content: str) -> Iterator[tuple[str, str]]:
    """Yield the digits after each record's ".I", and its title and text on one line."""
    for label, record in _sections(_RECORD_START, content):
        words = []
        for field, text in _sections(_FIELD_START, record):
            if field in _TEXT_FIELDS:
                words.extend(text.split())
        yield label, " ".join(words)


def _sections(heading: re.Pattern[str], text: str) -> Iterator[tuple[str, str]]:
    """Pair what each heading captures with the text from there to the next heading."""
    _before_first, *alternating = heading.split(text)
    return zip(alternating[::2], alternating[1::2], strict=True)
