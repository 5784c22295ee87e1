"""Reaching other stores through fsspec: its options, its time limits, and its errors as ours."""

import asyncio
import errno
import http.client
import inspect
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

from distembed.errors import DistembedError, InputError

# The time limit of one operation, with all its retries. One that carries bytes gets time for them
# on top, at the slowest rate that we put up with.
PATIENCE_SECONDS = 60.0
SLOWEST_BYTES_PER_SECOND = 100_000

S3_PROTOCOLS = ("s3", "s3a")
HTTP_PROTOCOLS = ("http", "https")
AZURE_PROTOCOLS = ("abfs", "abfss", "az")
_GOOGLE_PROTOCOLS = ("gs", "gcs")
# The keys under which a job's storage options may be nested, when it uses several stores.
_NESTING_KEYS = {"s3", "gs", "gcs", "abfs", "az", "http", "https"}
# The storage options that are meant for a web server.
_HTTP_OPTIONS = {
    "allow_redirects",
    "auth",
    "cookies",
    "encoded",
    "get_client",
    "headers",
    "params",
    "proxy",
    "proxy_auth",
    "proxy_headers",
    "ssl",
    "timeout",
}

# botocore retries by itself, with growing pauses. For a web server we do, after these seconds.
_S3_RETRIES = {"mode": "standard", "total_max_attempts": 12}
_HTTP_PAUSES = (0.5, 1, 2, 4, 8)
_HTTP_CONNECT_SECONDS = 30
# The HTTP statuses of a server that is busy or briefly away.
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)

# Libraries that may not be installed are known by the names of their errors, or by words in them.
_CREDENTIAL_ERROR_WORDS = ("Credential", "Authentication", "RefreshError")
_URL_ERROR_NAMES = {"ParamValidationError", "InvalidURL", "InvalidUrlClientError"}
# The errors with which a file system answers as a disk would.
_FILE_ERRORS = (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError)
_DISK_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.ENOTEMPTY, errno.ENAMETOOLONG)


# Options and time limits


def time_limit(size: int) -> float:
    """Return the seconds that an operation may take, if it carries `size` bytes."""
    return PATIENCE_SECONDS + size / SLOWEST_BYTES_PER_SECOND


def options_for(protocol: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return a file system's share of a job's options, which may be nested by protocol."""
    options = {key: value for key, value in given.items() if key not in _NESTING_KEYS}
    if protocol in HTTP_PROTOCOLS:
        for nesting_key in HTTP_PROTOCOLS:
            options.update(given.get(nesting_key, {}))
        return _http_options(options)
    if protocol == "s3":
        options = {key: value for key, value in options.items() if key not in _HTTP_OPTIONS}
    options.update(given.get(protocol, {}))
    if protocol == "s3":
        # botocore's signing and checksums stay on. They take about 1 ms for each MB that is
        # written, which is 2% of a build.
        config = dict(options.get("config_kwargs", {}))
        config.setdefault("retries", dict(_S3_RETRIES))
        options["config_kwargs"] = config
    # Other processes write here too, so a remembered listing would be stale.
    options.setdefault("use_listings_cache", False)
    return options


def _http_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options of fsspec's HTTP file system, without those meant for other stores."""
    import aiohttp

    # A download may take any time, as long as it does not stall.
    timeout = aiohttp.ClientTimeout(
        total=None, sock_connect=_HTTP_CONNECT_SECONDS, sock_read=PATIENCE_SECONDS
    )
    session = {"timeout": timeout, "trust_env": True, "middlewares": (_retrying,)}
    session_parameters = inspect.signature(aiohttp.ClientSession).parameters
    for key, value in given.get("client_kwargs", {}).items():
        if key in session_parameters:  # s3fs has `client_kwargs` too.
            session[key] = value
    options = {key: value for key, value in given.items() if key in _HTTP_OPTIONS}
    options["client_kwargs"] = session
    return options


async def _retrying(request: Any, send: Any) -> Any:
    """Send a request again while the server is busy. This is a middleware for aiohttp."""
    for pause in _HTTP_PAUSES:
        response = await send(request)
        if response.status not in _TRANSIENT_STATUSES:
            return response
        asked_pause = response.headers.get("Retry-After", "")
        response.close()
        await asyncio.sleep(int(asked_pause) if asked_pause.isdecimal() else pause)
    return await send(request)


# Errors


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
    """Return the error that tells a user why `place` could not be read or written."""
    if isinstance(error, TimeoutError):
        return _unreachable(place, f"no usable answer in {PATIENCE_SECONDS:.0f} s")
    causes = _causes(error)
    for cause in causes:
        status = _status(cause)
        if status is not None:
            return _by_status(status, _reason(cause, status), place)
    if any(_is_about_credentials(cause) for cause in causes):
        return InputError(
            f"No credentials for {place} were found. Set them, as in {_credentials_of(place)}, "
            "for the client and every worker."
        )
    if any(type(cause).__name__ in _URL_ERROR_NAMES for cause in causes):
        return InputError(f"{place} is no valid URL. Check it.")
    if place.startswith("http"):
        # fsspec takes any failure to reach a web server for a missing file, but keeps the cause.
        if isinstance(error, FileNotFoundError) and not error.__cause__:
            return _by_status(HTTPStatus.NOT_FOUND, "Not Found", place)
    elif _is_about_a_file(error):
        return error
    return _unreachable(place, type(error.__cause__ or error).__name__)


def _is_about_credentials(error: BaseException) -> bool:
    return any(word in type(error).__name__ for word in _CREDENTIAL_ERROR_WORDS)


def _credentials_of(place: str) -> str:
    """Say where the users of a store usually put their credentials."""
    protocol = place.partition("://")[0]
    if protocol in S3_PROTOCOLS:
        return "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
    if protocol in _GOOGLE_PROTOCOLS:
        return "GOOGLE_APPLICATION_CREDENTIALS"
    if protocol in AZURE_PROTOCOLS:
        return "AZURE_STORAGE_CONNECTION_STRING"
    return "`storage_options`"


def _is_about_a_file(error: Exception) -> bool:
    """Say whether a file system has answered as a disk would, and so was reached."""
    if isinstance(error, _FILE_ERRORS):
        return True
    return isinstance(error, OSError) and error.errno in _DISK_ERRNOS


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
    """Return the `code` of gcsfs's error, or the status that is only in a plain one's text."""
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
    """Return the error of a disk that corresponds to an HTTP status."""
    answer = f"{status:d} {reason}"
    if status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
        return FileNotFoundError(errno.ENOENT, f"{place} does not exist ({answer})")
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return PermissionError(errno.EACCES, f"{place} is refused ({answer})")
    if status in _TRANSIENT_STATUSES:
        return _unreachable(place, answer)
    return OSError(errno.EIO, f"{place} is refused ({answer})")


def _unreachable(place: str, why: str) -> ConnectionError:
    return ConnectionError(f"{place} stays out of reach ({why})")
