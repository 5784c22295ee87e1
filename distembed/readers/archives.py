"""Opening a file's bytes through the decompressor that its first bytes call for."""

import bz2
import gzip
import io
import lzma
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import IO, Any, NamedTuple, cast

from distembed.errors import InputError
from distembed.store.location import Location

ARCHIVE_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zip")
PARQUET_MAGIC = b"PAR1\x15"
_ZIP_MAGIC = b"PK\x03\x04"
_COMPRESSIONS = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ\x00",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "zip": _ZIP_MAGIC,
}
_PACKED_BYTES = 1 << 17
_BAD_DATA = (OSError, gzip.BadGzipFile)


class NotTextError(InputError):
    """A file is of a kind that holds no text for us."""


class OpenBytes(NamedTuple):
    """The unpacked `stream`, and the `stored` one from which it is read."""

    stream: IO[bytes]
    compression: str | None
    stored: IO[bytes]


def open_stored(location: Location, size: int | None = None) -> IO[bytes]:
    try:
        return location.open(size)
    except (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError) as error:
        cause = error.strerror or type(error).__name__
        raise InputError(f"Cannot read {location}: {cause}. Check the path.") from None


@contextmanager
def open_bytes(location: Location, stored: IO[bytes] | None = None) -> Iterator[OpenBytes]:
    """Unpack a file, which may be open already as `stored`."""
    with ExitStack() as stack:
        stored = stored or stack.enter_context(open_stored(location))
        magic = cast(io.BufferedReader, stored).peek(10)[:10]
        if not stored.seekable() and magic.startswith((PARQUET_MAGIC, _ZIP_MAGIC)):
            download, stored = stored, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(download, stored)  # These two are read from their end.
            stored.seek(0)
        kind = next((kind for kind, form in _COMPRESSIONS.items() if re.match(form, magic)), None)
        if kind is None:
            yield OpenBytes(stored, None, stored)
            return
        faults: tuple[type[Exception], ...] = (EOFError, OSError, *_corruptions(kind))
        try:
            yield OpenBytes(stack.enter_context(_unpacked(location, kind, stored)), kind, stored)
        except faults as error:
            # gzip and bz2 report bad data as an OSError with no number.
            if isinstance(error, OSError) and (error.errno or type(error) not in _BAD_DATA):
                raise
            raise InputError(
                f"{location} is a truncated or damaged {kind} file ({error}). Fetch it again."
            ) from None


def _unpacked(location: Location, kind: str, stored: IO[bytes]) -> Any:
    if kind == "zip":
        return _only_member(location, stored)
    if kind == "gzip":
        return gzip.open(stored)
    if kind == "zstd":
        from backports import zstd

        return io.BufferedReader(_Streams(stored, zstd.ZstdDecompressor))
    new = partial(lzma.LZMADecompressor, lzma.FORMAT_XZ) if kind == "xz" else bz2.BZ2Decompressor
    return io.BufferedReader(_Streams(stored, new))


class _Streams(io.RawIOBase):
    """Streams end to end, perhaps padded. Python's own readers stop silently at a bad one."""

    def __init__(self, stored: IO[bytes], new: Callable[[], Any]) -> None:
        self._stored, self._new, self._current = stored, new, new()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        content = b""
        while not content:
            packed = b""
            if self._current.eof:
                packed = self._current.unused_data.lstrip(b"\0")
                while not packed and (more := self._stored.read(_PACKED_BYTES)):
                    packed = more.lstrip(b"\0")
                if not packed:
                    return 0
                self._current = self._new()
            elif self._current.needs_input and not (packed := self._stored.read(_PACKED_BYTES)):
                raise EOFError("it ends within a stream")
            content = self._current.decompress(packed, len(buffer))
        buffer[: len(content)] = content
        return len(content)


def _only_member(location: Location, stored: IO[bytes]) -> IO[bytes]:
    try:
        archive = zipfile.ZipFile(stored)
        members = [m for m in archive.infolist() if not re.search(r"/$|(^|/)\.", m.filename)]
        if len(members) == 1:
            return archive.open(members[0])
    except (RuntimeError, ValueError, OSError) as error:  # Such as a password or a bad offset.
        raise zipfile.BadZipFile(error) from None
    raise NotTextError(
        f"{location} is an office document or a zip archive of {len(members):,} files. Extract "
        "its text, or leave it out."
    )


def _corruptions(kind: str) -> tuple[type[Exception], ...]:
    if kind == "zstd":
        from backports import zstd

        return (zstd.ZstdError,)
    return zlib.error, lzma.LZMAError, zipfile.BadZipFile
