"""A corpus file as it was planned, and the proof that this is what a task reads."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any

from distembed.corpus.files.archives import ContainerError, open_stored
from distembed.corpus.files.own_outputs import OwnOutputError, is_own_output
from distembed.corpus.files.text_files import OpenText, open_text
from distembed.corpus.formats.layout import Reading
from distembed.errors import InputError, WorkerError
from distembed.store.chunks import file_checksum
from distembed.store.location import Location
from distembed.store.manifest import fingerprint

# Nix, container images and zip fix files' times at 1970 or 1980, where they tell of no change.
_FIRST_REAL_TIME = 631_152_000 * 10**9  # 1990, in nanoseconds.


@dataclass(frozen=True)
class SourceFile:
    """A corpus file. Its `version` changes whenever its content may have.

    Our own outputs are no part of a corpus. But a table of sentence vectors with their text
    `stands_alone` if it is all that the user names, and is then read. Tokens are cached under its
    `key`, so a new `generation` has it read again whatever its version says.
    """

    location: Location
    size: int
    version: str
    stands_alone: bool = False
    generation: int = 0

    @cached_property
    def key(self) -> str:
        facts = [self.location.url, self.size, self.version]
        if self.generation:
            facts.append(self.generation)
        if self.stands_alone:
            facts.append("alone")
        if self.location.is_local and int(self.version) < _FIRST_REAL_TIME:
            facts.append(file_checksum(self.location))
        return fingerprint(*facts)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Yield the stored bytes, and raise unless they were the planned ones throughout."""
        try:
            stream = open_stored(self.location, self.size)
        except InputError as error:
            raise WorkerError(str(error)) from None
        with stream:
            if self.location.is_local:
                self._require_same(stream)
            # A web server need not tell the size.
            known = self.size or not self.location.url.startswith("http")
            try:
                yield io.BufferedReader(_Measured(stream, self)) if known else stream
            except (InputError, FileNotFoundError):
                self._require_same(stream)  # A change would be the real cause.
                raise
            self._require_same(stream)

    @contextmanager
    def text(self, reading: Reading) -> Iterator[OpenText]:
        choices = reading.encoding, reading.skip_bad, reading.limit
        with self.open() as stored, ExitStack() as stack:
            try:
                text = stack.enter_context(open_text(self.location, *choices, stored))
            except ContainerError:
                raise
            except InputError:
                self._refuse_own_output(None)
                raise
            self._refuse_own_output(text.head)
            yield text

    def _refuse_own_output(self, head: bytes | None) -> None:
        if not self.stands_alone and is_own_output(self.location, head):
            raise OwnOutputError(f"{self.location} is an output of distembed, and no corpus.")

    def changed(self) -> WorkerError:
        return WorkerError(
            f"{self.location} changed while it was read, or is another copy than the one that was "
            "planned. Run again once it is complete. Copies need equal times, as from `rsync -a`."
        )

    def _require_same(self, stream: IO[bytes]) -> None:
        if self.location.is_local:
            status = os.fstat(stream.fileno())
            same = (status.st_size, str(status.st_mtime_ns)) == (self.size, self.version)
        elif self.location.url.startswith("http"):
            same = True  # One response is of one version.
        else:
            try:
                details = self.location.call("info")
            except FileNotFoundError:
                raise self.changed() from None
            tag = details.get("ETag") or details.get("etag") or self.version
            same = (details["size"], tag) == (self.size, self.version)
        if not same:
            raise self.changed()


class _Measured(io.RawIOBase):
    """Refuses a read that ends elsewhere than the file was planned to, even for a moment."""

    def __init__(self, stream: Any, file: SourceFile) -> None:
        self._stream, self._file = stream, file

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._stream.seekable()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._stream.seek(offset, whence)

    def tell(self) -> int:
        return self._stream.tell()

    def readinto(self, buffer: Any) -> int:
        expected = min(len(buffer), max(0, self._file.size - self.tell()))
        if self._stream.readinto(buffer) != expected:
            raise self._file.changed()
        return expected
