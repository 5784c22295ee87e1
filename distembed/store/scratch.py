"""Arrays that tasks hand to later tasks of the same stage."""

import io
from dataclasses import dataclass

import numpy as np

from distembed.kernels.aligned import aligned_zeros
from distembed.store.chunks import read_checked, write_checked
from distembed.store.location import Location
from distembed.store.memory import Memory


@dataclass(frozen=True)
class Scratch:
    """Named arrays, each written once and never changed.

    In one process they stay in memory while the budget allows. Otherwise they pass through the
    store as checksummed .npy objects, so workers need no connection to each other.
    """

    location: Location
    memory: Memory

    def put(self, name: str, values: np.ndarray) -> None:
        place = self.location / name
        if self.memory.shared and self.memory.kept.hold(place.url, values):
            return
        encoded = io.BytesIO()
        np.save(encoded, values, allow_pickle=False)
        write_checked(place, encoded.getvalue())
        self.memory.recent.hold(place.url, values)

    def get(self, name: str) -> np.ndarray:
        place = self.location / name
        held: np.ndarray | None = self.memory.kept.get(place.url)
        return self.memory.recent.fetch(place.url, lambda: _load(place)) if held is None else held

    def discard(self, folder: str) -> None:
        """Delete the arrays named `folder/...`."""
        self._forget(self.location / folder)

    def clear(self) -> None:
        self._forget(self.location)

    def _forget(self, folder: Location) -> None:
        self.memory.kept.clear(f"{folder.url}/")
        self.memory.recent.clear(f"{folder.url}/")
        folder.remove()


def _load(place: Location) -> np.ndarray:
    values: np.ndarray = np.load(io.BytesIO(read_checked(place)), allow_pickle=False)
    if values.ndim != 2 or values.dtype != np.float32:
        return values
    aligned = aligned_zeros(*values.shape)
    aligned[:] = values
    return aligned
