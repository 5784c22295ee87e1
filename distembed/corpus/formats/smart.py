"""SMART's test collections, such as Cranfield and CISI: each record's title and text."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from distembed.corpus.files.text_files import OpenText
from distembed.corpus.formats.layout import Format, Layout, Reading, Records

OPENING = re.compile(r"\.I +\d+\s+\.[A-Z]\s")


class Smart(Format):
    def recognises(self, file: OpenText, start: str, reading: Reading) -> bool:
        return bool(OPENING.match(start))

    def layout(self, name: str, file: OpenText, reading: Reading) -> Layout:
        layout = super().layout(name, file, reading)
        return replace(layout, id_field="id") if reading.whole_rows else layout

    def boundary(self, layout: Layout) -> bytes:
        return rb"[\r\n](?=\.I \d)"

    def extract(self, block: bytes, layout: Layout, tally: Counter[str]) -> Records:
        return ((int(label), text) for label, text in smart_records(block.decode()))


def smart_records(content: str) -> Iterator[tuple[str, str]]:
    """Yield the digits after each record's ".I", and its title and text."""
    pieces = re.split(r"(?m)^\.I +(\d+) *$", content)[1:]
    for label, record in zip(pieces[::2], pieces[1::2], strict=True):
        parts = re.split(r"(?m)^\.([A-Z]) *$", record)[1:]
        fields = zip(parts[::2], parts[1::2], strict=True)
        words = [word for kind, text in fields if kind in "TW" for word in text.split()]
        yield label, " ".join(words)
