"""What the C library does with freed memory, if it is glibc."""

import ctypes
from contextlib import suppress

import psutil

_TRIM_THRESHOLD, _MAPPINGS, _ARENAS = -1, -4, -8  # As malloc.h numbers them.


def return_freed_memory(above: int) -> None:
    """glibc keeps freed pages, which would count against the next stage's budget."""
    if psutil.Process().memory_info().rss > above:
        with suppress(OSError, AttributeError, TypeError):
            ctypes.CDLL(None).malloc_trim(0)


def reuse_freed_memory() -> None:
    """Have glibc keep one heap for all threads and sizes, since fresh pages are slow to get.

    This holds for the whole process, so only the command does it.
    """
    with suppress(OSError, AttributeError, TypeError):
        for setting, value in ((_ARENAS, 1), (_MAPPINGS, 0), (_TRIM_THRESHOLD, -1)):
            ctypes.CDLL(None).mallopt(setting, value)
