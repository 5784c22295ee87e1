"""Calls to an object store, tried again while it is unreachable."""

import errno
import io
import logging
import time
from collections.abc import Callable
from typing import Any, TypeVar

from distembed.errors import DistembedError, InputError

logger = logging.getLogger(__name__)
T = TypeVar("T")
PATIENCE_SECONDS = 90.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 8.0
_OUTAGE_FORGOTTEN_SECONDS = 45.0
_LASTING = (
    *(FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError, PermissionError),
    *(DistembedError, NotImplementedError, TypeError, ValueError, MemoryError),
)
# When each store's current outage was first and last seen. All calls share one patience, so
# cleaning up after a failure does not wait all over again.
_outages: dict[str, tuple[float, float]] = {}


def patiently(call: Callable[[], T], place: str) -> T:
    """Return `call()`, which must be safe to repeat. `place` is a URL without credentials."""
    pause, store = _FIRST_PAUSE, "/".join(place.split("/")[:3])
    while True:
        try:
            result = call()
        except _LASTING:
            raise
        except Exception as error:
            cause = type(error).__name__  # Its message may quote a signed URL.
            if "Credentials" in cause:
                raise InputError(
                    f"No credentials for {place} were found. Set them, as in AWS_ACCESS_KEY_ID "
                    "and AWS_SECRET_ACCESS_KEY, for the client and every worker."
                ) from None
            status = getattr(error, "status", None) or 0
            if cause == "ParamValidationError" or (400 <= status < 500 and status != 429):
                raise InputError(
                    f"{place} is refused ({status or cause}). Check the URL."
                ) from None
            if getattr(error, "errno", None) == errno.EINVAL:  # The request itself was refused.
                raise
            if _outage_seconds(store) >= PATIENCE_SECONDS:
                raise ConnectionError(f"{place} stays out of reach ({cause})") from error
            if pause == _FIRST_PAUSE:
                logger.warning("%s is out of reach (%s); trying again.", place, cause)
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
        else:
            _outages.pop(store, None)
            return result


def _outage_seconds(store: str) -> float:
    now = time.monotonic()
    first, last = _outages.get(store, (now, now))
    first = now if now - last > _OUTAGE_FORGOTTEN_SECONDS else first
    _outages[store] = first, now
    return now - first


class RangeReader(io.RawIOBase):
    """A seekable file over `fetch(start, stop)`. fsspec's own would read 50 MB ahead."""

    def __init__(self, fetch: Callable[[int, int], bytes], size: int) -> None:
        self._fetch, self._size, self._at = fetch, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        stop = min(self._at + len(buffer), self._size)
        content = self._fetch(self._at, stop) if stop > self._at else b""
        buffer[: len(content)] = content
        self._at += len(content)
        return len(content)


class Download(io.RawIOBase):
    """A file that is read once, from its start."""

    def __init__(self, response: Any) -> None:
        self._response, self._at = response, 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._at

    def readinto(self, buffer: Any) -> int:
        try:
            content = self._response.read(len(buffer))
        except Exception as error:
            raise ConnectionError(f"A download broke off ({type(error).__name__})") from error
        buffer[: len(content)] = content
        self._at += len(content)
        return len(content)

    def close(self) -> None:
        self._response.close()
        super().close()
