"""Bounded blocks of whole records, from a byte range of a file or from a stream."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from distembed.errors import InputError
from distembed.store.location import Location
from distembed.text.formats import Layout, MalformedRecordError
from distembed.text.opening import OpenText, undecodable, unify_line_ends

LONGEST_RECORD = 64 << 20
_PEEK_BYTES = 1 << 12
_LONGEST_BOUNDARY = 16


@dataclass(frozen=True)
class Block:
    """Valid UTF-8 from a file, starting `offset` bytes into its text."""

    content: bytes
    location: Location
    layout: Layout
    offset: int
    ends_file: bool

    def text(self, tally: Counter[str]) -> bytes:
        """Return the block's text. Lines end in "\\n", and so does the file."""
        try:
            text = unify_line_ends(self.layout.extract(unify_line_ends(self.content), tally))
        except MalformedRecordError as error:
            raise InputError(
                f"The record near byte {self.offset + error.offset:,} of {self.location} {error}. "
                "Mend it, or choose another field with --text-field."
            ) from None
        return text + b"\n" if self.ends_file and text and not text.endswith(b"\n") else text


def stream_blocks(file: OpenText, layout: Layout, size: int) -> Iterator[Block]:
    """Cut a file that can only be read from its start into blocks of about `size` bytes."""
    pending, offset, searched = bytearray(), file.start, 0
    for piece in file.pieces():
        pending += piece
        # A cut at the very end must wait, since the last block may not be empty.
        while cut := layout.boundary.search(pending, max(size, searched), len(pending) - 1):
            yield Block(bytes(pending[: cut.end()]), file.location, layout, offset, False)
            del pending[: cut.end()]
            offset, searched = offset + cut.end(), 0
        searched = len(pending) - _LONGEST_BOUNDARY
        if len(pending) > size + LONGEST_RECORD:
            raise _too_long(file.location, offset + size)
    yield Block(bytes(pending), file.location, layout, offset, True)


def cut_points(file: OpenText, layout: Layout, file_size: int, size: int) -> list[int]:
    """Return the offsets that cut a plain UTF-8 file into blocks of about `size` bytes."""
    points = [file.start]
    while points[-1] < file_size:
        wanted, peek = points[-1] + size, _PEEK_BYTES
        while True:
            file.stream.seek(min(wanted, file_size))
            cut = layout.boundary.search(file.stream.read(peek))
            if cut or wanted + peek >= file_size:
                break
            if (peek := peek * 4) > LONGEST_RECORD:
                raise _too_long(file.location, wanted)
        points.append(wanted + cut.end() if cut else file_size)
    return points


def read_block(location: Location, layout: Layout, start: int, stop: int, last: bool) -> Block:
    with location.open() as stream:
        stream.seek(start)
        content = stream.read(stop - start)
    if len(content) != stop - start:
        raise InputError(f"{location} shrank while it was read. Run again once it is complete.")
    try:
        content.decode()
    except UnicodeDecodeError as error:
        raise undecodable(location, "utf-8", start + error.start) from None
    return Block(content, location, layout, start, last)


def _too_long(location: Location, offset: int) -> InputError:
    return InputError(
        f"{location} has a record of over {LONGEST_RECORD >> 20} MiB at byte {offset:,}. "
        "Break it into lines."
    )
