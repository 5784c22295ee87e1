"""Records in JSON: one on each line, or the items of an array that may be too large to hold.

A record is an object, a string or a list of tokens.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from distembed.corpus.files.text_files import HEAD_BYTES, OpenText
from distembed.corpus.formats.fields import (
    JSON_SUFFIXES,
    PREVIEW_LINES,
    judge_lists,
    layout_of_fields,
    preview_lines,
    record_of,
    unclear_field_error,
)
from distembed.corpus.formats.layout import (
    Format,
    Layout,
    MalformedRecordError,
    ParsedRecords,
    ReadOptions,
    Record,
)
from distembed.corpus.formats.record_batches import TableFormat
from distembed.corpus.formats.record_paths import (
    AROUND_RECORD,
    JSON,
    MAX_DEPTH,
    NoTextError,
    decode_line,
    dotted,
    leaf_paths,
    leaves,
    text_paths,
)
from distembed.errors import InputError

# The start of an object, or a whole line that is a list of strings.
_JSON_LINE = re.compile(r'\{\s*"[^"]*"\s*:|\[\s*"[^"]*"(?:, ?"[^"]*")+\]\s*(?:\n|$)')
# The start of an array of objects, or of an object that is spread over lines.
_JSON_DOCUMENT = re.compile(r'(\[\s*\{\s*|\{[ \t]*[\r\n]\s*)"[^"]*"\s*:')
# The start of records that are strings or lists of tokens, and so have no fields.
_BARE_RECORD = re.compile(r'[\[\s]*["\d]')
_KEY = re.compile(r'[{,]\s*"([^"\\]*)"\s*:')
_BETWEEN_VALUES = re.compile(r"[\s,]*")
_LONGEST_BYTE_ORDER_MARK = 4
# What a file's lists are is judged by so many of their strings.
_STRINGS_JUDGED = 1000
# A number that is cut short, such as "1e+", decodes as 1 and leaves this much over.
_LONGEST_NUMBER_TAIL = len("e+")


class JsonLines(Format):
    """JSON Lines, which has a record on each line."""

    has_fields = True

    def recognises(self, file: OpenText, start: str, reading: ReadOptions) -> bool:
        if start and file.suffix in JSON_SUFFIXES:
            return True
        if _JSON_LINE.match(start):
            return True
        # The first line may be broken.
        json_lines = [line for line in preview_lines(start) if _JSON_LINE.match(line)]
        return len(json_lines) > PREVIEW_LINES // 2

    def layout(self, name: str, file: OpenText, reading: ReadOptions) -> Layout:
        return _json_layout(name, file, reading)

    def extract(self, block: bytes, layout: Layout, tally: Counter[str]) -> ParsedRecords:
        offset = 0
        for line in block.split(b"\n"):
            content = line.decode()
            if content.strip(AROUND_RECORD):
                try:
                    yield record_of(decode_line(content), layout)
                except NoTextError as error:
                    yield MalformedRecordError(str(error), offset)
            offset += len(line) + 1


class JsonArray(TableFormat):
    """An array of records, or objects that each take many lines.

    The array may lie within an object, as in {"data": [...]}. Its path is then the `wrapper`.
    """

    def recognises(self, file: OpenText, start: str, reading: ReadOptions) -> bool:
        # JSON Lines are often named .json too, and are told by a first line that is a whole value.
        if file.suffix == ".json" and start.startswith(("[", "{")):
            lines = [line for line in preview_lines(start) if line.strip()]
            if len(lines) == 1:
                is_whole_file = len(file.head) < HEAD_BYTES - _LONGEST_BYTE_ORDER_MARK
                return is_whole_file or start.startswith("[") or bool(_wrapper_paths(start))
            if not lines[0].rstrip().endswith(("]", "}")):
                return True
        return bool(_JSON_DOCUMENT.match(start))

    def layout(self, name: str, file: OpenText, reading: ReadOptions) -> Layout:
        layout = _json_layout(name, file, reading)
        start = file.preview().lstrip()
        if not start.startswith("{") or _has_several_values(start):
            return layout

        text_field = layout.text_field or ""
        wrappers = _wrapper_paths(start)
        if text_field in wrappers and f"{text_field}.text" in _first_fields(start):
            text_field += ".text"  # The outermost list has records, and not the parts of one text.
        for wrapper in wrappers:
            prefix = f"{wrapper}."
            if not text_field.startswith(prefix):
                continue
            inner_field = text_field.removeprefix(prefix)
            # A number after the wrapper picks one of its items, so those are not the records.
            if re.match(r"\d+\b", inner_field):
                continue
            inner = {part: field.removeprefix(prefix) for part, field in layout.fields.items()}
            return replace(
                layout,
                wrapper=wrapper,
                text_field=inner_field,
                id_field=inner.get("id"),
                group_field=inner.get("group"),
                order_field=inner.get("order"),
            )
        return layout

    def records(self, file: OpenText, layout: Layout) -> Iterator[Record | None]:
        stream = _JsonStream(file)
        values = _wrapped_values(stream, file, layout) if layout.wrapper else _bare_values(stream)
        for number, value in enumerate(values, 1):
            stream.records_read = number
            try:
                yield record_of(value, layout)
            except NoTextError as error:
                if not file.skip_bad:
                    raise InputError(
                        f"Record {number:,} of {file.location} {error}. Fix it, check "
                        "--text-field, or pass --skip-bad to skip and count such records."
                    ) from None
                yield None


def _json_layout(name: str, file: OpenText, reading: ReadOptions) -> Layout:
    start = file.preview().lstrip()
    layout = layout_of_fields(name, file, _first_fields(start), reading, are_all=False)
    strings = _strings_in_lists(start, layout.text_field or "", is_array=name == "json")
    return judge_lists(layout, strings)


def _strings_in_lists(start: str, field: str, is_array: bool) -> list[str]:
    """Return what the first lists in a field hold, or nothing if they hold parts of a text."""
    key = re.escape(field.rpartition(".")[2])
    if field and not re.search(rf'{key}"\s*:\s*\[', start):
        return []  # This is much faster than going through the leaves.
    # An array's own list of records does not count.
    least_depth = 2 if is_array else 1
    strings: list[str] = []
    for path, string in leaves(start):
        leaf_field = dotted(path)
        if leaf_field == f"{field}.text":
            return []
        if leaf_field == field and len(path) >= least_depth and path[-1] is None:
            strings.append(string)
        if len(strings) == _STRINGS_JUDGED:
            break
    return strings


def _first_fields(start: str) -> list[str]:
    """Return the paths in the first whole objects, or else as far as the start can be parsed."""
    if _BARE_RECORD.match(start):
        return [""]

    fields: list[str] = []
    position = 0
    with suppress(ValueError, RecursionError):  # There are no more objects, or no whole ones.
        for _ in range(PREVIEW_LINES):
            record, position = JSON.raw_decode(start, start.index("{", position))
            fields.extend(text_paths(record))
    if not fields:
        fields = [dotted(path) for path in leaf_paths(start)]
    if not fields:
        fields = _KEY.findall(start)
    return list(dict.fromkeys(fields))


def _wrapper_paths(start: str) -> list[str]:
    """Return the paths of the outermost lists whose items are objects or lists."""
    wrappers = []
    for path in leaf_paths(start):
        if None in path[:-1]:
            outermost_list = path.index(None)
            wrappers.append(dotted(path[:outermost_list]))
    return list(dict.fromkeys(wrappers))


def _has_several_values(start: str) -> bool:
    """Return whether the start of a file shows anything after its first value."""
    try:
        _, end = JSON.raw_decode(start)
    except (ValueError, RecursionError):
        return False
    return bool(start[end:].strip())


def _bare_values(stream: _JsonStream) -> Iterator[Any]:
    """Yield the items of an array, or values that follow each other."""
    while character := stream.peek():
        if character == "[":
            yield from stream.items()
        else:
            yield stream.value()


def _wrapped_values(stream: _JsonStream, file: OpenText, layout: Layout) -> Iterator[Any]:
    """Yield the items of the wrapped list, in each of the objects that the file holds."""
    while stream.peek():
        has_wrapper = False
        for path, items in _outermost_lists(stream):
            if path == layout.wrapper:
                has_wrapper = True
                yield from items
                continue
            for item in items:
                # The field was chosen by the file's start, which may show "train" but not "test".
                if not layout.reading.text_field and _has_text(item, layout):
                    fields = [f"{name}.{layout.text_field}" for name in (layout.wrapper, path)]
                    raise unclear_field_error(file, fields, "--text-field")
        if not has_wrapper:
            yield {}  # It is refused, or counted, as any record without the field is.


def _outermost_lists(
    stream: _JsonStream, keys: tuple[str, ...] = ()
) -> Iterator[tuple[str, Iterator[Any]]]:
    """Yield the path and the items of each outermost list in the stream's next value.

    The caller must take all of a list's items before it asks for the next list.
    """
    character = stream.peek()
    if character == "[":
        yield dotted(keys), stream.items()
    elif character == "{" and len(keys) < MAX_DEPTH:
        for key in stream.object_keys():
            yield from _outermost_lists(stream, (*keys, key))
    else:
        stream.value()


def _has_text(item: Any, layout: Layout) -> bool:
    try:
        return bool(record_of(item, replace(layout, id_field=None)).text)
    except NoTextError:
        return False


class _JsonStream:
    """A position in a file of JSON, of which only a little is held in memory.

    The streaming parsers on offer refuse NaN, raw tabs in strings and long integers, all of which
    Python writes or reads. So this class only walks the outer brackets, and `JSON` decodes every
    value. The caller keeps `records_read` up to date, for messages.
    """

    def __init__(self, file: OpenText) -> None:
        self.records_read = 0
        self._file = file
        self._unread = file.iter_utf8()
        self._buffer = ""
        self._position = 0

    def peek(self) -> str:
        """Return the next character that is no space or comma, or "" at the end of the file."""
        while True:
            between = _BETWEEN_VALUES.match(self._buffer, self._position)
            assert between  # It may be empty.
            self._position = between.end()
            if self._position < len(self._buffer):
                return self._buffer[self._position]
            if not self._read_more(1):
                return ""

    def value(self) -> Any:
        """Decode the next value whole."""
        if not self.peek():
            raise InputError(
                f"{self._file.location} breaks off after record {self.records_read:,}. "
                "Fetch it again."
            )
        while True:
            try:
                value, end = JSON.raw_decode(self._buffer, self._position)
            except RecursionError:
                raise self._invalid_error() from None
            except ValueError:
                self._read_more_of_value()
                continue
            # A number at the end of the buffer may go on in what is not yet read.
            may_go_on = len(self._buffer) - end <= _LONGEST_NUMBER_TAIL
            if may_go_on and self._read_more(1):
                continue
            self._position = end
            return value

    def items(self) -> Iterator[Any]:
        """Yield the values of the array that starts here."""
        self._skip_character()
        while self.peek() != "]":
            yield self.value()
        self._skip_character()

    def object_keys(self) -> Iterator[str]:
        """Yield the keys of the object that starts here. The caller reads the value of each."""
        self._skip_character()
        while self.peek() != "}":
            key = self.value()
            if not isinstance(key, str) or self.peek() != ":":
                raise self._invalid_error()
            self._skip_character()
            yield key
        self._skip_character()

    def _skip_character(self) -> None:
        self._position += 1

    def _read_more_of_value(self) -> None:
        """Extend the buffer after a value failed to decode, or raise if that cannot help."""
        limit = self._file.limit
        held = len(self._buffer) - self._position
        if held > limit.size:
            where = f"or invalid JSON after record {self.records_read:,}"
            raise limit.exceeded(self._file.location, where) from None
        # Doubling what is held lets a long value cost few tries.
        if not self._read_more(min(held, limit.size + 1 - held)):
            raise self._invalid_error() from None

    def _read_more(self, min_characters: int) -> bool:
        """Add at least so many characters, or all that are left. Return whether there were any."""
        added = []
        size = 0
        for utf8 in self._unread:
            text = utf8.decode()
            added.append(text)
            size += len(text)
            if size >= min_characters:
                break
        if size == 0:
            return False
        self._buffer = "".join([self._buffer[self._position :], *added])
        self._position = 0
        return True

    def _invalid_error(self) -> InputError:
        return InputError(
            f"Record {self.records_read + 1:,} of {self._file.location} is not valid JSON, or is "
            "nested too deeply. Fix it."
        )
