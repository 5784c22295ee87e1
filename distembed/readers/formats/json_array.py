"""A JSON array of objects, or objects that each take several lines."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from typing import Any

from distembed.errors import InputError
from distembed.readers.fields import JSON, json_layout, json_record
from distembed.readers.layout import Layout, Reading, Record, TableFormat
from distembed.readers.text_files import OpenText

_BETWEEN_OBJECTS = re.compile(r"[\s,\[\]]*")


class JsonArray(TableFormat):
    def recognises(self, file: OpenText, start: str, reading: Reading) -> bool:
        return bool(re.match(r'(\[\s*\{\s*|\{[ \t]*[\r\n]\s*)"[^"]*"\s*:', start))

    def layout(self, name: str, file: OpenText, reading: Reading) -> Layout:
        return json_layout(name, file, reading)

    def records(self, file: OpenText, layout: Layout) -> Iterator[Record]:
        for number, value in enumerate(_json_values(file), 1):
            record = json_record(value, layout)
            if isinstance(record, str) and not file.skip_bad:
                raise InputError(
                    f"Record {number:,} of {file.location} {record}. Mend it, check --text-field, "
                    "or pass --skip-bad to skip and count such records."
                )
            yield None if isinstance(record, str) else record


def _json_values(file: OpenText) -> Iterator[Any]:
    """Yield the objects of an array, or objects that follow each other over many lines."""
    pending, at, found, retry, depth = "", 0, 0, 0, 0
    for piece in itertools.chain(file.pieces(), [None]):
        pending, at = pending[at:] + (piece or b"").decode(), 0
        if piece is not None and len(pending) < retry:
            continue
        while between := _BETWEEN_OBJECTS.match(pending, at):
            depth += between[0].count("[") - between[0].count("]")
            try:
                value, at = JSON.raw_decode(pending, at := between.end())
            except (ValueError, RecursionError):
                break
            found += 1
            yield value
        retry = min(2 * (len(pending) - at), file.limit.size)  # So a long object costs few tries.
        if len(pending) - at > file.limit.size:
            raise file.limit.exceeded(file.location, f"or invalid JSON after record {found:,}")
    if at < len(pending):
        raise InputError(
            f"Record {found + 1:,} of {file.location} is not valid JSON, or is nested too deeply. "
            "Mend it."
        )
    if depth:
        raise InputError(f"{file.location} breaks off after record {found:,}. Fetch it again.")
