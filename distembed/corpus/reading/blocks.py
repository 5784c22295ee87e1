"""Blocks: runs of whole records from one file, each small enough to hold in memory.

`read_block` takes one from a byte range, and `stream_blocks` cuts a file from its start. Both are
cheap. The costly parsing happens when a block is asked for its text, which tasks do in parallel.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import IO, Any, NamedTuple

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
    TokenLines,
)
from distembed.corpus.formats.record_batches import TableFormat, batch_of, write_batch
from distembed.corpus.formats.units import join_wrapped_lines, split_sentences
from distembed.corpus.reading import statistics
from distembed.corpus.tokens.items import Batch, pack_tokens
from distembed.errors import InputError
from distembed.store import traffic
from distembed.store.location import Location

# How far the first look for a boundary goes, and how near its end a file's closing tag must be.
_PEEK_BYTES = 1 << 12
# A search goes back this many bytes, in case a boundary lies across two reads.
_BOUNDARY_OVERLAP = 16
_MARKED_WORD = re.compile(rf"(?<!\w)\w*+{BAD_BYTES_MARK}[\w{BAD_BYTES_MARK}]*+")


class Lines(NamedTuple):
    """Some lines of a block, in UTF-8.

    Attributes
    ----------
    is_split
        Whether the file gave them as lists of tokens. NUL then stands between the tokens.
    ids
        For rows to embed, the id of each, if the file has any.
    is_segmented
        Whether their author has put spaces between the words of a script that has none.
    """

    text: bytes
    is_split: bool = False
    ids: list[Any] | None = None
    is_segmented: bool = False


@dataclass(frozen=True)
class Block:
    """Whole records of one file.

    Attributes
    ----------
    content
        Valid UTF-8, or a binary format's records. For a table it is a batch of Arrow's.
    location
        The file, or the member of an archive as if that were a folder.
    offset
        How many bytes into the file's text the block starts, or for a table how many records.
    ends_file
        Whether it is the file's last block.
    """

    content: bytes
    location: Location
    layout: Layout
    offset: int
    ends_file: bool

    def lines(self, tally: Counter[str]) -> Iterator[Lines]:
        """Yield the block's text, a unit to a line. Lines end in "\\n", and so does the file."""
        extracted = self.extract(tally)
        if isinstance(extracted, bytes):
            yield Lines(self._in_units(extracted))
            return
        for is_split, records in _runs(extracted):
            texts: list[Any] = [record.text for record in records]
            if is_split:
                yield Lines(_packed(chain.from_iterable(text or [[]] for text in texts)), True)
            else:
                yield Lines(self._in_units(_to_utf8("".join(f"{text}\n" for text in texts))))

    def rows(self, tally: Counter[str]) -> Iterator[Lines]:
        """Yield a line for each row to embed, with the rows' ids if the file has any.

        Without a unit, a record is one row. With one, a record's rows all have its id.
        """
        extracted = self.extract(tally)
        if isinstance(extracted, bytes):
            text = self._in_units(extracted)
            if self.layout.reading.unit in ("paragraph", "sentence"):
                text = b"".join(line + b"\n" for line in text.split(b"\n") if line.strip())
            yield Lines(text)
            return

        for is_split, records in _runs(extracted):
            texts = []
            ids = []
            for record in records:
                text = self._rows_of(record.text)
                texts.append(text)
                ids.extend([record.id] * text.count(b"\n"))
            yield Lines(b"".join(texts), is_split, ids if self.layout.id_field else None)

    def _rows_of(self, text: str | TokenLines) -> bytes:
        has_unit = self.layout.reading.unit is not None
        if isinstance(text, list):
            return _packed(text if has_unit else [list(chain.from_iterable(text))])
        if has_unit:
            return self._in_units(_to_utf8(text).removesuffix(b"\n") + b"\n")
        return _to_utf8(text).replace(b"\n", b" ") + b"\n"

    def extract(self, tally: Counter[str]) -> bytes | list[Record]:
        """Return lines of UTF-8, or the records if the format has any. Count what is found."""
        parsed = self._parse(tally)
        extracted = parsed if isinstance(parsed, bytes) else self._valid_records(parsed, tally)

        if self.ends_file:
            self._check_closing(tally)
            if self.layout.format == "text":
                tally[statistics.DOCUMENTS] += 1  # A file of plain text is one document.

        if not self.layout.reading.skip_bad:
            return extracted
        if isinstance(extracted, bytes):
            return without_marked_words(extracted.decode(), tally).encode()
        return [record._replace(text=without_marks(record.text, tally)) for record in extracted]

    def parsed_records(self) -> list[Record | None]:
        """Return the records of a format with fields, and None for a broken one to be skipped."""
        parsed = self._parse(Counter())
        assert not isinstance(parsed, bytes)
        return list(self._checked(parsed))

    def place_of(self, index: int) -> str:
        """Say where the block's record of this index is, to start a message."""
        if self.layout.is_streamed or not self.offset:
            return f"Record {self.offset + index + 1:,} of {self.location}"
        return f"Record {index + 1:,} after byte {self.offset:,} of {self.location}"

    def _parse(self, tally: Counter[str]) -> bytes | ParsedRecords:
        content = self.content if self.layout.is_streamed else unify_line_ends(self.content)
        return self.layout.reader.extract(content, self.layout, tally)

    def _checked(self, parsed: ParsedRecords) -> Iterator[Record | None]:
        """Raise at a malformed record, unless those are to be skipped."""
        for record in parsed:
            if not isinstance(record, MalformedRecordError):
                yield record
            elif self.layout.reading.skip_bad:
                yield None
            else:
                offset = self.offset + record.offset
                raise InputError(
                    f"The record near byte {offset:,} of {self.location} {record}. Fix it, check "
                    "--text-field, or pass --skip-bad to skip and count such records."
                )

    def _valid_records(self, parsed: ParsedRecords, tally: Counter[str]) -> list[Record]:
        """Count the records. A broken one becomes empty, and so keeps its row in `embed`."""
        records = list(self._checked(parsed))
        broken = records.count(None)
        tally.update({statistics.DOCUMENTS: len(records) - broken, statistics.BAD_RECORDS: broken})
        return [record or Record(None, "") for record in records]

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


def without_marks(text: str | TokenLines, tally: Counter[str]) -> str | TokenLines:
    """Drop the words or the tokens with invalid bytes."""
    if isinstance(text, str):
        return without_marked_words(text, tally)
    kept = [[token for token in line if BAD_BYTES_MARK not in token] for line in text]
    tally[statistics.BAD_BYTES] += sum(map(len, text)) - sum(map(len, kept))
    return kept


def _runs(records: list[Record]) -> Iterator[tuple[bool, list[Record]]]:
    """Yield each run of records that all have tokens, or all text. An empty one fits either."""
    run: list[Record] = []
    is_split = False
    for record in records:
        if record.text and isinstance(record.text, list) != is_split:
            if run:
                yield is_split, run
            run = []
            is_split = not is_split
        run.append(record)
    if run:
        yield is_split, run


def _packed(lines: Iterable[list[str]]) -> bytes:
    """Pack lists of tokens just as those that are given in Python."""
    return Batch([pack_tokens(line) for line in lines], split=True).lines()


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
    reader = layout.reader
    if isinstance(reader, TableFormat):
        return _table_blocks(reader.batches(file, layout), file.location, layout)
    if layout.is_streamed:
        return _framed_blocks(file, layout)
    return _delimited_blocks(file, layout)


def _table_blocks(batches: Iterator[Any], location: Location, layout: Layout) -> Iterator[Block]:
    """Make a block of each batch of a table's records."""
    batch = next(batches, None)
    if batch is None:
        batch = batch_of([])
    offset = 0
    for following in batches:
        yield Block(write_batch(batch), location, layout, offset, ends_file=False)
        offset += len(batch)
        batch = following
    yield Block(write_batch(batch), location, layout, offset, ends_file=True)


def _framed_blocks(file: OpenText, layout: Layout) -> Iterator[Block]:
    """Gather the records of a streamed or binary format into blocks, as they are."""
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
