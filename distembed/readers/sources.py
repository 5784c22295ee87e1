"""From the paths, folders, globs and URLs that a user names to a list of files."""

import glob
import os
import stat
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from distembed.errors import InputError
from distembed.store.arrays import METADATA
from distembed.store.location import Location, PathLike
from distembed.store.manifest import fingerprint

_HIDDEN_ON_WINDOWS = ("thumbs.db", "desktop.ini")


@dataclass(frozen=True)
class SourceFile:
    """A corpus file. Its `version` changes whenever its content may have."""

    location: Location
    size: int
    version: str

    @cached_property
    def key(self) -> str:
        return fingerprint(self.location.url, self.size, self.version)


def find_files(
    names: Iterable[PathLike], storage_options: Mapping[str, Any] | None = None
) -> list[SourceFile]:
    """List each file once, in the order named. Hidden files and Zarr stores are left out."""
    files: dict[str, SourceFile] = {}
    for name in names:
        if not os.fspath(name):
            raise InputError("A corpus's path is empty. Name a file, a folder or a glob.")
        location = Location.of(name, storage_options)
        found = list(_local_files(location.url) if location.is_local else _remote_files(location))
        if not found:
            raise InputError(f"No file is at or matches {location}. Check the corpus's path.")
        for file in found:
            url = file.location.url
            files.setdefault(os.path.realpath(url) if file.location.is_local else url, file)
    if not files:
        raise InputError("No corpus was given. Name one or more files, folders or globs.")
    return list(files.values())


def _local_files(pattern: str) -> Iterator[SourceFile]:
    if os.path.exists(pattern):
        yield from _walk(pattern, set())
        return
    folder = pattern
    while not os.path.isdir(folder):  # Only what follows the folders that exist is a pattern.
        folder = os.path.dirname(folder)
    matches = sorted(glob.glob(glob.escape(folder) + pattern[len(folder) :], recursive=True))
    stores = _stores(matches)
    for path in matches:
        if not path.startswith(stores):
            yield from _walk(path, set())


def _stores(paths: Iterable[str]) -> tuple[str, ...]:
    """Return the folders among the paths' ancestors that are Zarr stores, such as models."""
    folders: set[str] = set()
    for path in paths:
        while (path := os.path.dirname(path)) not in folders:
            folders.add(path)
    return tuple(f"{f}{os.sep}" for f in folders if os.path.exists(os.path.join(f, METADATA)))


def _walk(path: str, ancestors: set[str]) -> Iterator[SourceFile]:
    try:
        status = os.stat(path)
        names = sorted(os.listdir(path)) if stat.S_ISDIR(status.st_mode) else None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Fix or remove it.") from None
    if names is None:
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path} is a pipe or a device. Save the text to a file first.")
        yield SourceFile(Location(path), status.st_size, str(status.st_mtime_ns))
    elif METADATA not in names and (real := os.path.realpath(path)) not in ancestors:
        for name in names:
            if not name.startswith(".") and name.lower() not in _HIDDEN_ON_WINDOWS:
                yield from _walk(os.path.join(path, name), ancestors | {real})


def _remote_files(location: Location) -> Iterator[SourceFile]:
    filesystem, path = location.filesystem()
    with suppress(FileNotFoundError):
        if (details := location.call("info"))["type"] == "file":
            yield _remote_file(location, details)
            return
    if location.url.startswith("http"):  # There, a listing is the links of a page.
        return
    found = location.call("find", detail=True) or location.call("glob", detail=True)
    stores = tuple(name.removesuffix(METADATA) for name in found if name.endswith(f"/{METADATA}"))
    for name, details in sorted(found.items()):
        hidden = "/." in name.removeprefix(os.path.commonpath([name, path]))
        if details["type"] == "file" and not hidden and not name.startswith(stores):
            url = filesystem.unstrip_protocol(name)
            yield _remote_file(Location(url, location.storage_options), details)


def _remote_file(location: Location, details: Mapping[str, Any]) -> SourceFile:
    stamps = ("ETag", "etag", "mtime", "LastModified", "Last-Modified", "updated", "created")
    version = next((str(details[key]) for key in stamps if details.get(key)), None)
    return SourceFile(location, details.get("size") or 0, version or uuid.uuid4().hex)
