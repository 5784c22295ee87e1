"""The one way in which kernels are compiled."""

import gc
import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first call, and keep the machine code on disk where a folder is writable."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # A read-only container has nowhere to cache.
        compiled._cache = _Cache(function)
    return cast(F, compiled)


def inlined(function: F) -> F:
    """Mark a small step of kernels' inner loops, where a call would cost more than the step."""
    options = {"error_model": "numpy", "fastmath": {"contract"}, "forceinline": True, "_nrt": False}
    return cast(F, numba.njit(**options)(function))


class _Cache(FunctionCache):
    """numba's own ignores the other files whose code a kernel holds, and fails if it is damaged."""

    def _index_key(self, *arguments: Any) -> Any:
        return super()._index_key(*arguments), _sources()

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # numba would also import its compiler, for a third of a second.
        try:
            return self._load_overload(signature, context)
        except Exception:
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):
            super().save_overload(*arguments)
        gc.collect(1)  # The compiler leaves cycles, which would count against the memory limit.


@cache
def _sources() -> str:
    files = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
