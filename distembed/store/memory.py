"""What each process keeps in memory during a run, within a budget."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import numpy as np

T = TypeVar("T")
_RECENT_SHARE, _MOST_RECENT_BYTES = 0.15, 1 << 28
# Lasting values leave this share of a shelf to those that come and go.
_SPARE_SHARE = 0.2


class Shelf:
    """Values held up to a total size.

    A full shelf refuses newcomers unless it `evicts`. Tiles are read in cycles, where evicting
    the oldest would drop each one just before it is needed again.
    """

    def __init__(self, capacity: int, evicts: bool = False) -> None:
        self._capacity, self._evicts, self._used = capacity, evicts, 0
        self._held: dict[Hashable, tuple[Any, int]] = {}
        self._lock = threading.RLock()
        self.unsaved: set[str] = set()  # The keys whose values exist nowhere else.

    def get(self, key: Hashable) -> Any:
        return self._held.get(key, (None, 0))[0]

    def hold(self, key: Hashable, value: Any, lasting: bool = True) -> bool:
        """Keep a value if there is room, and say whether there was."""
        size = _size_of(value)
        with self._lock:
            self.drop(key)
            limit = self._limit(lasting)
            while self._evicts and size <= limit < self._used + size:
                self.drop(next(iter(self._held)))
            if self._used + size > limit:
                return False
            self._held[key] = (value, size)
            self._used += size
            return True

    def fetch(self, key: Hashable, load: Callable[[], T]) -> T:
        if (value := self.get(key)) is None:
            self.hold(key, value := load())
        elif self._evicts:
            with self._lock:  # What was just used goes last.
                if held := self._held.pop(key, None):
                    self._held[key] = held
        return cast(T, value)

    def drop(self, key: Hashable) -> None:
        with self._lock:
            self._used -= self._held.pop(key, (None, 0))[1]
            self.unsaved.discard(cast(str, key))

    def clear(self, prefix: str = "") -> None:
        with self._lock:
            for key in [key for key in self._held if str(key).startswith(prefix)]:
                self.drop(key)

    def resize(self, capacity: int) -> None:
        with self._lock:
            self._capacity = capacity
            while self._used > self._limit(lasting=True):
                self.drop(next(reversed(self._held)))

    def _limit(self, lasting: bool) -> float:
        return self._capacity * (1 - _SPARE_SHARE * (lasting and not self._evicts))


def _size_of(value: Any) -> int:
    if isinstance(value, np.ndarray):
        return value.nbytes
    parts = value if isinstance(value, tuple) else getattr(value, "__dict__", {}).values()
    return sum(map(_size_of, parts))


_shelves: dict[str, tuple[Shelf, Shelf]] = {}


@dataclass(frozen=True)
class Memory:
    """A picklable handle on one run's shelves, in whichever process it is used.

    Attributes
    ----------
    budget
        The bytes that a process may hold, until a stage resizes its shelves.
    shared
        Whether all tasks run in one process, so that they see each other's values.
    """

    run: str = ""
    budget: int = 0
    shared: bool = False

    @property
    def kept(self) -> Shelf:
        """For values that are read many times."""
        return self._own()[0]

    @property
    def recent(self) -> Shelf:
        """For values that several tasks read soon after one another."""
        return self._own()[1]

    def resize(self, budget: int) -> None:
        """Change the budget between stages, when the shelves hold only copies."""
        for shelf, capacity in zip(self._own(), _split(budget), strict=True):
            shelf.resize(capacity)

    def release(self) -> None:
        _shelves.pop(self.run, None)

    def _own(self) -> tuple[Shelf, Shelf]:
        if self.run not in _shelves:
            kept, recent = _split(self.budget)
            _shelves.setdefault(self.run, (Shelf(kept), Shelf(recent, evicts=True)))
        return _shelves[self.run]


def _split(budget: int) -> tuple[int, int]:
    recent = min(int(budget * _RECENT_SHARE), _MOST_RECENT_BYTES)
    return budget - recent, recent
