"""One BLAS thread for each task: tasks fill the cores, and sums do not depend on their number."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_limits: list[Any] = []


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The setting is the whole process's, so only the last task to end restores it."""
    with _lock:
        _limits.append(None if _limits else _taken_over().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            if limit := _limits.pop():
                _taken_over()
                limit.restore_original_limits()


def _taken_over() -> Any:
    """threadpoolctl silently ignores every thread but the one that last set OpenBLAS's limit."""
    for library in _libraries().lib_controllers:
        if release := getattr(library, "clear_controlling_thread", None):
            release(force=True)
    return _libraries()


@cache
def _libraries() -> Any:
    return ThreadpoolController().select(user_api="blas")
