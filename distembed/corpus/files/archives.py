"""Opening a file's bytes through the decompressor that its first bytes call for."""

import bz2
import gzip
import io
import lzma
import math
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

ARCHIVE_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zip", ".tgz")
PARQUET_MAGIC, ARROW_MAGICS = b"PAR1\x15", (b"ARROW1\0\0", b"\xff\xff\xff\xff")
COLUMNAR_MAGICS = (PARQUET_MAGIC, *ARROW_MAGICS)
_ZIP_MAGIC = b"PK\x03\x04"
_COMPRESSIONS = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ\x00",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "zip": _ZIP_MAGIC,
}
_PACKED_BYTES = 1 << 17


class NotTextError(InputError):
    """A file is of a kind that holds no text for us."""


class ContainerError(NotTextError):
    """A file holds several files."""

    def __init__(self, location: Location, kind: str) -> None:
        super().__init__(location, kind)

    def __str__(self) -> str:
        return "{} is a {} archive, where one file is expected. Extract it first.".format(
            *self.args
        )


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
def open_bytes(
    location: Location,
    stored: IO[bytes] | None = None,
    room: float = math.inf,
    whole_zip: bool = False,
) -> Iterator[OpenBytes]:
    """Unpack a file, which may be open already as `stored`, in `room` bytes of memory.

    A zip archive stands for its one file, unless it is wanted whole.
    """
    with ExitStack() as stack:
        stored = stored or stack.enter_context(open_stored(location))
        magic = cast(io.BufferedReader, stored).peek(10)[:10]
        if not stored.seekable() and magic.startswith((PARQUET_MAGIC, ARROW_MAGICS[0], _ZIP_MAGIC)):
            download, stored = stored, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(download, stored)  # These are read from their end.
            stored.seek(0)
        kind = next((kind for kind, form in _COMPRESSIONS.items() if re.match(form, magic)), None)
        if kind is None:
            yield OpenBytes(stored, None, stored)
            return
        try:
            if kind == "zip" and whole_zip:
                yield OpenBytes(stored, kind, stored)
            else:
                unpacked = _unpacked(location, kind, stored, _most_bytes(magic, room))
                yield OpenBytes(stack.enter_context(unpacked), kind, stored)
        except _WindowError:
            raise InputError(
                f"{location} needs more memory for its zstd window than there is. Raise --memory, "
                "or unpack it first with `zstd -d --long=31`."
            ) from None
        except unpacking_faults() as error:
            if isinstance(error, OSError) and not is_bad_data(error):
                raise
            raise InputError(
                f"{location} is a truncated or damaged {kind} file ({error}). Fetch it again."
            ) from None


class _WindowError(Exception):
    pass


def _most_bytes(magic: bytes, room: float) -> float:
    """zstd fills its window as it unpacks, so a short file fits whatever its header asks for."""
    if not magic.startswith(b"\x28\xb5\x2f\xfd") or len(magic) < 6:
        return math.inf
    is_all_window = magic[4] & 0x20
    return room if is_all_window or 1 << 10 + (magic[5] >> 3) > room else math.inf


def _unpacked(location: Location, kind: str, stored: IO[bytes], most: float) -> Any:
    if kind == "zip":
        return _only_member(location, stored)
    if kind == "gzip":
        return gzip.open(stored)
    if kind == "zstd":
        from backports import zstd

        longest: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}
        return io.BufferedReader(
            _Streams(stored, partial(zstd.ZstdDecompressor, options=longest), most)
        )
    new = partial(lzma.LZMADecompressor, lzma.FORMAT_XZ) if kind == "xz" else bz2.BZ2Decompressor
    return io.BufferedReader(_Streams(stored, new))


class _Streams(io.RawIOBase):
    """Streams end to end, perhaps padded. Python's own readers stop silently at a bad one."""

    def __init__(self, stored: IO[bytes], new: Callable[[], Any], most: float = math.inf) -> None:
        self._left = most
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
        self._left -= len(content)
        if self._left < 0:
            raise _WindowError
        return len(content)


def _only_member(location: Location, stored: IO[bytes]) -> IO[bytes]:
    try:
        archive = zipfile.ZipFile(stored)
        members = [m for m in archive.infolist() if not re.search(r"/$|(^|/)\.[^./]", m.filename)]
        if len(members) == 1:
            return archive.open(members[0])
    except (RuntimeError, ValueError, OSError) as error:  # Such as a password or a bad offset.
        raise zipfile.BadZipFile(error) from None
    if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
        raise NotTextError(f"{location} is an office document. Extract its text, or leave it out.")
    raise ContainerError(location, "zip")


def unpacking_faults() -> tuple[type[Exception], ...]:
    from backports import zstd

    return EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, zstd.ZstdError


def is_bad_data(error: OSError) -> bool:
    """gzip and bz2 report it as an OSError with no number."""
    return not error.errno and type(error) in (OSError, gzip.BadGzipFile)
