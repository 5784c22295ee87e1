"""A corpus file as it was planned, and the checks that this is what a task reads.

The client lists the files, and workers read them later, perhaps on other machines. A file that
changed in between would lose or repeat text unseen, so every read is checked.
"""

from __future__ import annotations

import io
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any

from distembed.corpus.files.compression import ContainerError, open_stored
from distembed.corpus.files.own_outputs import OwnOutputError, is_own_output
from distembed.corpus.files.text_files import OpenText, open_text
from distembed.corpus.formats.layout import ReadOptions
from distembed.errors import InputError, WorkerError
from distembed.store.damage import file_checksum
from distembed.store.location import Location
from distembed.store.manifest import fingerprint

# Nix, container images and zip fix files' times at 1970 or 1980, where they tell of no change.
_FIRST_REAL_TIME = 631_152_000 * 10**9  # 1990, in nanoseconds.


@dataclass(frozen=True)
class SourceFile:
    """A corpus file.

    Attributes
    ----------
    location
        Where the file is.
    size
        Its stored size in bytes, or 0 if a web server does not tell it.
    version
        Changes whenever the content may have. It is a local file's modification time in
        nanoseconds, and a remote file's ETag or time.
    stands_alone
        Whether it is a Parquet file that is all that the user named. Such a file is read even if
        distembed wrote it, since a table of sentence vectors can hold their text.
    generation
        A new number has the file read again, whatever its version says.
    """

    location: Location
    size: int
    version: str
    stands_alone: bool = False
    generation: int = 0

    @cached_property
    def key(self) -> str:
        """The fingerprint under which the file's tokens are cached."""
        facts = [self.location.url, self.size, self.version]
        if self.generation:
            facts.append(self.generation)
        if self.stands_alone:
            facts.append("alone")
        if self.location.is_local and int(self.version) < _FIRST_REAL_TIME:
            facts.append(file_checksum(self.location))
        return fingerprint(*facts)

    @property
    def path_key(self) -> str:
        """The fingerprint that all versions of the file share."""
        return fingerprint(self.location.url)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Yield the stored bytes, and raise unless they were the planned ones throughout."""
        try:
            stream = open_stored(self.location, self.size)
        except InputError as error:
            raise WorkerError(str(error)) from None  # The client could see the file.

        with stream:
            if self.location.is_local:
                self._require_unchanged(stream)
            is_size_unknown = self._is_on_the_web and not self.size
            try:
                yield stream if is_size_unknown else io.BufferedReader(_SizeChecked(stream, self))
            except (InputError, FileNotFoundError):
                self._require_unchanged(stream)  # A change would be the real cause.
                raise
            self._require_unchanged(stream)

    @contextmanager
    def text(self, reading: ReadOptions) -> Iterator[OpenText]:
        """Open the file as text, or raise `OwnOutputError` if distembed wrote it."""
        with self.open() as stored, ExitStack() as stack:
            opening = open_text(
                self.location, reading.encoding, reading.skip_bad, reading.limit, stored
            )
            # Only errors in opening the file are caught here, and none of the caller's.
            try:
                text = stack.enter_context(opening)
            except ContainerError:
                raise
            except InputError:
                self._refuse_own_output(head=None)
                raise
            self._refuse_own_output(text.head)
            yield text

    def changed_error(self) -> WorkerError:
        """Return the error for a file that is not as it was planned."""
        return WorkerError(
            f"{self.location} changed while it was read, or is another copy than the one that was "
            "planned. Run again once it is complete. Copies need equal times, as from `rsync -a`."
        )

    @property
    def _is_on_the_web(self) -> bool:
        return self.location.url.startswith("http")

    def _refuse_own_output(self, head: bytes | None) -> None:
        if not self.stands_alone and is_own_output(self.location, head):
            raise OwnOutputError(f"{self.location} is an output of distembed, and no corpus.")

    def _require_unchanged(self, stream: IO[bytes]) -> None:
        if self.location.is_local:
            status = os.fstat(stream.fileno())
            size = status.st_size
            version = str(status.st_mtime_ns)
        elif self._is_on_the_web:
            return  # One response is of one version.
        else:
            try:
                details = self.location.call("info")
            except FileNotFoundError:
                raise self.changed_error() from None
            size = details["size"]
            version = details.get("ETag") or details.get("etag") or self.version
        if size != self.size or version != self.version:
            raise self.changed_error()


class _SizeChecked(io.RawIOBase):
    """Refuses any read which shows that the file is not of the planned size, even for a moment."""

    def __init__(self, stream: Any, file: SourceFile) -> None:
        self._stream = stream
        self._file = file

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._stream.seekable()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._stream.seek(offset, whence)

    def tell(self) -> int:
        return self._stream.tell()

    def readinto(self, buffer: Any) -> int:
        remaining = max(0, self._file.size - self.tell())
        expected = min(len(buffer), remaining)
        if self._stream.readinto(buffer) != expected:
            raise self._file.changed_error()
        return expected
