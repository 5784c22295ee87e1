"""Bounded blocks of whole records, from a byte range of a file or from a stream."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

from distembed.corpus.files.source_file import SourceFile
from distembed.corpus.files.text_files import (
    BAD_BYTES_MARK,
    MARKING,
    OpenText,
    UndecodableError,
    unify_line_ends,
)
from distembed.corpus.formats.layout import Layout, MalformedRecordError, Record, TableFormat
from distembed.corpus.formats.units import join_wrapped_lines, split_sentences
from distembed.corpus.reading import statistics
from distembed.errors import InputError
from distembed.store import traffic
from distembed.store.location import Location

# Lines of UTF-8, or an (id, text) for each record.
Extracted = bytes | list[tuple[Any, str]]
_PEEK_BYTES = 1 << 12
_LONGEST_BOUNDARY = 16
_MARKED_WORD = re.compile(rf"(?<!\w)\w*+{BAD_BYTES_MARK}[\w{BAD_BYTES_MARK}]*+")


@dataclass(frozen=True)
class Block:
    """Valid UTF-8, or a binary format's records, starting `offset` bytes into its text."""

    content: bytes
    location: Location
    layout: Layout
    offset: int
    ends_file: bool

    def text(self, tally: Counter[str]) -> bytes:
        """Return the block's text, a unit to a line. Lines end in "\\n", and so does the file."""
        text = self._extract(tally)
        if isinstance(text, list):
            text = _encoded("".join(f"{document}\n" for _, document in text))
        return self._in_units(text)

    def rows(self, tally: Counter[str]) -> tuple[bytes, list[Any] | None]:
        """Return a line for each row, and the rows' ids. Without a unit, a record is one row."""
        extracted, unit = self._extract(tally), self.layout.reading.unit
        if isinstance(extracted, bytes):
            text = self._in_units(extracted)
            if unit in ("paragraph", "sentence"):
                text = b"".join(line + b"\n" for line in text.split(b"\n") if line.strip())
            return text, None
        documents = [_encoded(document) for _, document in extracted]
        if unit:
            documents = [self._in_units(text.removesuffix(b"\n") + b"\n") for text in documents]
        else:
            documents = [text.replace(b"\n", b" ") + b"\n" for text in documents]
        ids = [
            name
            for (name, _), text in zip(extracted, documents, strict=True)
            for _ in range(text.count(b"\n"))
        ]
        return b"".join(documents), ids if self.layout.id_field else None

    def _extract(self, tally: Counter[str]) -> Extracted:
        content = self.content if self.layout.is_streamed else unify_line_ends(self.content)
        try:
            extracted = _extracted(content, self.layout, tally)
        except MalformedRecordError as error:
            raise InputError(
                f"The record near byte {self.offset + error.offset:,} of {self.location} {error}. "
                "Fix it, check --text-field, or pass --skip-bad to skip and count such records."
            ) from None
        if self.ends_file and self.layout.closing.encode() not in self.content[-_PEEK_BYTES:]:
            if not self.layout.reading.skip_bad:
                raise InputError(
                    f"{self.location} breaks off before {self.layout.closing}. Fetch it again, or "
                    "pass --skip-bad to take what is there."
                )
            tally[statistics.BAD_RECORDS] += 1
        if self.layout.format == "text":
            tally[statistics.DOCUMENTS] += self.ends_file
        if not self.layout.reading.skip_bad:
            return extracted
        if isinstance(extracted, bytes):
            return without_marked_words(extracted.decode(), tally).encode()
        return [(name, without_marked_words(text, tally)) for name, text in extracted]

    def _in_units(self, text: bytes) -> bytes:
        if self.layout.joins_lines:
            text = join_wrapped_lines(text)
        if self.layout.reading.splits:
            text = split_sentences(text)
        return text + b"\n" if self.ends_file and text and not text.endswith(b"\n") else text


def _extracted(block: bytes, layout: Layout, tally: Counter[str]) -> Extracted:
    """Return the text of whole records, and count documents and what is skipped."""
    extracted = layout.reader.extract(block, layout, tally)
    if isinstance(extracted, bytes):
        return extracted
    records = []
    for record in extracted:
        if not isinstance(record, MalformedRecordError):
            tally[statistics.DOCUMENTS] += 1
            records.append(record)
        elif layout.reading.skip_bad:
            tally[statistics.BAD_RECORDS] += 1
            records.append((None, ""))  # It keeps its row in `embed`.
        else:
            raise record
    return records


def without_marked_words(text: str, tally: Counter[str]) -> str:
    """Drop each word with invalid bytes whole, since its remains would be another word."""
    if BAD_BYTES_MARK in text:
        text, dropped = _MARKED_WORD.subn(" ", text)
        tally[statistics.BAD_BYTES] += dropped
    return text


def _encoded(text: str) -> bytes:
    return unify_line_ends(text.encode(errors="replace"))


def stream_blocks(file: OpenText, layout: Layout) -> Iterator[Block]:
    """Cut a file that can only be read from its start into blocks."""
    cut = (
        _table_blocks if layout.is_table else _framed_blocks if layout.is_streamed else _text_blocks
    )
    return cut(file, layout, layout.reading.size)


def _framed_blocks(file: OpenText, layout: Layout, size: int) -> Iterator[Block]:
    pending, offset = bytearray(), 0
    for frame in layout.reader.frames(file):
        if len(pending) >= size:
            yield Block(bytes(pending), file.location, layout, offset, False)
            pending, offset = bytearray(), offset + len(pending)
        pending += frame
    yield Block(bytes(pending), file.location, layout, offset, True)


def _table_blocks(file: OpenText, layout: Layout, size: int) -> Iterator[Block]:
    batch: list[Record] = []
    held = offset = 0
    assert isinstance(layout.reader, TableFormat)
    for record in layout.reader.records(file, layout):
        if record and len(record[1]) > file.limit.size:
            raise file.limit.exceeded(file.location, "in one field")
        if held >= size:
            yield Block(_as_json(batch), file.location, layout, offset, False)
            batch, held, offset = [], 0, offset + held
        batch.append(record)
        held += (len(record[1]) if record else 0) + _LONGEST_BOUNDARY
    yield Block(_as_json(batch), file.location, layout, offset, True)


def _as_json(records: list[Record]) -> bytes:
    return json.dumps(records, default=str, ensure_ascii=False).encode(errors="replace")


def _text_blocks(file: OpenText, layout: Layout, size: int) -> Iterator[Block]:
    pending, offset, searched = bytearray(), file.start, 0
    for piece in file.pieces():
        pending += piece
        # A cut at the very end must wait, since the last block may not be empty.
        while cut := _boundary(layout).search(pending, max(size, searched), len(pending) - 1):
            yield Block(bytes(pending[: cut.end()]), file.location, layout, offset, False)
            del pending[: cut.end()]
            offset, searched = offset + cut.end(), 0
        searched = len(pending) - _LONGEST_BOUNDARY
        if len(pending) > size + file.limit.size:
            raise file.limit.exceeded(file.location, f"at byte {offset + size:,}")
    yield Block(bytes(pending), file.location, layout, offset, True)


def read_block(file: SourceFile, layout: Layout, span: tuple[int, int], first: bool) -> Block:
    """Read a range of a plain UTF-8 file, with each end moved on to where it may be cut.

    Neighbours find the same cut, so nobody need read the file to plan its blocks.
    """
    location, file_size = file.location, file.size
    with file.open() as stream:
        # Without a cut of its own, the range belongs to a long record of an earlier block.
        limit = min(span[1] + _PEEK_BYTES, file_size)
        start = span[0] if first else _cut_after(stream, span[0], limit, location, layout)
        if start is None:
            return Block(b"", location, layout, span[0], False)
        stop = max(start, _cut_after(stream, span[1], file_size, location, layout) or file_size)
        stream.seek(start)
        content = stream.read(stop - start)
    traffic.note("read", len(content))
    try:
        content.decode()
    except UnicodeDecodeError as error:
        if not layout.reading.skip_bad:
            raise UndecodableError(location, "utf-8", start + error.start) from None
        content = content.decode(errors=MARKING).encode()
    return Block(content, location, layout, start, start < stop == file_size)


def _cut_after(
    stream: IO[bytes], offset: int, limit: int, location: Location, layout: Layout
) -> int | None:
    peek = _PEEK_BYTES
    while offset < limit:
        stream.seek(offset)
        if cut := _boundary(layout).search(stream.read(min(peek, limit - offset))):
            return offset + cut.end()
        if offset + peek >= limit:
            break
        if peek >= layout.reading.limit.size:
            raise layout.reading.limit.exceeded(location, f"at byte {offset:,}")
        peek = min(4 * peek, layout.reading.limit.size)
    return None


def _boundary(layout: Layout) -> re.Pattern[bytes]:
    return re.compile(layout.reader.boundary(layout))
