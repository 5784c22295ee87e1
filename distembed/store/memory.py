"""What each process keeps in memory during a run, within a budget."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import numpy as np

T = TypeVar("T")


class Shelf:
    """Values held up to a total size.

    A full shelf refuses newcomers unless it `evicts`. Tiles are read in cycles, where evicting
    the oldest would drop each one just before it is needed again.
    """

    def __init__(self, capacity: int, evicts: bool = False) -> None:
        self._room, self._capacity, self._evicts = capacity, capacity, evicts
        self._held: dict[Hashable, tuple[Any, int]] = {}
        self._lock = threading.RLock()

    def get(self, key: Hashable) -> Any:
        return self._held.get(key, (None, 0))[0]

    def hold(self, key: Hashable, value: Any) -> bool:
        """Keep a value if there is room, and say whether there was."""
        size = _size_of(value)
        with self._lock:
            self.drop(key)
            while self._evicts and self._room < size <= self._capacity:
                self.drop(next(iter(self._held)))
            if size > self._room:
                return False
            self._held[key] = (value, size)
            self._room -= size
            return True

    def fetch(self, key: Hashable, load: Callable[[], T]) -> T:
        if (value := self.get(key)) is None:
            self.hold(key, value := load())
        return cast(T, value)

    def drop(self, key: Hashable) -> bool:
        """Forget a value, and say whether it was held."""
        with self._lock:
            held = self._held.pop(key, None)
            self._room += held[1] if held else 0
        return held is not None

    def clear(self, prefix: str = "") -> None:
        with self._lock:
            for key in [key for key in self._held if str(key).startswith(prefix)]:
                self.drop(key)


def _size_of(value: Any) -> int:
    if isinstance(value, np.ndarray):
        return value.nbytes
    parts = value if isinstance(value, tuple) else getattr(value, "__dict__", {}).values()
    return sum(map(_size_of, parts))


_shelves: dict[tuple[str, bool], Shelf] = {}
_RECENT_SHARE = 0.25


@dataclass(frozen=True)
class Memory:
    """A picklable handle on one run's shelves, in whichever process it is used.

    Attributes
    ----------
    shared
        Whether all tasks run in one process, so that they see each other's values.
    """

    run: str = ""
    budget: int = 0
    shared: bool = False

    @property
    def kept(self) -> Shelf:
        """For values that are read many times."""
        return self._shelf(1 - _RECENT_SHARE, evicts=False)

    @property
    def recent(self) -> Shelf:
        """For values that several tasks read soon after one another."""
        return self._shelf(_RECENT_SHARE, evicts=True)

    def release(self) -> None:
        for evicts in (False, True):
            _shelves.pop((self.run, evicts), None)

    def _shelf(self, share: float, evicts: bool) -> Shelf:
        key = (self.run, evicts)
        return _shelves.get(key) or _shelves.setdefault(
            key, Shelf(int(self.budget * share), evicts)
        )
