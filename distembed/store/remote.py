"""Reaching other stores through fsspec: its options, its time limits, and its errors as ours."""

import asyncio
import errno
import inspect
import io
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from distembed.errors import DistembedError, InputError

# For one operation, with all its retries. One that carries bytes gets time for them on top.
PATIENCE_SECONDS = 60.0
SLOWEST_BYTES_PER_SECOND = 100_000
_S3_RETRIES = {"mode": "standard", "total_max_attempts": 12}
_HTTP_PAUSES = (0.5, 1, 2, 4, 8)
_PASSING = (429, 500, 502, 503, 504)
_HTTP_OPTIONS = {"headers", "auth", "cookies", "params", "ssl", "proxy", "proxy_auth", "timeout"}
_HTTP_OPTIONS |= {"get_client", "encoded", "allow_redirects", "proxy_headers"}
_PROTOCOLS = {"s3", "gs", "gcs", "abfs", "az", "http", "https"}


def options_for(protocol: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return a file system's share of a job's options, which may be nested by protocol."""
    own = {key: value for key, value in given.items() if key not in _PROTOCOLS}
    if protocol in ("http", "https"):
        return _http_options(own | given.get("http", {}) | given.get("https", {}))
    own = {key: value for key, value in own.items() if key not in _HTTP_OPTIONS or protocol != "s3"}
    own |= given.get(protocol, {})
    if protocol == "s3":
        own["config_kwargs"] = {"retries": dict(_S3_RETRIES)} | own.get("config_kwargs", {})
    # Other processes write here too, so a remembered listing would be stale.
    return {"use_listings_cache": False} | own


def _http_options(given: Mapping[str, Any]) -> dict[str, Any]:
    import aiohttp

    known = inspect.signature(aiohttp.ClientSession).parameters
    session = {
        "timeout": aiohttp.ClientTimeout(None, sock_connect=30, sock_read=PATIENCE_SECONDS),
        "trust_env": True,
        "middlewares": (_retrying,),
    } | {key: value for key, value in given.get("client_kwargs", {}).items() if key in known}
    return {key: given[key] for key in _HTTP_OPTIONS & set(given)} | {"client_kwargs": session}


async def _retrying(request: Any, send: Any) -> Any:
    for pause in _HTTP_PAUSES:
        if (response := await send(request)).status not in _PASSING:
            return response
        asked = response.headers.get("Retry-After", "")
        response.close()
        await asyncio.sleep(int(asked) if asked.isdecimal() else pause)
    return await send(request)


@contextmanager
def explained(place: str) -> Iterator[None]:
    """Name the cause of a failure. A library's own message may quote a signed URL."""
    try:
        yield
    except (DistembedError, FileExistsError, NotImplementedError, TypeError, MemoryError):
        raise
    except TimeoutError:
        raise ConnectionError(
            f"{place} stays out of reach (no usable answer in {PATIENCE_SECONDS:.0f} s)"
        ) from None
    except Exception as error:
        cause: Any = error.__cause__ or error
        name, answer = type(cause).__name__, getattr(cause, "response", None) or {}
        status = answer.get("ResponseMetadata", {}).get("HTTPStatusCode") or getattr(
            cause, "status", 0
        )
        reason = answer.get("Error", {}).get("Code") or getattr(cause, "message", "")
        # fsspec takes any failure to reach a web server for a missing file.
        plain = not status and not place.startswith("http")
        if isinstance(error, FileNotFoundError | IsADirectoryError) and (
            status in (404, 410) or plain
        ):
            raise
        if isinstance(error, PermissionError) and not status:
            raise
        if "Credentials" in name:
            raise InputError(
                f"No credentials for {place} were found. Set them, as in AWS_ACCESS_KEY_ID "
                "and AWS_SECRET_ACCESS_KEY, for the client and every worker."
            ) from None
        if name in ("ParamValidationError", "InvalidURL", "InvalidUrlClientError"):
            raise InputError(f"{place} is no valid URL. Check it.") from None
        if status and status not in _PASSING:
            code = errno.EACCES if status in (401, 403) else errno.EIO
            raise OSError(code, f"{place} is refused ({status} {reason})") from None
        shown = f"{status} {reason}" if status else name
        raise ConnectionError(f"{place} stays out of reach ({shown})") from None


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

    def __init__(self, response: Any, place: str) -> None:
        self._response, self._place, self._at = response, place, 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._at

    def readinto(self, buffer: Any) -> int:
        try:
            content = self._response.read(len(buffer))
        except Exception as error:
            raise ConnectionError(
                f"The download of {self._place} stalled or broke off ({type(error).__name__})"
            ) from None
        buffer[: len(content)] = content
        self._at += len(content)
        return len(content)

    def close(self) -> None:
        self._response.close()
        super().close()
