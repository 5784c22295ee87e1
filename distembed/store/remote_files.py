"""Reading a large remote file, such as a corpus, with time limits and with errors by cause."""

import io
from collections.abc import Callable
from typing import Any

from fsspec.spec import AbstractBufferedFile


class TimeLimitedFile(AbstractBufferedFile):
    """fsspec's seekable file, whose every range is fetched through `Location.call`.

    A file system's own file takes no time limit for a range, and raises its library's errors.
    """

    def __init__(self, call: Callable[..., bytes], name: str, size: int) -> None:
        self._call = call
        super().__init__(fs=None, path=name, mode="rb", cache_type="none", size=size)

    def _fetch_range(self, start: int, end: int) -> bytes:
        end = min(end, self.size)
        return self._call("cat_file", start=start, end=end, moving=end - start)


class Download(io.RawIOBase):
    """fsspec's streaming HTTP file, which is read once from its start.

    By itself it would report a stall as an error of aiohttp's, which may quote a signed URL.
    """

    def __init__(self, response: Any, name: str) -> None:
        self._response = response
        self._name = name

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return int(self._response.tell())

    def readinto(self, buffer: Any) -> int:
        try:
            return int(self._response.readinto(buffer))
        except Exception as error:
            raise ConnectionError(
                f"The download of {self._name} stalled or broke off ({type(error).__name__})"
            ) from None

    def close(self) -> None:
        self._response.close()
        super().close()
