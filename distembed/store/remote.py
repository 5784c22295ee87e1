"""Reaching other stores through fsspec: its options, its time limits, and its errors as ours."""

import asyncio
import errno
import http.client
import inspect
import io
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

from distembed.errors import DistembedError, InputError

# For one operation, with all its retries. One that carries bytes gets time for them on top.
PATIENCE_SECONDS = 60.0
SLOWEST_BYTES_PER_SECOND = 100_000
_S3_RETRIES = {"mode": "standard", "total_max_attempts": 12}
_HTTP_PAUSES = (0.5, 1, 2, 4, 8)
_PASSING = (408, 429, 500, 502, 503, 504)
_HTTP_OPTIONS = {"headers", "auth", "cookies", "params", "ssl", "proxy", "proxy_auth", "timeout"}
_HTTP_OPTIONS |= {"get_client", "encoded", "allow_redirects", "proxy_headers"}
_PROTOCOLS = {"s3", "gs", "gcs", "abfs", "az", "http", "https"}
# Libraries that may not be installed are known by the names of their errors.
_CREDENTIAL_ERRORS = ("Credential", "Authentication", "RefreshError")
_URL_ERRORS = {"ParamValidationError", "InvalidURL", "InvalidUrlClientError"}
_FILE_ERRORS = (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError)
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.ENOTEMPTY, errno.ENAMETOOLONG)
AZURE_PROTOCOLS = ("abfs", "abfss", "az")
_CREDENTIAL_VARIABLES = {
    **dict.fromkeys(("s3", "s3a"), "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"),
    **dict.fromkeys(("gs", "gcs"), "GOOGLE_APPLICATION_CREDENTIALS"),
    **dict.fromkeys(AZURE_PROTOCOLS, "AZURE_STORAGE_CONNECTION_STRING"),
}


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
    """Raise an error for the cause of a failure, whichever file system it comes from.

    A library's own message is left out, since it may quote a signed URL.
    """
    try:
        yield
    except (DistembedError, FileExistsError, NotImplementedError, TypeError, MemoryError):
        raise
    except Exception as error:
        raise _by_cause(error, place) from None


def _by_cause(error: Exception, place: str) -> Exception:
    if isinstance(error, TimeoutError):
        return _unreachable(place, f"no usable answer in {PATIENCE_SECONDS:.0f} s")
    causes = _causes(error)
    for cause in causes:
        if status := _status(cause):
            return _by_status(status, _reason(cause, status), place)
    names = [type(cause).__name__ for cause in causes]
    if any(word in name for name in names for word in _CREDENTIAL_ERRORS):
        variables = _CREDENTIAL_VARIABLES.get(place.partition("://")[0], "`storage_options`")
        return InputError(
            f"No credentials for {place} were found. Set them, as in {variables}, "
            "for the client and every worker."
        )
    if _URL_ERRORS.intersection(names):
        return InputError(f"{place} is no valid URL. Check it.")
    if place.startswith("http"):
        # fsspec takes any failure to reach a web server for a missing file, but keeps the cause.
        if isinstance(error, FileNotFoundError) and not error.__cause__:
            return _by_status(HTTPStatus.NOT_FOUND, "Not Found", place)
    elif _is_about_a_file(error):
        return error
    return _unreachable(place, type(error.__cause__ or error).__name__)


def _is_about_a_file(error: Exception) -> bool:
    """Say whether a file system has answered as a disk would, and so was reached."""
    if isinstance(error, _FILE_ERRORS):
        return True
    return isinstance(error, OSError) and error.errno in _DISK_ERRORS


def _causes(error: BaseException) -> list[BaseException]:
    """Return an error, and those that it was raised from."""
    causes = [error]
    while error.__cause__ and error.__cause__ not in causes:
        error = error.__cause__
        causes.append(error)
    return causes


def _status(error: BaseException) -> int | None:
    """Return the HTTP status that an error reports. Each library keeps it in another place."""
    candidates = [
        _botocore_response(error).get("ResponseMetadata", {}).get("HTTPStatusCode"),
        getattr(error, "status", None),  # aiohttp
        getattr(error, "status_code", None),  # Azure
        getattr(getattr(error, "response", None), "status_code", None),  # requests and httpx
        _gcsfs_status(error),
    ]
    for candidate in candidates:
        if isinstance(candidate, int) and 300 <= candidate < 600:
            return int(candidate)
    return None


def _botocore_response(error: BaseException) -> Mapping[str, Any]:
    response = getattr(error, "response", None)
    return response if isinstance(response, Mapping) else {}


def _gcsfs_status(error: BaseException) -> Any:
    """gcsfs has a class with a `code`, but reports some refusals only in a plain error's text."""
    if type(error) not in (OSError, ValueError):
        is_googles = type(error).__module__.startswith(("gcsfs", "google"))
        return getattr(error, "code", None) if is_googles else None
    message = str(error)
    if message.startswith("Forbidden: "):
        return HTTPStatus.FORBIDDEN
    if message.startswith("Bad Request: "):
        return HTTPStatus.BAD_REQUEST
    failed_delete = re.match(r'\{\s*"code": (\d{3})', message)
    return int(failed_delete[1]) if failed_delete else None


def _reason(error: BaseException, status: int) -> str:
    """Return the store's own word for a refusal, such as NoSuchBucket, or else HTTP's."""
    s3_code = _botocore_response(error).get("Error", {}).get("Code")
    azure_code = getattr(error, "error_code", None)
    azure_code = getattr(azure_code, "value", azure_code)  # The known ones are in an enum.
    return s3_code or azure_code or http.client.responses.get(status, "")


def _by_status(status: int, reason: str, place: str) -> OSError:
    answer = f"{status:d} {reason}"
    if status in (404, 410):
        return FileNotFoundError(errno.ENOENT, f"{place} does not exist ({answer})")
    if status in (401, 403):
        return PermissionError(errno.EACCES, f"{place} is refused ({answer})")
    if status in _PASSING:
        return _unreachable(place, answer)
    return OSError(errno.EIO, f"{place} is refused ({answer})")


def _unreachable(place: str, why: str) -> ConnectionError:
    return ConnectionError(f"{place} stays out of reach ({why})")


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
