"""Replacing a file on a disk at once, and making it last through a power cut.

fsspec does neither. It writes in place, or else through the system's temporary folder, from which a
move to another disk is a copy; and it never syncs.
"""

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

# A file is written as "<name>.<random hex digits>.partial", and renamed once it is whole.
PARTIAL = ".partial"
_RANDOM_DIGITS = 12
WINDOWS = os.name == "nt"
# How long to wait, try after try, for a file that is in use on Windows.
_PAUSE_SECONDS = (0.01, 0.03, 0.1, 0.3, 1, 3)
# The ways in which a pipe or a mount says that it cannot sync.
_CANNOT_SYNC = (errno.EINVAL, errno.ENOTSUP, errno.EACCES, errno.EBADF)


@contextmanager
def replacing(path: str, durable: bool) -> Iterator[IO[bytes]]:
    """Yield a file that takes the path's place once it is whole.

    If `durable`, wait until both the file and its new name would last through a power cut.
    """
    with _partial_path(path) as partial:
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
    _remove_partial_files(path)
    with replacing(path, durable=True) as file:
        with suppress(OSError):
            shutil.copymode(path, file.name)
        yield file


def _remove_partial_files(path: str) -> None:
    """Delete what killed runs have left of their tries to write a file."""
    random_digits = "[0-9a-f]" * _RANDOM_DIGITS
    for partial in glob.glob(f"{glob.escape(path)}.{random_digits}{PARTIAL}"):
        with suppress(FileNotFoundError, PermissionError):  # Windows keeps one that is in use.
            os.remove(partial)


def create(path: str, content: bytes) -> None:
    """Write a file that does not exist yet, or raise FileExistsError."""
    with _partial_path(path) as partial:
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


def link(source: str, path: str) -> bool:
    """Give a file a second name, at once. Return False where that is not possible."""
    with _partial_path(path) as partial:
        try:
            os.link(source, partial)
        except OSError:  # It may be on another disk, or the file system may have no links.
            return False
        when_free(os.replace, partial, path)
    return True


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


def flush(file: IO[bytes]) -> None:
    """Wait until all that was written to an open file is on the disk."""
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
    """Pass over a failure to sync where syncing is not possible at all."""
    try:
        yield
    except OSError as error:
        if error.errno not in _CANNOT_SYNC:
            raise


@contextmanager
def _partial_path(path: str) -> Iterator[str]:
    """Yield a new name in the same folder as `path`, and delete whatever is left under it."""
    partial = f"{path}.{uuid.uuid4().hex[:_RANDOM_DIGITS]}{PARTIAL}"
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
