"""JSON Lines: an object, a string or a list of tokens on each line."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from distembed.corpus.files.text_files import HEAD_BYTES, OpenText
from distembed.corpus.formats.fields import (
    FIRST_LINES,
    JSON_SUFFIXES,
    first_lines,
    json_layout,
    record_of,
    suffix_of,
    unclear,
)
from distembed.corpus.formats.json_stream import JSON, JsonStream, dotted, leaf_paths
from distembed.corpus.formats.layout import (
    Format,
    Layout,
    MalformedRecordError,
    Reading,
    Record,
    Records,
    TableFormat,
)
from distembed.corpus.formats.record_paths import DEEPEST
from distembed.errors import InputError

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


class JsonArray(TableFormat):
    has_fields = True

    def recognises(self, file: OpenText, start: str, reading: Reading) -> bool:
        if suffix_of(file) == ".json" and start.startswith(("[", "{")):
            first, *others = filter(str.strip, first_lines(start))
            if not others or not first.rstrip().endswith(("]", "}")):
                return len(file.head) < HEAD_BYTES - 4 or bool(others) or _is_one_value(start)
        return bool(re.match(r'(\[\s*\{\s*|\{[ \t]*[\r\n]\s*)"[^"]*"\s*:', start))

    def layout(self, name: str, file: OpenText, reading: Reading) -> Layout:
        layout = json_layout(name, file, reading)
        start = file.preview().lstrip()
        if not start.startswith("{") or not _is_alone(start):
            return layout
        for wrapper in _wrappers(start):
            prefix = f"{wrapper}."
            text_field = layout.text_field or ""
            # A number after the wrapper picks one of its items, so those are not the records.
            if text_field.startswith(prefix) and not re.match(r"\d+\b", text_field[len(prefix) :]):
                return replace(
                    layout,
                    text_field=text_field.removeprefix(prefix),
                    id_field=layout.id_field and layout.id_field.removeprefix(prefix),
                    wrapper=wrapper,
                )
        return layout

    def records(self, file: OpenText, layout: Layout) -> Iterator[Record]:
        stream = JsonStream(file)
        values = _wrapped_values(stream, file, layout) if layout.wrapper else _bare_values(stream)
        for number, value in enumerate(values, 1):
            stream.records = number
            record = record_of(value, layout)
            if isinstance(record, str) and not file.skip_bad:
                raise InputError(
                    f"Record {number:,} of {file.location} {record}. Fix it, check --text-field, "
                    "or pass --skip-bad to skip and count such records."
                )
            yield None if isinstance(record, str) else record


def _is_one_value(start: str) -> bool:
    """Judge a first line that is too long to see whole."""
    return start.startswith("[") or bool(_wrappers(start))


def _wrappers(start: str) -> list[str]:
    """Return the paths of the outermost lists whose items are objects or lists."""
    paths = [path[: path.index(None)] for path in leaf_paths(start) if None in path[:-1]]
    return list(dict.fromkeys(map(dotted, paths)))


def _is_alone(start: str) -> bool:
    try:
        return not start[JSON.raw_decode(start)[1] :].strip()
    except (ValueError, RecursionError):
        return True


def _bare_values(stream: JsonStream) -> Iterator[Any]:
    """Yield the values of an array, or objects that follow each other over many lines."""
    while first := stream.peek():
        if first == "[":
            yield from stream.items()
        else:
            yield stream.value()


def _wrapped_values(stream: JsonStream, file: OpenText, layout: Layout) -> Iterator[Any]:
    """Yield the items of the wrapped list, in each of the objects that the file holds."""
    while stream.peek():
        has_wrapper = False
        for path, items in _lists(stream):
            if path == layout.wrapper:
                has_wrapper = True
                yield from items
                continue
            for item in items:
                # The field was chosen by the file's start, which may show "train" but not "test".
                if not layout.reading.text_field and _has_text(item, layout):
                    fields = [f"{name}.{layout.text_field}" for name in (layout.wrapper, path)]
                    raise unclear(file, fields, "--text-field")
        if not has_wrapper:
            yield {}  # It is refused, or counted, as any record without the field is.


def _lists(stream: JsonStream, keys: tuple[str, ...] = ()) -> Iterator[tuple[str, Iterator[Any]]]:
    """Yield the path and the items of each outermost list in the next value. Read all of them."""
    first = stream.peek()
    if first == "[":
        yield dotted(keys), stream.items()
    elif first == "{" and len(keys) < DEEPEST:
        for key in stream.object_keys():
            yield from _lists(stream, (*keys, key))
    else:
        stream.value()


def _has_text(item: Any, layout: Layout) -> bool:
    record = record_of(item, replace(layout, id_field=None))
    return isinstance(record, tuple) and bool(record[1])
