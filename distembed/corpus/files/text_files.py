"""The one way in which text files are opened: decompressed, then decoded to UTF-8."""

from __future__ import annotations

import codecs
import io
import itertools
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO, Any

from distembed.corpus.files.archives import (
    COLUMNAR_MAGICS,
    ContainerError,
    NotTextError,
    open_bytes,
)
from distembed.errors import InputError
from distembed.store.location import Location

HEAD_BYTES = 1 << 16
LONGEST_RECORD = 64 << 20
# Stands for invalid bytes until their word is dropped. It is for private use, and valid in XML.
BAD_BYTES_MARK = "\U0010fffd"
MARKING = "distembed-mark"
codecs.register_error(MARKING, lambda error: (BAD_BYTES_MARK, getattr(error, "end", 0)))

_READ_BYTES = 1 << 20
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_WITHOUT_MARK = {"utf-16": "utf-16-le", "utf-32": "utf-32-le", "utf-8-sig": "utf-8"}
_ONE_BYTE_ENCODING = re.compile(r"iso8859|cp125|mac-")
_BINARY_KINDS = {
    rb"%PDF-\d": "a PDF",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "an image",
    rb"\{\\rtf1|\xd0\xcf\x11\xe0": "an office document",
    rb"\x1f\x8b": "an archive within an archive",
    rb"\x80[\x02-\x05]": "a pickle, which is never opened",
}
_PLACEHOLDERS = {
    b"version https://git-lfs": ("Git LFS", "git lfs pull"),
    b"/annex/objects/": ("git-annex", "git annex get"),
    b"outs:\n- md5: ": ("DVC", "dvc pull"),
}
_LONGEST_PLACEHOLDER = 1024
_MOST_NULS, _CONTROL_BYTE = 0.05, re.compile(rb"[\x01-\x08\x0e-\x19]")
_WIDE_TEXT = re.compile(rb"(?:[\t-~]\x00){3}|(?:\x00[\t-~]){3}")


@dataclass(frozen=True)
class RecordLimit:
    """The longest record that may be read, and if memory is why, what the longest of all needs.

    `room` is the memory in which a file must be unpacked.
    """

    size: int = LONGEST_RECORD
    full_need: str = ""
    room: float = math.inf

    def exceeded(self, location: Location, where: str) -> InputError:
        fact = f"{location} has a record of over {self.size / (1 << 20):.3g} MiB {where}"
        if not self.full_need:
            return InputError(f"{fact}. Break it into lines.")
        return InputError(
            f"{fact}, and one of {LONGEST_RECORD >> 20} MiB needs {self.full_need} of memory. "
            "Raise --memory, use fewer threads, or break it into lines."
        )


@dataclass
class OpenText:
    """An open file, positioned after any byte order mark, whose first bytes are known."""

    location: Location
    compression: str | None
    encoding: str
    start: int
    head: bytes
    stream: IO[bytes]
    stored: IO[bytes]
    skip_bad: bool
    limit: RecordLimit

    @property
    def has_ranges(self) -> bool:
        """Whether byte ranges of the file can be read on their own."""
        return self.compression is None and self.encoding == "utf-8" and self.stream.seekable()

    def preview(self) -> str:
        return self.head.decode(self.encoding, "replace")

    def rewound(self) -> IO[bytes]:
        """Return the bytes from the start, for a format that reads them itself."""
        return io.BufferedReader(_Resumed(io.BytesIO(self.head), self.stream))

    def check_head(self) -> None:
        """Raise if the first bytes are invalid."""
        if not _is_binary_format(self.head):
            next(self.pieces())

    def pieces(self) -> Iterator[bytes]:
        """Yield the whole text as valid UTF-8, a bounded piece at a time."""
        errors = MARKING if self.skip_bad else "strict"
        decoder = codecs.getincrementaldecoder(self.encoding)(errors)
        raw, offset = self.head, self.start
        while True:
            offset += len(raw)
            try:
                yield decoder.decode(raw, final=not raw).encode(errors="replace")
            except UnicodeDecodeError as error:
                at = offset - len(error.object) + error.start
                raise UndecodableError(self.location, self.encoding, at) from None
            if not raw:
                return
            raw = self.stream.read(_READ_BYTES)

    def lines(self) -> Iterator[str]:
        """Yield each line, ending in "\\n" however the file ends it."""
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        unfinished = ""
        for piece in itertools.chain(self.pieces(), [None]):
            text = newlines.decode(piece.decode() if piece else "", final=piece is None)
            if "\n" in text:
                *whole, unfinished = (unfinished + text).split("\n")
                yield from (f"{line}\n" for line in whole)
            elif len(unfinished := unfinished + text) > self.limit.size:
                raise self.limit.exceeded(self.location, "in one line")
        if unfinished:
            yield f"{unfinished}\n"


class _Resumed(io.RawIOBase):
    def __init__(self, *streams: Any) -> None:
        self._streams = streams

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._streams[0].readinto(buffer) or self._streams[1].readinto(buffer)


class UndecodableError(InputError):
    """Bytes that are not valid in the file's encoding."""

    def __init__(self, location: Location, encoding: str, offset: int) -> None:
        super().__init__(location, encoding, offset)
        self.fact = f"{location} is not valid {encoding} at byte {offset:,}."

    def __str__(self) -> str:
        return (
            f"{self.fact} Name its encoding, as in --encoding cp1252. In a corpus, --skip-bad "
            "skips and counts stray bytes."
        )


@contextmanager
def open_text(
    location: Location,
    encoding: str | None = None,
    skip_bad: bool = False,
    limit: RecordLimit | None = None,
    stored: IO[bytes] | None = None,
) -> Iterator[OpenText]:
    """Open a file as text. What the file says of itself overrules `encoding`."""
    with open_bytes(location, stored, (limit or RecordLimit()).room) as (
        stream,
        compression,
        stored,
    ):
        head = stream.read(HEAD_BYTES)
        mark = next((mark for mark in _BYTE_ORDER_MARKS if head.startswith(mark)), b"")
        encoding = _BYTE_ORDER_MARKS.get(mark) or _encoding_of(head, encoding)
        if is_tar(head):
            raise ContainerError(location, "tar")
        if not mark and not _is_binary_format(head):
            _refuse_binary(location, head, wide=encoding.startswith(("utf-16", "utf-32")))
        found = compression, encoding, len(mark), head[len(mark) :]
        yield OpenText(location, *found, stream, stored, skip_bad, limit or RecordLimit())


def _encoding_of(head: bytes, given: str | None) -> str:
    name = codecs.lookup(given or "utf-8").name
    if not given and head.lstrip().startswith(b"<"):
        from w3lib.encoding import html_body_declared_encoding

        declared = html_body_declared_encoding(head) or name
        name = name if declared.startswith("utf") else declared  # Without a mark, those are wrong.
    if _ONE_BYTE_ENCODING.match(name):
        # Such an encoding accepts any bytes, and would garble the UTF-8 files of a mixed folder.
        with suppress(UnicodeDecodeError):
            if not codecs.utf_8_decode(head, "strict", len(head) < HEAD_BYTES)[0].isascii():
                return "utf-8"
    if name == "utf-16" and head[::2].count(0) > head[1::2].count(0):
        return "utf-16-be"
    return _WITHOUT_MARK.get(name, name)


def is_tar(head: bytes) -> bool:
    return head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in head[:257]


def is_warc(head: bytes) -> bool:
    return head.lstrip().startswith((b"WARC/1.", b"WARC/0."))


def _is_binary_format(head: bytes) -> bool:
    """Whether this is a format that we read, although it is not text throughout."""
    return head.startswith(COLUMNAR_MAGICS) or is_warc(head)


def binary_kind(head: bytes) -> str | None:
    """Name the kind of file, such as "a PDF", if its first bytes show that it is not text."""
    return next((kind for form, kind in _BINARY_KINDS.items() if re.match(form, head)), None)


def _refuse_binary(location: Location, head: bytes, wide: bool) -> None:
    for start, (kind, command) in _PLACEHOLDERS.items():
        if head.startswith(start) and len(head) < _LONGEST_PLACEHOLDER:
            raise InputError(f"{location} is a {kind} placeholder, not the data. Run `{command}`.")
    found = binary_kind(head)
    if not found and not wide and _WIDE_TEXT.match(head):
        raise InputError(f"{location} looks like UTF-16 without a mark. Pass --encoding utf-16.")
    # A stray NUL is common in logs and crawls. Binary files have more, or other control bytes.
    nuls = 0 if wide else head.count(0)
    if found or (nuls and (nuls > _MOST_NULS * len(head) or _CONTROL_BYTE.search(head))):
        kind = found or "a binary file, or UTF-16 that needs --encoding"
        raise NotTextError(f"{location} is {kind}. Extract its text, or leave it out.")


def unify_line_ends(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def read_lines(location: Location, encoding: str | None = None) -> list[str]:
    """Read a small file whole."""
    lines, size = [], 0
    with open_text(location, encoding) as file:
        for line in file.lines():
            lines.append(line[:-1])
            if (size := size + len(line)) > 4 * LONGEST_RECORD:
                raise InputError(
                    f"{location} has over {4 * LONGEST_RECORD >> 20} MiB, too much for a list, a "
                    "benchmark or a configuration. Check the path."
                )
    return lines
