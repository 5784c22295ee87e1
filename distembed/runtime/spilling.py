"""Keeping the local scheduler's results on disk when they do not fit in memory.

A Dask worker spills by itself. The local scheduler does not, but it takes any mapping as its cache.
"""

import os
import pickle
import tempfile
import uuid
from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask
import zict
from dask.sizeof import sizeof

from distembed.runtime.graphs import ByTarget
from distembed.store.location import Location


@contextmanager
def spilling_results(room: int, place: Location) -> Iterator[MutableMapping[Any, Any]]:
    """Yield a mapping that keeps `room` bytes in memory, and the least recently used on disk.

    The files go to Dask's `temporary-directory`, or else to `place` if that is local.
    """
    parent = dask.config.get("temporary-directory", None)
    if not parent and place.is_local:
        # The system's temporary folder may be small, or in memory.
        parent = place.url
        os.makedirs(parent, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="distembed-", dir=parent) as folder:
        results = zict.Buffer(fast={}, slow=_PickleFolder(folder), n=room, weight=_weight)
        try:
            yield results
        finally:
            # The buffer refers to itself, so its results would wait for the garbage collector.
            results.fast.clear()


def _weight(_key: Any, result: Any) -> int:
    # A shuffle splits these at once. Until then they count as the memory of their task.
    if isinstance(result, ByTarget):
        return 0
    return int(sizeof(result))


class _PickleFolder(MutableMapping[Any, Any]):
    """A mapping with a file for each value. `zict.File` takes no tuples as keys, as Dask's are."""

    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)
        self._paths: dict[Any, Path] = {}

    def __setitem__(self, key: Any, value: Any) -> None:
        path = self._paths.get(key, self._folder / uuid.uuid4().hex)
        with path.open("wb") as file:
            pickle.dump(value, file, protocol=5)
        self._paths[key] = path

    def __getitem__(self, key: Any) -> Any:
        with self._paths[key].open("rb") as file:
            return pickle.load(file)

    def __delitem__(self, key: Any) -> None:
        self._paths.pop(key).unlink()

    def __contains__(self, key: object) -> bool:
        return key in self._paths

    def __iter__(self) -> Iterator[Any]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)
