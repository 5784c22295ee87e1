"""Opening a file's bytes through the decompressor that its first bytes call for.

This module handles one compressed file. `containers` handles archives of several files.
"""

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

# The "magic" bytes with which a file of each kind starts.
PARQUET_MAGIC = b"PAR1\x15"
ARROW_FILE_MAGIC = b"ARROW1\0\0"
ARROW_STREAM_MAGIC = b"\xff\xff\xff\xff"
COLUMNAR_MAGICS = (PARQUET_MAGIC, ARROW_FILE_MAGIC, ARROW_STREAM_MAGIC)
_ZIP_MAGIC = b"PK\x03\x04"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_COMPRESSION_PATTERNS = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ\x00",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",  # A data frame, or a skippable one.
    "zip": _ZIP_MAGIC,
}
# These formats keep their index at the end, so their readers must be able to seek.
MAGICS_THAT_NEED_SEEKING = (PARQUET_MAGIC, ARROW_FILE_MAGIC, _ZIP_MAGIC)
# Enough bytes for the longest of those patterns.
_MAGIC_BYTES = 10
# Compressed bytes that are read at a time.
_READ_BYTES = 1 << 17
# The name of a folder or of a hidden file in a zip archive.
_FOLDER_OR_HIDDEN = re.compile(r"/$|(^|/)\.[^./]")
# Word's and OpenDocument's files are zip archives that hold one of these.
_OFFICE_MEMBERS = frozenset(["[Content_Types].xml", "mimetype"])


class NotTextError(InputError):
    """A file is of a kind that holds no text for us."""


class ContainerError(NotTextError):
    """A file holds several files. `kind` is "tar" or "zip"."""

    def __init__(self, location: Location, kind: str) -> None:
        # An exception is pickled as its arguments, so the message is made from them on demand.
        super().__init__(location, kind)

    def __str__(self) -> str:
        location, kind = self.args
        return f"{location} is a {kind} archive, where one file is expected. Extract it first."


class _WindowTooLargeError(Exception):
    """A zstd file has unpacked to more of its window than fits in memory."""


class OpenBytes(NamedTuple):
    """The unpacked `stream`, and the `stored` one from which it is read."""

    stream: IO[bytes]
    compression: str | None
    stored: IO[bytes]


@contextmanager
def open_bytes(
    location: Location,
    stored: IO[bytes] | None = None,
    room: float = math.inf,
    whole_zip: bool = False,
) -> Iterator[OpenBytes]:
    """Open a file and unpack it. Damage that shows while it is read becomes an `InputError`.

    Parameters
    ----------
    location
        Where the file is.
    stored
        The file's bytes as they are stored, if it is open already.
    room
        The bytes of memory that the decompressor may use.
    whole_zip
        Whether to yield a zip archive as it is. Otherwise it stands for its only file.
    """
    with ExitStack() as stack:
        if stored is None:
            stored = stack.enter_context(open_stored(location))
        magic = cast(io.BufferedReader, stored).peek(_MAGIC_BYTES)[:_MAGIC_BYTES]

        if not stored.seekable() and magic.startswith(MAGICS_THAT_NEED_SEEKING):
            stored = stack.enter_context(seekable_copy(stored))
        compression = _compression_of(magic)
        if compression is None:
            yield OpenBytes(stored, None, stored)
            return

        with _explaining_errors(location, compression):
            if compression == "zip" and whole_zip:
                stream = stored
            else:
                max_bytes = _max_unpacked_bytes(magic, room)
                stream = stack.enter_context(_unpack(location, compression, stored, max_bytes))
            yield OpenBytes(stream, compression, stored)


def open_stored(location: Location, size: int | None = None) -> IO[bytes]:
    """Open a file's bytes without unpacking them. Give its `size` if that is known."""
    try:
        return location.open(size)
    except (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError) as error:
        cause = error.strerror or type(error).__name__
        raise InputError(f"Cannot read {location}: {cause}. Check the path.") from None


@contextmanager
def seekable_copy(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """Yield the bytes in a temporary file, for a format that is read from its end."""
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        yield copy


def is_damaged_data(error: Exception) -> bool:
    """Return whether a decompressor raised this error because of the data that it was given."""
    from backports import zstd

    if isinstance(error, OSError):
        # gzip and bz2 raise an OSError without a number. Any other is the disk's or the network's.
        return not error.errno and type(error) in (OSError, gzip.BadGzipFile)
    return isinstance(
        error, EOFError | zlib.error | lzma.LZMAError | zipfile.BadZipFile | zstd.ZstdError
    )


def _compression_of(magic: bytes) -> str | None:
    for compression, pattern in _COMPRESSION_PATTERNS.items():
        if re.match(pattern, magic):
            return compression
    return None


@contextmanager
def _explaining_errors(location: Location, compression: str) -> Iterator[None]:
    """Turn a decompressor's errors into messages that name the file and a remedy."""
    try:
        yield
    except _WindowTooLargeError:
        raise InputError(
            f"{location} needs more memory for its zstd window than there is. Raise --memory, "
            "or unpack it first with `zstd -d --long=31`."
        ) from None
    except Exception as error:
        if not is_damaged_data(error):
            raise
        raise InputError(
            f"{location} is a truncated or damaged {compression} file ({error}). Fetch it again."
        ) from None


def _max_unpacked_bytes(magic: bytes, room: float) -> float:
    """Return how many bytes may be unpacked before the decompressor outgrows `room` bytes.

    Only zstd can do so. It fills its window as it unpacks, so a short file fits whatever its
    header asks for.
    """
    if not magic.startswith(_ZSTD_MAGIC) or len(magic) < 6:
        return math.inf
    # The frame header of RFC 8878. A frame of a single segment is its own window.
    is_single_segment = magic[4] & 0x20
    window_bytes = 2 ** (10 + (magic[5] >> 3))
    if is_single_segment or window_bytes > room:
        return room
    return math.inf


def _unpack(location: Location, compression: str, stored: IO[bytes], max_bytes: float) -> Any:
    """Return a stream of the unpacked bytes."""
    if compression == "zip":
        return _open_only_member(location, stored)
    if compression == "gzip":
        return gzip.open(stored)

    new_decompressor: Callable[[], Any]
    if compression == "zstd":
        from backports import zstd

        any_window: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}
        new_decompressor = partial(zstd.ZstdDecompressor, options=any_window)
    elif compression == "xz":
        new_decompressor = partial(lzma.LZMADecompressor, lzma.FORMAT_XZ)
    else:
        new_decompressor = bz2.BZ2Decompressor
    return io.BufferedReader(_ConcatenatedStreams(stored, new_decompressor, max_bytes))


def _open_only_member(location: Location, stored: IO[bytes]) -> IO[bytes]:
    """Open the one visible file of a zip archive, or raise if it has more or fewer."""
    try:
        archive = zipfile.ZipFile(stored)
        members = [
            info for info in archive.infolist() if not _FOLDER_OR_HIDDEN.search(info.filename)
        ]
        if len(members) == 1:
            return archive.open(members[0])
    except (RuntimeError, ValueError, OSError) as error:  # Such as a password or a bad offset.
        raise zipfile.BadZipFile(error) from None
    if _OFFICE_MEMBERS.intersection(archive.namelist()):
        raise NotTextError(f"{location} is an office document. Extract its text, or leave it out.")
    raise ContainerError(location, "zip")


class _ConcatenatedStreams(io.RawIOBase):
    """Unpacks compressed streams that lie end to end, perhaps with zeros between them.

    Python's own readers stop silently at a damaged stream after the first, and so lose text.
    """

    def __init__(
        self, stored: IO[bytes], new_decompressor: Callable[[], Any], max_bytes: float
    ) -> None:
        self._stored = stored
        self._new_decompressor = new_decompressor
        self._decompressor = new_decompressor()
        self._bytes_allowed = max_bytes

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        content = b""
        while not content:
            compressed = b""
            if self._decompressor.eof:
                compressed = self._start_of_next_stream()
                if not compressed:
                    return 0
                self._decompressor = self._new_decompressor()
            elif self._decompressor.needs_input:
                compressed = self._stored.read(_READ_BYTES)
                if not compressed:
                    raise EOFError("it ends within a stream")
            content = self._decompressor.decompress(compressed, len(buffer))

        buffer[: len(content)] = content
        self._bytes_allowed -= len(content)
        if self._bytes_allowed < 0:
            raise _WindowTooLargeError
        return len(content)

    def _start_of_next_stream(self) -> bytes:
        """Skip the padding after a stream. Return nothing at the end of the file."""
        start = self._decompressor.unused_data.lstrip(b"\0")
        while not start:
            following = self._stored.read(_READ_BYTES)
            if not following:
                break
            start = following.lstrip(b"\0")
        return start
