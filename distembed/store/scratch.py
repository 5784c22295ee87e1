"""Arrays that tasks hand to later tasks of the same stage."""

import json
from dataclasses import dataclass

import numpy as np

from distembed.store.chunks import read_checked, write_checked
from distembed.store.location import Location
from distembed.store.memory import Memory

_HEADER_BYTES = 64  # One cache line, so that the values start on the next.


@dataclass(frozen=True)
class Scratch:
    """Named numeric arrays, each written once and never changed.

    In one process they stay in memory while the budget allows. Otherwise they pass through the
    store as checksummed objects, so workers need no connection to each other.
    """

    location: Location
    memory: Memory

    def put(self, name: str, values: np.ndarray, lasting: bool = False) -> None:
        """Store an array. One that is `lasting` is read again and again until the stage ends."""
        place, kept = self.location / name, self.memory.kept
        held = (lasting or self.memory.shared) and kept.hold(place.url, values, lasting)
        if held and self.memory.shared:
            kept.unsaved.add(place.url)
            return
        _write(place, values)
        if not held:
            self.memory.recent.hold(place.url, values)

    def get(self, name: str, once: bool = False) -> np.ndarray:
        """Return an array. One that is read only `once` is not worth keeping."""
        place, recent = self.location / name, self.memory.recent
        held: np.ndarray | None = self.memory.kept.get(place.url)
        if held is not None:
            return held
        if once and recent.get(place.url) is None:
            return _read(place)
        return recent.fetch(place.url, lambda: _read(place))

    def save(self) -> None:
        """Write the arrays that are only in memory, so that a later run can find them."""
        kept = self.memory.kept
        for url in sorted(kept.unsaved.copy()):
            if url.startswith(f"{self.location.url}/"):
                _write(Location(url, self.location.storage_options), kept.get(url))
                kept.unsaved.discard(url)

    def discard(self, folder: str) -> None:
        """Delete the arrays named `folder/...`."""
        self._forget(self.location / folder)

    def clear(self) -> None:
        self._forget(self.location)

    def _forget(self, folder: Location) -> None:
        self.memory.kept.clear(f"{folder.url}/")
        self.memory.recent.clear(f"{folder.url}/")
        folder.remove()


def _write(place: Location, values: np.ndarray) -> None:
    header = json.dumps([values.dtype.str, values.shape]).encode().ljust(_HEADER_BYTES)
    write_checked(place, header, np.ascontiguousarray(values).reshape(-1).view(np.uint8))


def _read(place: Location) -> np.ndarray:
    stored = read_checked(place)
    dtype, shape = json.loads(stored[:_HEADER_BYTES].tobytes())
    return stored[_HEADER_BYTES:].view(dtype).reshape(shape)
