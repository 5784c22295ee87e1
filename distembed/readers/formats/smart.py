"""SMART's test collections, such as Cranfield and CISI: each record's title and text."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from distembed.readers.layout import Format, Layout, Reading, Records
from distembed.readers.text_files import OpenText

OPENING = re.compile(r"\.I +\d+\s+\.[A-Z]\s")


class Smart(Format):
    def recognises(self, file: OpenText, start: str, reading: Reading) -> bool:
        return bool(OPENING.match(start))

    def boundary(self, layout: Layout) -> bytes:
        return rb"[\r\n](?=\.I \d)"

    def extract(self, block: bytes, layout: Layout, tally: Counter[str]) -> Records:
        return ((None, text) for text in smart_texts(block.decode()))


def smart_texts(content: str) -> Iterator[str]:
    for record in re.split(r"(?m)^\.I +\d+ *$", content)[1:]:
        parts = re.split(r"(?m)^\.([A-Z]) *$", record)[1:]
        fields = zip(parts[::2], parts[1::2], strict=True)
        yield " ".join(word for kind, text in fields if kind in "TW" for word in text.split())
