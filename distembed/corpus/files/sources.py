"""From the paths, folders, globs and URLs that a user names to a list of files."""

import fnmatch
import glob
import os
import stat
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from distembed.corpus.files.own_outputs import exported_names
from distembed.corpus.files.side_files import is_bookkeeping, kinds_beside, side_kind
from distembed.corpus.files.source_file import SourceFile
from distembed.corpus.reading import statistics
from distembed.errors import InputError
from distembed.store.location import Location, PathLike
from distembed.store.metadata import METADATA

_STAMPS = ("ETag", "etag", "mtime", "LastModified", "Last-Modified", "updated", "created")
# What is at a place: a file, or the names in a folder, each with the file if it is known to be one.
Entry = SourceFile | dict[str, SourceFile | None]


class Files(list[SourceFile]):
    """A corpus's files. `left_out` counts those beside them that are not its text."""

    def __init__(self, files: Iterable[SourceFile], left_out: Counter[str]) -> None:
        super().__init__(files)
        self.left_out = left_out

    def in_generation(self, generation: int) -> "Files":
        return Files((replace(file, generation=generation) for file in self), self.left_out)


def find_files(
    names: Iterable[PathLike], storage_options: Mapping[str, Any] | None = None
) -> Files:
    """List each file once, in the order named, by the same rules on every file system."""
    files: dict[str, SourceFile] = {}
    left_out = Counter[str]()
    for name in names:
        if not os.fspath(name):
            raise InputError("A corpus's path is empty. Name a file, a folder or a glob.")
        location = Location.of(name, storage_options)
        if not (found := list(_matching(location, left_out))):
            raise InputError(f"No file is at or matches {location}. Check the corpus's path.")
        for file in found:
            files.setdefault(_identity(file.location), file)
    if not files:
        raise InputError("No corpus was given. Name one or more files, folders or globs.")
    listed = list(files.values())
    if [file.location for file in listed] == [location] and location.name.endswith(".parquet"):
        listed = [replace(listed[0], stands_alone=True)]
    return Files(listed, left_out)


def _matching(location: Location, left_out: Counter[str]) -> Iterator[SourceFile]:
    """Take a path that exists literally. Otherwise, what follows its folders is a pattern."""
    folder, pattern = location, list[str]()
    while not _exists(folder):
        if not glob.has_magic(folder.url) or folder.url.startswith("http"):
            return
        folder, pattern = folder.parent, [PurePath(folder.url).name, *pattern]
    yield from _walk(folder, _entry(folder), pattern, frozenset(), left_out)


def _walk(
    place: Location,
    entry: Entry,
    pattern: list[str],
    ancestors: frozenset[str],
    left_out: Counter[str],
    kinds: frozenset[str] = frozenset(),
) -> Iterator[SourceFile]:
    """Yield the files at or below what matches, without hidden ones and Zarr stores."""
    if isinstance(entry, SourceFile):
        yield from [entry] if set(pattern) <= {"**"} else []
        return
    if METADATA in entry or _identity(place) in ancestors:
        return
    kinds |= kinds_beside(entry)
    exported = exported_names(place, entry)
    for name in sorted(entry):
        if name in exported:
            left_out[statistics.OWN_OUTPUTS] += 1
            continue
        kind = side_kind(name, kinds)
        if kind and set(pattern) <= {"*", "**"} and (entry[name] or (place / name).is_local_file):
            left_out[kind] += 1
            continue
        for rest in _after(name, pattern):
            if is_bookkeeping(name) and not any(part.startswith(name[0]) for part in pattern[:2]):
                left_out[statistics.UNDERSCORED] += name.startswith("_") and not rest[1:]
                break
            if (
                rest
                and set(rest) != {"**"}
                and place.is_local
                and not os.path.isdir((place / name).url)
            ):
                continue
            own = entry[name] or _entry(place / name)
            yield from _walk(
                place / name, own, rest, ancestors | {_identity(place)}, left_out, kinds
            )


def _after(name: str, pattern: list[str]) -> list[list[str]]:
    """Return what is left of a pattern after a name, in each way in which the name matches."""
    if not pattern:
        return [[]]
    if pattern[0] == "**":
        return [*_after(name, pattern[1:]), pattern] if pattern[1:] else [[]]
    return [pattern[1:]] if fnmatch.fnmatch(name, pattern[0]) else []


def _identity(place: Location) -> str:
    return os.path.realpath(place.url) if place.is_local else place.url


def _exists(place: Location) -> bool:
    if place.is_local:
        return os.path.exists(place.url)
    with suppress(FileNotFoundError):
        return bool(place.call("info"))  # Unlike `exists`, this tells a refusal from an absence.
    return False


def _entry(place: Location) -> Entry:
    if not place.is_local:
        if (details := place.call("info"))["type"] == "file":
            return _remote_file(place, details)
        _, path = place.filesystem()
        listed = {own["name"].rstrip("/"): own for own in place.call("ls", detail=True)}
        below = {name.rpartition("/")[2]: own for name, own in listed.items() if name != path}
        return {
            name: _remote_file(place / name, own) if own["type"] == "file" else None
            for name, own in below.items()
        }
    try:
        if stat.S_ISDIR((status := os.stat(place.url)).st_mode):
            return dict.fromkeys(os.listdir(place.url))
    except OSError as error:
        if os.path.islink(place.url) and "annex/objects" in os.readlink(place.url):
            raise InputError(f"{place} is a git-annex placeholder. Run `git annex get`.") from None
        raise InputError(f"Cannot read {place}: {error.strerror}. Fix or remove it.") from None
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{place} is a pipe or a device. Save the text to a file first.")
    return SourceFile(place, status.st_size, str(status.st_mtime_ns))


def _remote_file(location: Location, details: Mapping[str, Any]) -> SourceFile:
    version = next((str(details[key]) for key in _STAMPS if details.get(key)), None)
    return SourceFile(location, details.get("size") or 0, version or uuid.uuid4().hex)
