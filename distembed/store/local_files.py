"""Replacing a file on a disk at once, and making it last through a power cut."""

import errno
import glob
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, TypeVar

T = TypeVar("T")
PARTIAL = ".partial"
WINDOWS = os.name == "nt"
_PAUSE_SECONDS = (0.01, 0.03, 0.1, 0.3, 1, 3)


def when_free(operation: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
    """Call an operation on a file, and on Windows wait a little for others to close the file.

    There a file cannot be replaced or deleted while a reader or a virus scanner has it open, nor
    opened while it is being replaced.
    """
    if WINDOWS:
        for pause in _PAUSE_SECONDS:
            with suppress(PermissionError):
                return operation(*arguments, **keywords)
            time.sleep(pause)
    return operation(*arguments, **keywords)


@contextmanager
def replacing(path: str, durable: bool) -> Iterator[IO[bytes]]:
    """Yield a file that takes the path's place once it is whole."""
    with _beside(path) as partial:
        with open(partial, "wb") as file:
            yield file
            if durable:
                flush(file)
        when_free(os.replace, partial, path)
    if durable:
        sync([os.path.dirname(path)])


@contextmanager
def users_output(path: str) -> Iterator[IO[bytes]]:
    """Like `replacing`, but write through a link, a pipe or a device, and keep a file's mode."""
    if os.path.exists(path) and not os.path.isfile(path):
        with open(path, "wb") as stream:
            yield stream
        return
    path = os.path.realpath(path)
    for left in glob.glob(f"{glob.escape(path)}.{'[0-9a-f]' * 12}{PARTIAL}"):  # By a killed run.
        with suppress(FileNotFoundError, PermissionError):  # Windows keeps one that is in use.
            os.remove(left)
    with replacing(path, durable=True) as file:
        with suppress(OSError):
            shutil.copymode(path, file.name)
        yield file


def create(path: str, content: bytes) -> None:
    """Write a file, or raise FileExistsError."""
    with _beside(path) as partial:
        with open(partial, "wb") as file:
            file.write(content)
            flush(file)
        try:
            os.link(partial, path)  # So nobody sees it half written.
        except FileExistsError:
            raise
        except OSError:  # Some file systems have no links.
            with open(path, "xb") as file:
                file.write(content)
                flush(file)


def flush(file: IO[bytes]) -> None:
    file.flush()
    with _unless_unsupported():
        os.fsync(file.fileno())


def sync(paths: Iterable[str]) -> None:
    """Wait until these files and folders are on the disk."""
    # Windows syncs only a file that is open for writing, and no folder.
    access = os.O_RDWR if WINDOWS else os.O_RDONLY
    for path in paths:
        if WINDOWS and os.path.isdir(path):
            continue
        with _unless_unsupported():
            descriptor = os.open(path, access)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


@contextmanager
def _unless_unsupported() -> Iterator[None]:
    """Pipes and some mounts cannot sync."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.EACCES, errno.EBADF):
            raise


@contextmanager
def _beside(path: str) -> Iterator[str]:
    partial = f"{path}.{uuid.uuid4().hex[:12]}{PARTIAL}"
    os.makedirs(os.path.dirname(path), exist_ok=True)
    try:
        yield partial
    except OSError as error:
        if error.errno and not error.filename:  # A full disk does not say which.
            error.filename = path
        raise
    finally:
        with suppress(OSError):
            os.remove(partial)
