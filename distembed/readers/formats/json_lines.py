"""JSON Lines: an object, a string or a list of tokens on each line."""

from __future__ import annotations

import re
from collections import Counter

from distembed.readers.fields import (
    FIRST_LINES,
    JSON_SUFFIXES,
    first_lines,
    json_layout,
    record_of,
    suffix_of,
)
from distembed.readers.json_stream import JSON
from distembed.readers.layout import Format, Layout, MalformedRecordError, Reading, Records
from distembed.readers.text_files import OpenText

_JSON_LINE = re.compile(r'\{\s*"[^"]*"\s*:|\[\s*"[^"]*"(?:, ?"[^"]*")+\]\s*(?:\n|$)')


class JsonLines(Format):
    has_fields = True

    def recognises(self, file: OpenText, start: str, reading: Reading) -> bool:
        objects = sum(bool(_JSON_LINE.match(line)) for line in first_lines(start))
        named = start and suffix_of(file) in JSON_SUFFIXES
        return bool(named or _JSON_LINE.match(start) or objects > FIRST_LINES // 2)

    def layout(self, name: str, file: OpenText, reading: Reading) -> Layout:
        return json_layout(name, file, reading)

    def extract(self, block: bytes, layout: Layout, tally: Counter[str]) -> Records:
        offset = 0
        for line in block.split(b"\n"):
            if content := line.decode().strip(" \t\ufeff"):
                try:
                    record = record_of(JSON.decode(content), layout)
                except RecursionError:
                    record = "is nested too deeply"
                except ValueError:
                    record = "is not a JSON object"
                yield MalformedRecordError(record, offset) if isinstance(record, str) else record
            offset += len(line) + 1
