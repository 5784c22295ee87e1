"""Keeping what a run writes to an object store, so that its later stages need not download it.

A build reads back more than twice what it writes. The copies are right only while this process is
the one writer, so they last as long as the lock, and a cluster has none. fsspec's caches do not
serve here: they have no limit on their size, and a killed run would leave their files behind.
"""

import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from distembed.store.layout import LOCKS

# The share of the temporary folder's free space that the copies may take. It is small, because
# some systems keep that folder in memory.
_FREE_SPACE_SHARE = 0.1


class _Copies:
    """Objects by their URLs, end to end in one file. When it is full, no more are kept."""

    def __init__(self, file: IO[bytes], capacity: float) -> None:
        self._file = file
        self._capacity = capacity
        self._end = 0
        self._spans: dict[str, tuple[int, int]] = {}
        self._lock = threading.Lock()

    def keep(self, url: str, content: bytes | memoryview) -> None:
        # A full disk only costs a download.
        with self._lock, suppress(OSError):
            if self._end + len(content) > self._capacity:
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


# The copies of each model that this process is writing, by the URL of its folder.
_by_root: dict[str, _Copies] = {}


@contextmanager
def keeping_copies(root: str) -> Iterator[None]:
    """Keep copies of what is written below a model's URL within the block."""
    # The file has no name, so the system frees it however the process ends.
    with tempfile.TemporaryFile(buffering=0) as file:
        free_bytes = shutil.disk_usage(tempfile.gettempdir()).free
        _by_root[root] = _Copies(file, free_bytes * _FREE_SPACE_SHARE)
        try:
            yield
        finally:
            _by_root.pop(root, None)


def keep(url: str, content: bytes | memoryview) -> None:
    """Keep an object that has just been written."""
    if copies := _copies_for(url):
        copies.keep(url, content)


def find(url: str) -> bytes | None:
    """Return an object's copy, if there is one."""
    copies = _copies_for(url)
    return copies.find(url) if copies else None


def forget(url: str) -> None:
    """Drop the copy of an object that is about to change."""
    if copies := _copies_for(url):
        copies.forget(url)


def forget_all(url: str) -> None:
    """Drop the copies of an object or a folder, so that the store itself is read again."""
    for copies in list(_by_root.values()):
        copies.forget(url)
        copies.forget_below(url)


def _copies_for(url: str) -> _Copies | None:
    """Return the copies of the model that holds this object, unless it is never to be copied."""
    for root, copies in list(_by_root.items()):
        if url.startswith(f"{root}/"):
            folder, _, rest = url.removeprefix(f"{root}/").partition("/")
            # The lock and the manifest show what other runs do, so they are always read afresh.
            is_in_root = not rest
            if is_in_root or folder == LOCKS:
                return None
            return copies
    return None
