"""The files in a tar or zip archive, as streams. Their names never become paths."""

import io
import tarfile
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import IO, Any, NamedTuple

from distembed.corpus.files.archives import (
    ContainerError,
    is_bad_data,
    open_bytes,
    open_stored,
    unpacking_faults,
)
from distembed.corpus.files.side_files import EVERY_KIND, is_bookkeeping, side_kind
from distembed.corpus.files.text_files import is_tar
from distembed.corpus.reading import statistics
from distembed.errors import InputError
from distembed.store.location import Location

# An archive may always unpack to the first size, and beyond it to this many times its own.
HARMLESS_BYTES, LARGEST_RATIO = 1 << 28, 1000
_LONGEST_HEADER, _NAMES_SHOWN = 1 << 20, 20


class Member(NamedTuple):
    """Its `stream` is readable until the next member is taken."""

    name: str
    size: int
    stream: IO[bytes]


def members_of(
    location: Location,
    stored: IO[bytes],
    size: int,
    tally: Counter[str],
    share: tuple[int, int] = (0, 1),
) -> Iterator[Member]:
    """Yield the files that hold text, in the archive's order, and count the others.

    A zip archive can be read in shares at once. Of a tar archive, the first share has all.
    """
    total = 0
    for member in _every_member(location, stored, tally, share):
        if size and (total := total + member.size) > max(HARMLESS_BYTES, LARGEST_RATIO * size):
            raise InputError(
                f"{location} unpacks to over {LARGEST_RATIO:,} times its size. If you trust it, "
                "extract it first."
            )
        parts = [part for part in member.name.split("/") if part not in ("", ".", "..")] or [""]
        if hidden := next(filter(is_bookkeeping, parts), None):
            tally[statistics.UNDERSCORED] += hidden.startswith("_")
        elif kind := side_kind(parts[-1], EVERY_KIND):
            tally[kind] += 1
        else:
            yield member


@contextmanager
def open_member(location: Location, name: str | None) -> Iterator[IO[bytes]]:
    """Yield the stored bytes of a file; of an archive, those of its only or its named file."""
    if not _is_container(location):
        if name:
            raise InputError(f"{location} is not an archive of several files. Drop --member.")
        with open_stored(location) as stored:
            yield stored
        return
    with open_stored(location) as stored:
        names = [member.name for member in members_of(location, stored, 0, Counter())]
    fitting = [own for own in names if name in (None, own, own.rpartition("/")[2])]
    if len(fitting) != 1:
        shown = ", ".join(names[:_NAMES_SHOWN]) or "no file"
        raise InputError(f"{location} holds {shown}. Name one with --member.")
    with open_stored(location) as stored, reported(location):
        members: Any = members_of(location, stored, 0, Counter())
        with closing(members):
            yield next(member.stream for member in members if member.name == fitting[0])


@contextmanager
def reported(location: Location) -> Iterator[None]:
    """Name the archive for a fault in unpacking it, which may show while a member is read."""
    faults: tuple[type[Exception], ...] = (tarfile.TarError, RecursionError, *unpacking_faults())
    try:
        yield
    except faults as error:
        if isinstance(error, OSError) and not is_bad_data(error):
            raise
        raise InputError(
            f"{location} is a truncated or damaged archive ({error}). Fetch it again."
        ) from None


def _is_container(location: Location) -> bool:
    try:
        with open_bytes(location) as (stream, *_):
            return is_tar(stream.read(tarfile.BLOCKSIZE))
    except ContainerError:
        return True


def _every_member(
    location: Location, stored: IO[bytes], tally: Counter[str], share: tuple[int, int]
) -> Iterator[Member]:
    with reported(location), open_bytes(location, stored, whole_zip=True) as (stream, kind, _):
        if kind == "zip":
            yield from _zipped(location, stream, share)
        elif share[0] == 0:
            yield from _tarred(stream, tally)
            while stream.read(1 << 20):  # A compressor's checksum comes last.
                pass


def _zipped(location: Location, stream: IO[bytes], share: tuple[int, int]) -> Iterator[Member]:
    try:
        archive = zipfile.ZipFile(stream)
    except (ValueError, NotImplementedError) as error:
        raise zipfile.BadZipFile(error) from None
    files = [info for info in archive.infolist() if not info.filename.endswith("/")]
    for info in files[len(files) * share[0] // share[1] : len(files) * (share[0] + 1) // share[1]]:
        try:
            member = archive.open(info)
        except (RuntimeError, ValueError, OSError) as error:  # Such as a password or a bad offset.
            raise InputError(
                f"Cannot unpack {info.filename} in {location}: {error}. Extract it first."
            ) from None
        with member:
            yield Member(info.filename, info.file_size, _forward_only(member))


def _tarred(stream: IO[bytes], tally: Counter[str]) -> Iterator[Member]:
    with tarfile.open(fileobj=stream, mode="r|", tarinfo=_StrictHeader) as archive:
        while info := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]
            if info.isfile():
                yield Member(info.name, info.size, _forward_only(archive.extractfile(info)))
            elif not info.isdir():
                tally[statistics.LINKS] += 1


class _StrictHeader(tarfile.TarInfo):
    """tarfile takes a damaged or missing header for the archive's end."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
        try:
            return super().fromtarfile(archive)
        except (tarfile.HeaderError, ValueError, IndexError) as error:
            if type(error).__name__ == "EOFHeaderError":
                raise
            raise tarfile.ReadError(error) from None

    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        if self.size < 0 or (self.size > _LONGEST_HEADER and not self.isfile()):
            raise tarfile.ReadError("a header of impossible size")
        return super()._proc_member(archive)  # type: ignore[misc]


def _forward_only(stream: Any) -> IO[bytes]:
    return io.BufferedReader(_Forward(stream))


class _Forward(io.RawIOBase):
    """A member claims that it can seek, and then unpacks everything again or fails."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._stream.readinto(buffer)
