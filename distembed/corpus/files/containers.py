"""The files in a tar or zip archive, its "members", as streams.

Nothing is extracted to disk, so a member's name never becomes a path.
"""

import io
import tarfile
import zipfile
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from typing import IO, Any, NamedTuple

from distembed.corpus.files.compression import (
    ContainerError,
    is_damaged_data,
    open_bytes,
    open_stored,
)
from distembed.corpus.files.side_files import ALL_SIDE_KINDS, is_bookkeeping, side_kind
from distembed.corpus.files.text_files import ForwardOnly, is_tar
from distembed.corpus.reading import statistics
from distembed.errors import InputError
from distembed.store.location import Location

# An archive may always unpack to this many bytes.
HARMLESS_BYTES = 1 << 28
# Beyond that, it may unpack to this many times its size.
_LARGEST_RATIO = 1000
# tarfile reads an extended header, such as a long name, into memory. This bounds it, in bytes.
_LONGEST_HEADER = 1 << 20
# How many members a message lists.
_NAMES_SHOWN = 20
_READ_BYTES = 1 << 20


class Member(NamedTuple):
    """A file in an archive. Its `stream` is readable until the next member is taken.

    The stream cannot seek, since that would unpack everything again or fail.
    """

    name: str
    size: int
    stream: IO[bytes]


class Shard(NamedTuple):
    """One of `total` equal runs of a zip archive's members, which tasks can read at once.

    A tar archive can only be read from its start, so its shard 0 has every member.
    """

    number: int
    total: int


_WHOLE_ARCHIVE = Shard(0, 1)


def members_of(
    location: Location,
    stored: IO[bytes],
    size: int,
    tally: Counter[str],
    shard: Shard = _WHOLE_ARCHIVE,
) -> Generator[Member, None, None]:
    """Yield the members that hold text, in the archive's order, and count the others in `tally`.

    `size` is the archive's size in bytes, which bounds what it may unpack to. 0 sets no bound.
    """
    max_bytes = max(HARMLESS_BYTES, _LARGEST_RATIO * size)
    unpacked_bytes = 0
    for member in _all_members(location, stored, tally, shard):
        unpacked_bytes += member.size
        if size and unpacked_bytes > max_bytes:
            raise InputError(
                f"{location} unpacks to over {_LARGEST_RATIO:,} times its size. If you trust it, "
                "extract it first."
            )

        path = [name for name in member.name.split("/") if name not in ("", ".", "..")]
        hidden = [name for name in path if is_bookkeeping(name)]
        if hidden:
            if hidden[0].startswith("_"):
                tally[statistics.UNDERSCORED] += 1
            continue

        file_name = path[-1] if path else ""
        kind = side_kind(file_name, ALL_SIDE_KINDS)
        if kind:
            tally[kind] += 1
        else:
            yield member


@contextmanager
def open_member(location: Location, name: str | None) -> Iterator[IO[bytes]]:
    """Yield the stored bytes of a file; of an archive, those of its only or its named member."""
    if not _holds_several_files(location):
        if name:
            raise InputError(f"{location} is not an archive of several files. Drop --member.")
        with open_stored(location) as stored:
            yield stored
        return

    full_name = _find_member(location, name)
    with (
        open_stored(location) as stored,
        archive_errors(location),
        closing(members_of(location, stored, 0, Counter())) as members,
    ):
        yield next(member.stream for member in members if member.name == full_name)


@contextmanager
def archive_errors(location: Location) -> Iterator[None]:
    """Report damage that shows within this block, as a member is read, as the archive's."""
    try:
        yield
    except Exception as error:
        # tarfile recurses once for each extended header in a row.
        is_bad_tar = isinstance(error, tarfile.TarError | RecursionError)
        if not is_bad_tar and not is_damaged_data(error):
            raise
        raise InputError(
            f"{location} is a truncated or damaged archive ({error}). Fetch it again."
        ) from None


def _holds_several_files(location: Location) -> bool:
    try:
        with open_bytes(location) as opened:
            return is_tar(opened.stream.read(tarfile.BLOCKSIZE))
    except ContainerError:
        return True


def _find_member(location: Location, wanted: str | None) -> str:
    """Return the full name of the one member that has this name, with or without its folders."""
    with open_stored(location) as stored:
        names = [member.name for member in members_of(location, stored, 0, Counter())]
    if wanted is None:
        matches = names
    else:
        matches = [name for name in names if wanted in (name, name.rpartition("/")[2])]
    if len(matches) != 1:
        shown = ", ".join(names[:_NAMES_SHOWN]) or "no file"
        raise InputError(f"{location} holds {shown}. Name one with --member.")
    return matches[0]


def _all_members(
    location: Location, stored: IO[bytes], tally: Counter[str], shard: Shard
) -> Iterator[Member]:
    with archive_errors(location), open_bytes(location, stored, whole_zip=True) as opened:
        if opened.compression == "zip":
            yield from _zip_members(location, opened.stream, shard)
        elif shard.number == 0:
            yield from _tar_members(opened.stream, tally)
            # Read on to the end, where the compressor's checksum is.
            while opened.stream.read(_READ_BYTES):
                pass


def _zip_members(location: Location, stream: IO[bytes], shard: Shard) -> Iterator[Member]:
    try:
        archive = zipfile.ZipFile(stream)
    except (ValueError, NotImplementedError) as error:
        raise zipfile.BadZipFile(error) from None

    files = [info for info in archive.infolist() if not info.filename.endswith("/")]
    start = len(files) * shard.number // shard.total
    stop = len(files) * (shard.number + 1) // shard.total
    for info in files[start:stop]:
        try:
            content = archive.open(info)
        except (RuntimeError, ValueError, OSError) as error:  # Such as a password or a bad offset.
            raise InputError(
                f"Cannot unpack {info.filename} in {location}: {error}. Extract it first."
            ) from None
        with content:
            yield Member(info.filename, info.file_size, io.BufferedReader(ForwardOnly(content)))


def _tar_members(stream: IO[bytes], tally: Counter[str]) -> Iterator[Member]:
    with tarfile.open(fileobj=stream, mode="r|", tarinfo=_StrictHeader) as archive:
        while info := archive.next():
            # tarfile keeps every header that it has read, which would grow without bound.
            archive.members.clear()  # type: ignore[attr-defined]
            if info.isfile():
                content = archive.extractfile(info)
                yield Member(info.name, info.size, io.BufferedReader(ForwardOnly(content)))
            elif not info.isdir():
                tally[statistics.LINKS] += 1


class _StrictHeader(tarfile.TarInfo):
    """Raises at a damaged or missing header, which tarfile would take for the archive's end."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
        try:
            return super().fromtarfile(archive)
        except (tarfile.HeaderError, ValueError, IndexError) as error:
            if type(error).__name__ == "EOFHeaderError":  # The true end.
                raise
            raise tarfile.ReadError(error) from None

    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        is_huge_header = self.size > _LONGEST_HEADER and not self.isfile()
        if self.size < 0 or is_huge_header:
            raise tarfile.ReadError("a header of impossible size")
        return super()._proc_member(archive)  # type: ignore[misc]
