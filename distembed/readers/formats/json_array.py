"""A JSON array, perhaps within an object; or objects that each take several lines."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from distembed.errors import InputError
from distembed.readers.fields import (
    JSON,
    first_lines,
    json_layout,
    parsed_paths,
    record_of,
    suffix_of,
)
from distembed.readers.layout import Layout, Reading, Record, TableFormat
from distembed.readers.text_files import HEAD_BYTES, OpenText

_BETWEEN_VALUES = re.compile(r"[\s,]*")
_DEEPEST, _STEPS = 1000, {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}


class JsonArray(TableFormat):
    has_fields = True

    def recognises(self, file: OpenText, start: str, reading: Reading) -> bool:
        if suffix_of(file) == ".json" and start.startswith(("[", "{")):
            first, *others = filter(str.strip, first_lines(start))
            if not others or not first.rstrip().endswith(("]", "}")):
                return len(file.head) < HEAD_BYTES - 4 or bool(others) or _is_one_value(start)
        return bool(re.match(r'(\[\s*\{\s*|\{[ \t]*[\r\n]\s*)"[^"]*"\s*:', start))

    def layout(self, name: str, file: OpenText, reading: Reading) -> Layout:
        layout, start = json_layout(name, file, reading), file.preview().lstrip()
        for path in parsed_paths(start) if start.startswith("{") and _is_alone(start) else ():
            wrapper, listed, _ = path.partition(".item.")
            inner = [
                own and own.removeprefix(f"{wrapper}.")
                for own in (layout.text_field, layout.id_field)
            ]
            if listed and inner[0] != layout.text_field and not re.match(r"\d+\b", inner[0] or ""):
                return replace(layout, text_field=inner[0], id_field=inner[1], wrapper=wrapper)
        return layout

    def records(self, file: OpenText, layout: Layout) -> Iterator[Record]:
        for number, value in enumerate(
            _wrapped_values(file, layout.wrapper) if layout.wrapper else _json_values(file), 1
        ):
            record = record_of(value, layout)
            if isinstance(record, str) and not file.skip_bad:
                raise InputError(
                    f"Record {number:,} of {file.location} {record}. Mend it, check --text-field, "
                    "or pass --skip-bad to skip and count such records."
                )
            yield None if isinstance(record, str) else record


def _is_one_value(start: str) -> bool:
    """Judge a first line that is too long to see whole."""
    return start.startswith("[") or any(".item." in path for path in parsed_paths(start))


def _is_alone(start: str) -> bool:
    try:
        return not start[JSON.raw_decode(start)[1] :].strip()
    except (ValueError, RecursionError):
        return True


def _wrapped_values(file: OpenText, wrapper: str) -> Iterator[Any]:
    import ijson

    values, waiting = ijson.sendable_list(), 0
    parser = ijson.items_coro(values, f"{wrapper}.item", use_float=True, multiple_values=True)
    # That parser's memory grows with the square of the depth, so a plainer one goes first.
    events, depth = ijson.sendable_list(), 0
    scout = ijson.basic_parse_coro(events, use_float=True, multiple_values=True)
    try:
        for piece in filter(None, file.pieces()):
            scout.send(piece)
            for event, _ in events:
                if (depth := depth + _STEPS.get(event, 0)) > _DEEPEST:
                    raise ijson.JSONError("it is nested too deeply")
            events.clear()
            parser.send(piece)
            if (waiting := 0 if values else waiting + len(piece)) > file.limit.size:
                raise file.limit.exceeded(file.location, f"in '{wrapper}'")
            yield from values
            values.clear()
        scout.close()
        parser.close()
    except (ijson.JSONError, UnicodeError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{file.location} is not whole, valid JSON ({cause}). Mend it.") from None


def _json_values(file: OpenText) -> Iterator[Any]:
    """Yield the values of an array, or objects that follow each other over many lines."""
    pending, at, found, retry, depth = "", 0, 0, 0, 0
    for piece in itertools.chain(file.pieces(), [None]):
        pending, at = pending[at:] + (piece or b"").decode(), 0
        if piece is not None and len(pending) < retry:
            continue
        while between := _BETWEEN_VALUES.match(pending, at):
            if pending.startswith("]" if depth else "[", at := between.end()):
                at, depth = at + 1, 1 - depth
                continue
            try:
                value, at = JSON.raw_decode(pending, at)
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
