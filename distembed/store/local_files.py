"""Replacing a file on a disk at once, and making it last through a power cut."""

import errno
import glob
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO

PARTIAL = ".partial"


@contextmanager
def replacing(path: str, durable: bool) -> Iterator[IO[bytes]]:
    """Yield a file that takes the path's place once it is whole."""
    with _beside(path) as partial:
        with open(partial, "wb") as file:
            yield file
            if durable:
                flush(file)
        os.replace(partial, path)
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


def flush(file: IO[bytes]) -> None:
    file.flush()
    with _unless_unsupported():
        os.fsync(file.fileno())


def sync(paths: Iterable[str]) -> None:
    """Wait until these files and folders are on the disk."""
    for path in paths:
        with _unless_unsupported():
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


@contextmanager
def _unless_unsupported() -> Iterator[None]:
    """Pipes, Windows and some mounts cannot sync."""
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
