"""The one way in which text files are opened: decompressed, then decoded to UTF-8."""

from __future__ import annotations

import bz2
import codecs
import gzip
import io
import itertools
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import IO, Any

from distembed.errors import InputError
from distembed.store.location import Location

HEAD_BYTES = 1 << 16
LONGEST_RECORD = 64 << 20
ARCHIVE_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")
PARQUET_MAGIC = b"PAR1\x15"
_READ_BYTES = 1 << 20

_COMPRESSIONS = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ\x00",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
}
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_BINARY_KINDS = {
    rb"%PDF-\d": "a PDF",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "an image",
    rb"PK\x03\x04": "a zip archive or an office document",
    rb"(?s).{257}ustar[\x00 ]": "a tar archive",
    rb"(?s)[^\x00]*\x00": "a binary file, or UTF-16 that needs --encoding",
}


@dataclass
class OpenText:
    """An open file, positioned after any byte order mark, whose first bytes are known."""

    location: Location
    compression: str | None
    encoding: str
    start: int
    head: bytes
    stream: IO[bytes]

    @property
    def is_plain_utf8(self) -> bool:
        """Whether byte ranges of the file can be read on their own."""
        return self.compression is None and self.encoding == "utf-8"

    def preview(self) -> str:
        return self.head.decode(self.encoding, "replace")

    def pieces(self) -> Iterator[bytes]:
        """Yield the whole text as valid UTF-8, a bounded piece at a time."""
        decoder = codecs.getincrementaldecoder(self.encoding)()
        raw, offset = self.head, self.start
        while True:
            offset += len(raw)
            try:
                yield decoder.decode(raw, final=not raw).encode()
            except UnicodeDecodeError as error:
                at = offset - len(error.object) + error.start
                raise undecodable(self.location, self.encoding, at) from None
            if not raw:
                return
            raw = self.stream.read(_READ_BYTES)

    def lines(self) -> Iterator[str]:
        """Yield each line, ending in "\\n" however the file ends it."""
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        unfinished = ""
        for piece in itertools.chain(self.pieces(), [None]):
            text = newlines.decode(piece.decode() if piece else "", final=piece is None)
            *whole, unfinished = (unfinished + text).split("\n")
            yield from (f"{line}\n" for line in whole)
            if len(unfinished) > LONGEST_RECORD:
                raise too_long(self.location, "in one line")
        if unfinished:
            yield f"{unfinished}\n"


def too_long(location: Location, where: str) -> InputError:
    return InputError(
        f"{location} has a record of over {LONGEST_RECORD >> 20} MiB {where}. Break it into lines."
    )


def undecodable(location: Location, encoding: str, offset: int) -> InputError:
    return InputError(
        f"{location} is not valid {encoding} at byte {offset:,}. Name its encoding with "
        "--encoding, such as --encoding cp1252."
    )


@contextmanager
def open_text(location: Location, encoding: str | None = None) -> Iterator[OpenText]:
    """Open a file as text. A byte order mark overrules `encoding`, whose default is UTF-8."""
    with open_bytes(location) as (stream, compression):
        head = stream.read(HEAD_BYTES)
        mark = next((mark for mark in _BYTE_ORDER_MARKS if head.startswith(mark)), b"")
        encoding = codecs.lookup(_BYTE_ORDER_MARKS.get(mark) or encoding or "utf-8").name
        if not encoding.startswith(("utf-16", "utf-32")) and not head.startswith(PARQUET_MAGIC):
            _refuse_binary(location, head)
        yield OpenText(location, compression, encoding, len(mark), head[len(mark) :], stream)


@contextmanager
def open_bytes(location: Location) -> Iterator[tuple[IO[bytes], str | None]]:
    """Open a file through the decompressor that its first bytes call for."""
    with ExitStack() as stack:
        try:
            stream = stack.enter_context(location.open())
        except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
            cause = error.strerror or type(error).__name__
            raise InputError(f"Cannot read {location}: {cause}. Check the path.") from None
        magic = stream.read(10)
        stream.seek(0)
        kind = next((kind for kind, form in _COMPRESSIONS.items() if re.match(form, magic)), None)
        if kind is None:
            yield stream, None
            return
        opener, corruption = _decompressor(kind)
        try:
            yield stack.enter_context(opener(stream)), kind
        except (EOFError, corruption, OSError) as error:
            # gzip and bz2 report bad data as an OSError with no number.
            if isinstance(error, OSError) and (error.errno or type(error) not in _BAD_DATA):
                raise
            raise InputError(
                f"{location} is a truncated or damaged {kind} file ({error}). Fetch it again."
            ) from None


_BAD_DATA = (OSError, gzip.BadGzipFile)


def _decompressor(kind: str) -> tuple[Callable[[IO[bytes]], Any], type[Exception]]:
    if kind == "zstd":
        from backports import zstd

        return zstd.open, zstd.ZstdError
    if kind == "xz":
        return lzma.open, lzma.LZMAError
    return (gzip.open if kind == "gzip" else bz2.open), zlib.error


def _refuse_binary(location: Location, head: bytes) -> None:
    for form, kind in _BINARY_KINDS.items():
        if re.match(form, head):
            raise InputError(f"{location} is {kind}. Extract its text, or leave it out.")


def unify_line_ends(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def read_lines(location: Location, encoding: str | None = None) -> list[str]:
    """Read a small file whole."""
    with open_text(location, encoding) as file:
        return [line[:-1] for line in file.lines()]


def open_parquet(file: OpenText) -> Any:
    import pyarrow.parquet

    try:
        return pyarrow.parquet.ParquetFile(file.stream, buffer_size=1 << 20, pre_buffer=False)
    except pyarrow.ArrowException as error:
        raise InputError(
            f"{file.location} is not whole Parquet ({error}). Fetch it again."
        ) from None
