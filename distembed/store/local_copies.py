"""Keeping what a run writes to an object store, so that its later stages need not download it.

A build reads back more than twice what it writes. The copies are right only while this process is
the one writer, so they last as long as the lock, and a cluster has none. fsspec's caches do not
serve here: they have no limit on their size, and a killed run would leave their files behind.
"""

from __future__ import annotations

import os
import shutil
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Protocol

from distembed.store.layout import LOCKS

# The share of the temporary folder's free space that the copies may take.
_FREE_SPACE_SHARE = 0.1
_FILE_SYSTEMS_IN_MEMORY = ("tmpfs", "ramfs")


class Place(Protocol):
    """What is needed here of a `Location`."""

    @property
    def url(self) -> str: ...

    @property
    def storage_options(self) -> Mapping[str, Any]: ...


class _Copies:
    """Objects by their URLs, end to end in one file. When it is full, no more are kept."""

    def __init__(self, root: Place, file: IO[bytes], capacity: float) -> None:
        self._root = root
        self._file = file
        self._capacity = capacity
        self._end = 0
        self._spans: dict[str, tuple[int, int]] = {}
        self._lock = threading.Lock()

    def covers(self, place: Place) -> bool:
        """Say whether an object is one of those that only this run writes."""
        prefix = f"{self._root.url}/"
        if not place.url.startswith(prefix):
            return False
        if place.storage_options != self._root.storage_options:  # They may name another server.
            return False
        # The lock and the manifest show what other runs do, so they are always read afresh.
        folder, _, rest = place.url.removeprefix(prefix).partition("/")
        return bool(rest) and folder != LOCKS

    def keep(self, url: str, content: bytes | memoryview) -> None:
        with self._lock, suppress(OSError):  # A full disk only costs a download.
            if self._end + len(content) >= self._capacity:
                return
            self._file.seek(self._end)
            if self._file.write(content) == len(content):
                self._spans[url] = (self._end, len(content))
                self._end += len(content)

    def find(self, url: str) -> bytes | None:
        with self._lock:
            if url not in self._spans:
                return None
            start, size = self._spans[url]
            self._file.seek(start)
            return self._file.read(size)

    def forget(self, url: str) -> None:
        with self._lock:
            self._spans.pop(url, None)

    def forget_below(self, url: str) -> None:
        with self._lock:
            for below in [kept for kept in self._spans if kept.startswith(f"{url}/")]:
                del self._spans[below]

    def close(self) -> None:
        """Free the file. Another thread may still ask for a copy, and then finds none."""
        with self._lock:
            self._spans.clear()
            self._capacity = 0
            self._file.close()


# The copies of each model that this process is writing.
_open: set[_Copies] = set()


@contextmanager
def keeping_copies(root: Place) -> Iterator[None]:
    """Keep copies of what is written below a model's URL within the block, if a disk has room."""
    copies = _start_copies(root)
    if copies is None:
        yield
        return
    _open.add(copies)
    try:
        yield
    finally:
        _open.remove(copies)
        copies.close()


def keep(place: Place, content: bytes | memoryview) -> None:
    """Keep an object that has just been written."""
    for copies in _open.copy():
        if copies.covers(place):
            copies.keep(place.url, content)


def find(place: Place) -> bytes | None:
    """Return an object's copy, if there is one."""
    for copies in _open.copy():
        if copies.covers(place):
            return copies.find(place.url)
    return None


def forget(place: Place) -> None:
    """Drop the copy of an object, so that the store itself is read again."""
    for copies in _open.copy():
        copies.forget(place.url)


def forget_all(place: Place) -> None:
    """Drop the copy of an object, or those of everything in a folder."""
    for copies in _open.copy():
        copies.forget(place.url)
        copies.forget_below(place.url)


def _start_copies(root: Place) -> _Copies | None:
    try:
        folder = tempfile.gettempdir()
        if _is_in_memory(folder):  # The copies would count against the job's memory.
            return None
        capacity = shutil.disk_usage(folder).free * _FREE_SPACE_SHARE
        # The file has no name, so the system frees it however the process ends.
        return _Copies(root, tempfile.TemporaryFile(buffering=0), capacity)
    except OSError:  # As in a container that is read-only.
        return None


def _is_in_memory(folder: str) -> bool:
    import psutil  # Late, since a process that only reads models needs none of this.

    kinds = {mount.mountpoint: mount.fstype for mount in psutil.disk_partitions(all=True)}
    path = Path(os.path.realpath(folder))
    for ancestor in (path, *path.parents):
        if str(ancestor) in kinds:
            return kinds[str(ancestor)] in _FILE_SYSTEMS_IN_MEMORY
    return False
