"""The one way in which kernels are compiled, and the cache of their machine code.

numba's own cache can run the wrong code. It keeps an index that points to numbered files, so a
failed write or two writers at once leave it pointing to another kernel. It also overlooks changes
to the other files whose code a kernel holds. Here each compiled kernel is one file that proves
what it was compiled from.

numba has no public way to replace its cache, so `pyproject.toml` caps it at the tested version.
"""

import gc
import hashlib
import inspect
import os
import pickle
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite
import numba
import numpy as np
from numba.core import serialize
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])
# Machine code is only reused under the same versions of these.
_VERSIONS = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
# These settings of numba change the machine code.
_SETTINGS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE")
_DIGEST_BYTES = hashlib.sha256().digest_size


def kernel(function: F) -> F:
    """Compile on first call, and keep the machine code on disk where a folder is writable."""
    _name_closure(function)
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    # A read-only container has nowhere to cache, and a notebook's function has no source file.
    with suppress(RuntimeError, OSError):
        compiled._cache = _Cache(function)
    return cast(F, compiled)


def inlined(function: F) -> F:
    """Mark a small step of kernels' inner loops, where a call would cost more than the step.

    Called from Python, it stays a plain function. So no code for such a call is ever compiled.
    """
    compile_inline = register_jitable(
        error_model="numpy",  # A division does not test for zero.
        fastmath={"contract"},  # A product and a sum may be fused.
        forceinline=True,
        _nrt=False,  # It allocates nothing, so it need not count references to arrays.
    )
    return cast(F, compile_inline(function))


def _name_closure(function: Callable[..., Any]) -> None:
    """Name a closure after the values that it captures.

    numba tells the closures of one function apart by a counter that starts anew in each process.
    Two that were cached by different processes could share a symbol, and be linked to each other.
    """
    if function.__closure__:
        captured = serialize.dumps([cell.cell_contents for cell in function.__closure__])
        function.__qualname__ += f"_{_short_digest(captured)}"


class _Cache(FunctionCache):
    """Keeps numba's choice of a folder and its serialisation, and replaces its files."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        source = Path(inspect.getfile(function)).read_bytes()
        stem = os.path.join(self.cache_path, self._impl.filename_base)
        self._cache_file = _KernelFiles(stem, _short_digest(source))

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # numba would also import its compiler, for a third of a second.
        with suppress(Exception):  # Whatever cannot be loaded is compiled.
            if _sources_are_unchanged():
                return self._load_overload(signature, context)
        return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):  # A full disk costs only the time to compile again.
            if _sources_are_unchanged():
                super().save_overload(*arguments)
        gc.collect(1)  # The compiler leaves cycles, which would count against the memory limit.


class _KernelFiles:
    """One function's machine code, with a file for each of numba's keys.

    A key holds the argument types, the processor and the captured values. A file starts with a
    digest of its content, the sources and the libraries' versions. So a file that is stale or
    damaged is passed over, and then replaced.
    """

    def __init__(self, stem: str, source_digest: str) -> None:
        self._stem = stem
        self._origin = repr((source_digest, _IMPORTED_SOURCES, _VERSIONS)).encode()

    def load(self, key: Any) -> Any:
        """Return what was saved under the key, or None."""
        content = self._path(key).read_bytes()
        payload = content[_DIGEST_BYTES:]
        if content[:_DIGEST_BYTES] != self._digest(payload):
            return None
        saved_key, saved_settings, code = pickle.loads(payload)
        if saved_key != key or saved_settings != _settings():
            return None
        return code

    def save(self, key: Any, code: Any) -> None:
        """Replace the key's file at once, so that processes need no lock."""
        payload = serialize.dumps((key, _settings(), code))
        path = self._path(key)
        partial = path.with_suffix(f".{uuid.uuid4().hex[:12]}.partial")
        try:
            partial.write_bytes(self._digest(payload) + payload)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    def _path(self, key: Any) -> Path:
        variant = _short_digest(repr((key, _settings())).encode())
        return Path(f"{self._stem}.{variant}.kernel")

    def _digest(self, payload: bytes) -> bytes:
        return hashlib.sha256(self._origin + payload).digest()


def _settings() -> list[str]:
    return [repr(getattr(numba.config, name)) for name in _SETTINGS]


def _short_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _sources_digest() -> str:
    """Digest this whole package, since a kernel holds the code of those that it calls."""
    files = sorted(Path(__file__).parent.glob("*.py"))
    return _short_digest(b"".join(file.read_bytes() for file in files))


def _sources_are_unchanged() -> bool:
    """After an upgrade under a running process, the files no longer say what code it holds."""
    return _sources_digest() == _IMPORTED_SOURCES


# The digest of the sources as they were when this process imported them.
_IMPORTED_SOURCES = _sources_digest()
