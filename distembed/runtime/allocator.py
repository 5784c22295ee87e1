"""Telling the C library what to do with freed memory. Without glibc, nothing here has an effect."""

import ctypes
from contextlib import suppress

import psutil

# The parameters of `mallopt`, as malloc.h names and numbers them.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_MMAP_MAX = -4
_M_ARENA_MAX = -8

# Under a memory limit below this many bytes, large blocks are not kept for reuse.
_TIGHT_LIMIT = 10**9
_LARGE_BLOCK_BYTES = 1 << 23
_DEFAULT_MMAP_MAX = 1 << 16

# How calling glibc fails on systems that have another C library.
_NO_GLIBC = (OSError, AttributeError, TypeError)

# The parameters that this process has set.
_parameters: dict[int, int] = {}


def reuse_freed_memory() -> None:
    """Keep one heap for all threads and sizes, and never shrink it, since fresh pages are slow.

    This holds for the whole process, so only the command line does it.
    """
    _set_parameters({_M_ARENA_MAX: 1, _M_MMAP_MAX: 0, _M_TRIM_THRESHOLD: -1})


def keep_within(limit: int) -> None:
    """Undo `reuse_freed_memory` for large blocks, if the limit has no room for a heap's holes."""
    if _parameters and limit < _TIGHT_LIMIT:
        _set_parameters({_M_MMAP_MAX: _DEFAULT_MMAP_MAX, _M_MMAP_THRESHOLD: _LARGE_BLOCK_BYTES})


def return_freed_memory(above: int) -> None:
    """Give freed pages back to the system, if the process has more than `above` bytes resident."""
    if psutil.Process().memory_info().rss > above:
        with suppress(*_NO_GLIBC):
            ctypes.CDLL(None).malloc_trim(0)


def _set_parameters(parameters: dict[int, int]) -> None:
    with suppress(*_NO_GLIBC):
        for parameter, value in parameters.items():
            ctypes.CDLL(None).mallopt(parameter, value)
        _parameters.update(parameters)
