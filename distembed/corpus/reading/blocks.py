"""Blocks: runs of whole records from one file, each small enough to hold in memory.

`read_block` takes one from a byte range, and `stream_blocks` cuts a file from its start. Both are
cheap. The costly parsing happens when a block is asked for its text, which tasks do in parallel.
"""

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
    OpenText,
    UndecodableError,
    unify_line_ends,
)
from distembed.corpus.formats.layout import (
    Layout,
    MalformedRecordError,
    ParsedRecords,
    Record,
    TableFormat,
)
from distembed.corpus.formats.units import join_wrapped_lines, split_sentences
from distembed.corpus.reading import statistics
from distembed.errors import InputError
from distembed.store import traffic
from distembed.store.location import Location

# How far the first look for a boundary goes, and how near its end a file's closing tag must be.
_PEEK_BYTES = 1 << 12
# A search goes back this many bytes, in case a boundary lies across two reads.
_BOUNDARY_OVERLAP = 16
# What a table's row adds to its block beside its text, so that empty rows fill a block too.
_ROW_OVERHEAD = 16
_MARKED_WORD = re.compile(rf"(?<!\w)\w*+{BAD_BYTES_MARK}[\w{BAD_BYTES_MARK}]*+")


@dataclass(frozen=True)
class Block:
    """Whole records of one file.

    Attributes
    ----------
    content
        Valid UTF-8, or a binary format's records. For a table it is the rows as JSON.
    offset
        How many bytes into the file's text the block starts, for messages.
    ends_file
        Whether it is the file's last block.
    """

    content: bytes
    location: Location
    layout: Layout
    offset: int
    ends_file: bool

    def text(self, tally: Counter[str]) -> bytes:
        """Return the block's text, a unit to a line. Lines end in "\\n", and so does the file."""
        extracted = self._extract(tally)
        if isinstance(extracted, list):
            extracted = _to_utf8("".join(f"{document}\n" for _, document in extracted))
        return self._in_units(extracted)

    def rows(self, tally: Counter[str]) -> tuple[bytes, list[Any] | None]:
        """Return a line for each row to embed, and the rows' ids if the file has any.

        Without a unit, a record is one row. With one, a record's rows all have its id.
        """
        extracted = self._extract(tally)
        unit = self.layout.reading.unit
        if isinstance(extracted, bytes):
            text = self._in_units(extracted)
            if unit in ("paragraph", "sentence"):
                text = b"".join(line + b"\n" for line in text.split(b"\n") if line.strip())
            return text, None

        texts = []
        ids = []
        for record_id, document in extracted:
            text = _to_utf8(document)
            if unit:
                text = self._in_units(text.removesuffix(b"\n") + b"\n")
            else:
                text = text.replace(b"\n", b" ") + b"\n"
            texts.append(text)
            ids.extend([record_id] * text.count(b"\n"))
        return b"".join(texts), ids if self.layout.id_field else None

    def _extract(self, tally: Counter[str]) -> bytes | list[Record]:
        """Return lines of UTF-8, or the records if the format has any. Count what is found."""
        content = self.content if self.layout.is_streamed else unify_line_ends(self.content)
        parsed = self.layout.reader.extract(content, self.layout, tally)
        extracted = parsed if isinstance(parsed, bytes) else self._valid_records(parsed, tally)

        if self.ends_file:
            self._check_closing(tally)
            if self.layout.format == "text":
                tally[statistics.DOCUMENTS] += 1  # A file of plain text is one document.

        if not self.layout.reading.skip_bad:
            return extracted
        if isinstance(extracted, bytes):
            return without_marked_words(extracted.decode(), tally).encode()
        return [(record_id, without_marked_words(text, tally)) for record_id, text in extracted]

    def _valid_records(self, parsed: ParsedRecords, tally: Counter[str]) -> list[Record]:
        """Count the records. Raise at a malformed one, unless those are to be skipped."""
        records = []
        for record in parsed:
            if not isinstance(record, MalformedRecordError):
                tally[statistics.DOCUMENTS] += 1
                records.append(record)
            elif self.layout.reading.skip_bad:
                tally[statistics.BAD_RECORDS] += 1
                records.append((None, ""))  # It keeps its row in `embed`.
            else:
                offset = self.offset + record.offset
                raise InputError(
                    f"The record near byte {offset:,} of {self.location} {record}. Fix it, check "
                    "--text-field, or pass --skip-bad to skip and count such records."
                )
        return records

    def _check_closing(self, tally: Counter[str]) -> None:
        """Raise or count if the file lacks the ending which shows that it is complete."""
        if self.layout.closing.encode() in self.content[-_PEEK_BYTES:]:
            return
        if not self.layout.reading.skip_bad:
            raise InputError(
                f"{self.location} breaks off before {self.layout.closing}. Fetch it again, or "
                "pass --skip-bad to take what is there."
            )
        tally[statistics.BAD_RECORDS] += 1

    def _in_units(self, text: bytes) -> bytes:
        """Make each line a paragraph or a sentence, if the user chose so."""
        if self.layout.joins_lines:
            text = join_wrapped_lines(text)
        if self.layout.reading.splits:
            text = split_sentences(text)
        if self.ends_file and text and not text.endswith(b"\n"):
            text += b"\n"
        return text


def without_marked_words(text: str, tally: Counter[str]) -> str:
    """Drop each word with invalid bytes whole, since its remains would be another word."""
    if BAD_BYTES_MARK in text:
        text, dropped = _MARKED_WORD.subn(" ", text)
        tally[statistics.BAD_BYTES] += dropped
    return text


def _to_utf8(text: str) -> bytes:
    # JSON can spell lone surrogates, which UTF-8 cannot hold.
    return unify_line_ends(text.encode(errors="replace"))


def read_block(file: SourceFile, layout: Layout, span: tuple[int, int], is_first: bool) -> Block:
    """Read a range of a plain UTF-8 file, with each end moved on to the next boundary.

    Neighbouring blocks find the same boundary, so nobody need read the file to plan them. The
    file's first block starts exactly where its `span` does.
    """
    span_start, span_stop = span
    with file.open() as stream:
        start: int | None = span_start
        if not is_first:
            search_limit = min(span_stop + _PEEK_BYTES, file.size)
            start = _next_boundary(stream, span_start, search_limit, file.location, layout)
        if start is None:
            # The whole range lies within a long record, which an earlier block has.
            return Block(b"", file.location, layout, span_start, ends_file=False)

        boundary = _next_boundary(stream, span_stop, file.size, file.location, layout)
        stop = max(start, boundary or file.size)
        stream.seek(start)
        content = stream.read(stop - start)
    traffic.note("read", len(content))

    try:
        content.decode()
    except UnicodeDecodeError as error:
        if not layout.reading.skip_bad:
            raise UndecodableError(file.location, "utf-8", start + error.start) from None
        content = content.decode(errors="replace").encode()
    ends_file = start < stop and stop == file.size
    return Block(content, file.location, layout, start, ends_file)


def _next_boundary(
    stream: IO[bytes], offset: int, search_limit: int, location: Location, layout: Layout
) -> int | None:
    """Return the first position between two offsets where the file may be cut, if there is one."""
    if offset >= search_limit:
        return None
    boundary = re.compile(layout.reader.boundary(layout))
    record_limit = layout.reading.limit
    # A boundary is usually near, so look a short way first and then ever further.
    size = _PEEK_BYTES
    while True:
        stream.seek(offset)
        match = boundary.search(stream.read(min(size, search_limit - offset)))
        if match:
            return offset + match.end()
        if offset + size >= search_limit:
            return None
        if size >= record_limit.size:
            raise record_limit.exceeded(location, f"at byte {offset:,}")
        size = min(4 * size, record_limit.size)


def stream_blocks(file: OpenText, layout: Layout) -> Iterator[Block]:
    """Read a file from its start, and yield one or more blocks of about `layout.reading.size`."""
    if layout.is_table:
        return _table_blocks(file, layout)
    if layout.is_streamed:
        return _framed_blocks(file, layout)
    return _delimited_blocks(file, layout)


def _table_blocks(file: OpenText, layout: Layout) -> Iterator[Block]:
    """Gather a table's parsed rows into blocks of JSON."""
    assert isinstance(layout.reader, TableFormat)
    rows: list[Record | None] = []
    size = 0
    offset = 0
    for row in layout.reader.records(file, layout):
        text_size = len(row[1]) if row else 0
        if text_size > file.limit.size:
            raise file.limit.exceeded(file.location, "in one field")
        if size >= layout.reading.size:
            yield Block(_to_json(rows), file.location, layout, offset, ends_file=False)
            offset += size
            rows = []
            size = 0
        rows.append(row)
        size += text_size + _ROW_OVERHEAD
    yield Block(_to_json(rows), file.location, layout, offset, ends_file=True)


def _to_json(rows: list[Record | None]) -> bytes:
    # An id may be of any type that Parquet has, such as a date.
    return json.dumps(rows, default=str, ensure_ascii=False).encode(errors="replace")


def _framed_blocks(file: OpenText, layout: Layout) -> Iterator[Block]:
    """Gather the records of a binary format into blocks, as they are."""
    pending = bytearray()
    offset = 0
    for frame in layout.reader.frames(file):
        if len(pending) >= layout.reading.size:
            yield Block(bytes(pending), file.location, layout, offset, ends_file=False)
            offset += len(pending)
            pending = bytearray()
        pending += frame
    yield Block(bytes(pending), file.location, layout, offset, ends_file=True)


def _delimited_blocks(file: OpenText, layout: Layout) -> Iterator[Block]:
    """Cut text at the format's first boundary after each block's size."""
    boundary = re.compile(layout.reader.boundary(layout))
    size = layout.reading.size
    pending = bytearray()
    offset = file.start
    searched = 0  # So many of the pending bytes are known to hold no boundary.
    for utf8 in file.iter_utf8():
        pending += utf8
        while True:
            # A cut at the very end must wait, since the last block may not be empty.
            match = boundary.search(pending, max(size, searched), len(pending) - 1)
            if match is None:
                break
            cut = match.end()
            yield Block(bytes(pending[:cut]), file.location, layout, offset, ends_file=False)
            del pending[:cut]
            offset += cut
            searched = 0
        searched = len(pending) - _BOUNDARY_OVERLAP
        if len(pending) > size + file.limit.size:
            raise file.limit.exceeded(file.location, f"at byte {offset + size:,}")
    yield Block(bytes(pending), file.location, layout, offset, ends_file=True)
