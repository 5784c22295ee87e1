"""Limiting BLAS to one thread.

Tasks fill the cores already. And BLAS splits a sum among its threads, so the last bits of a
result would depend on how many a worker has.
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit every loaded BLAS library to one thread. This may be nested, and used in threads."""
    _LIMIT.acquire()
    try:
        yield
    finally:
        _LIMIT.release()


class _SharedLimit:
    """The limit holds for the whole process, so the first user sets it and the last lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        # Each limited library and its former number of threads, by the library's path.
        self._originals: dict[str, tuple[Any, int]] = {}

    def acquire(self) -> None:
        with self._lock:
            for library in _blas_libraries(len(sys.modules)):
                threads = library.num_threads
                self._originals.setdefault(library.filepath, (library, threads))
                if threads != 1:  # Other code may have raised it since the first user came.
                    _set_threads(library, 1)
            self._users += 1

    def release(self) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                for library, threads in self._originals.values():
                    _set_threads(library, threads)
                self._originals.clear()


_LIMIT = _SharedLimit()


@lru_cache(maxsize=1)
def _blas_libraries(_module_count: int) -> list[Any]:
    """Find the libraries anew only after an import, such as SciPy's, which brings its own."""
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _set_threads(library: Any, threads: int) -> None:
    # threadpoolctl silently ignores every thread but the one that last set OpenBLAS's limit.
    if hasattr(library, "clear_controlling_thread"):
        library.clear_controlling_thread(force=True)
    library.set_num_threads(threads)
