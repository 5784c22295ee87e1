"""What the C library does with freed memory, if it is glibc."""

import ctypes
from contextlib import suppress

import psutil

_TRIM_THRESHOLD, _MAP_THRESHOLD, _MAPPINGS, _ARENAS = -1, -3, -4, -8  # As malloc.h numbers them.
_TIGHT_LIMIT = 10**9
_settings: dict[int, int] = {}


def reuse_freed_memory() -> None:
    """Keep one heap for all threads and sizes, since fresh pages are slow to get.

    This holds for the whole process, so only the command does it.
    """
    _set({_ARENAS: 1, _MAPPINGS: 0, _TRIM_THRESHOLD: -1})


def keep_within(limit: int) -> None:
    """A tight limit has no room for that heap's holes, so large blocks go back at once."""
    if _settings and limit < _TIGHT_LIMIT:
        _set({_MAPPINGS: 1 << 16, _MAP_THRESHOLD: 1 << 23})


def return_freed_memory(above: int) -> None:
    """glibc keeps freed pages, which would count against the next stage's budget."""
    if psutil.Process().memory_info().rss > above:
        with suppress(OSError, AttributeError, TypeError):
            ctypes.CDLL(None).malloc_trim(0)


def _set(settings: dict[int, int]) -> None:
    with suppress(OSError, AttributeError, TypeError):
        for setting, value in settings.items():
            ctypes.CDLL(None).mallopt(setting, value)
        _settings.update(settings)
