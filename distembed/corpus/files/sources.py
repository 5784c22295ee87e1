"""From the paths, folders, globs and URLs that a user names to a list of files.

Folders are walked here rather than by `glob`, so that the same rules hold on every file system:
hidden files, side files, Zarr stores and distembed's exports are left out.
"""

import fnmatch
import glob
import os
import stat
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from distembed.corpus.files.own_outputs import exported_names
from distembed.corpus.files.side_files import expected_side_kinds, is_bookkeeping, side_kind
from distembed.corpus.files.source_file import SourceFile
from distembed.corpus.reading import statistics
from distembed.errors import InputError
from distembed.store.layout import METADATA
from distembed.store.location import Location, PathLike

# The keys under which fsspec's file systems give a file's version, the most exact first.
_VERSION_KEYS = ("ETag", "etag", "mtime", "LastModified", "Last-Modified", "updated", "created")

# The names in a folder, each with its file if listing the folder showed that it is one.
FolderListing = dict[str, SourceFile | None]
FileOrFolder = SourceFile | FolderListing
# A glob, split at its slashes. An empty one takes everything.
GlobSteps = list[str]


class Files(list[SourceFile]):
    """A corpus's files. `left_out` counts those beside them that are not its text."""

    def __init__(self, files: Iterable[SourceFile], left_out: Counter[str]) -> None:
        super().__init__(files)
        self.left_out = left_out

    def in_generation(self, generation: int) -> "Files":
        """Return the same files, under keys that no other generation's cached tokens have."""
        files = [replace(file, generation=generation) for file in self]
        return Files(files, self.left_out)


def find_files(
    names: Iterable[PathLike], storage_options: Mapping[str, Any] | None = None
) -> Files:
    """List each file once, in the order named. A folder's files are sorted by name."""
    by_real_path: dict[str, SourceFile] = {}
    left_out: Counter[str] = Counter()
    for name in names:
        if not os.fspath(name):
            raise InputError("A corpus's path is empty. Name a file, a folder or a glob.")
        location = Location.of(name, storage_options)
        matches = list(_matching_files(location, left_out))
        if not matches:
            raise InputError(f"No file is at or matches {location}. Check the corpus's path.")
        for file in matches:
            by_real_path.setdefault(_real_path(file.location), file)

    files = list(by_real_path.values())
    if not files:
        raise InputError("No corpus was given. Name one or more files, folders or globs.")
    is_one_named_file = len(files) == 1 and files[0].location == location
    if is_one_named_file and location.name.endswith(".parquet"):
        files = [replace(files[0], stands_alone=True)]
    return Files(files, left_out)


def _matching_files(location: Location, left_out: Counter[str]) -> Iterator[SourceFile]:
    """Yield the files at a path, or those that match it as a glob.

    Whatever exists is taken literally, so "x[1].txt" can be a file. The glob is the rest.
    """
    root = location
    steps: GlobSteps = []
    while not _exists(root):
        if not glob.has_magic(root.url) or root.url.startswith("http"):
            return
        steps.insert(0, PurePath(root.url).name)
        root = root.parent
    yield from _walk(root, _look_up(root), steps, left_out)


def _walk(
    place: Location,
    found: FileOrFolder,
    steps: GlobSteps,
    left_out: Counter[str],
    ancestors: frozenset[str] = frozenset(),
    side_kinds: frozenset[str] = frozenset(),
) -> Iterator[SourceFile]:
    """Yield the files at or below a place that match the glob's remaining `steps`.

    `found` is what is at the place. `ancestors` has the real paths of the folders above it, and
    `side_kinds` the kinds of side file that those gave reason to expect.
    """
    if isinstance(found, SourceFile):
        if _matches_a_file(steps):
            yield found
        return

    is_zarr_store = METADATA in found
    if is_zarr_store:
        return
    real_path = _real_path(place)
    if real_path in ancestors:  # A link leads back up.
        return
    ancestors |= {real_path}
    side_kinds |= expected_side_kinds(found)

    for name in _text_names(place, found, steps, side_kinds, left_out):
        for remaining in _steps_after(name, steps):
            if is_bookkeeping(name) and not _asks_for_hidden(name, steps):
                if name.startswith("_") and len(remaining) <= 1:
                    left_out[statistics.UNDERSCORED] += 1
                break
            child = place / name
            # Looking up a pipe or a broken link would raise, although it cannot match.
            if not _matches_a_file(remaining) and place.is_local and not os.path.isdir(child.url):
                continue
            below = found[name] or _look_up(child)
            yield from _walk(child, below, remaining, left_out, ancestors, side_kinds)


def _text_names(
    folder: Location,
    listing: FolderListing,
    steps: GlobSteps,
    side_kinds: frozenset[str],
    left_out: Counter[str],
) -> Iterator[str]:
    """Yield a folder's names in order, but count and skip those of exports and side files."""
    exported = exported_names(folder, listing)
    # A glob such as "*.py" asks for its files, whatever they look like.
    takes_any_name = set(steps) <= {"*", "**"}
    for name in sorted(listing):
        kind = side_kind(name, side_kinds)
        if name in exported:
            left_out[statistics.OWN_OUTPUTS] += 1
        elif kind and takes_any_name and (listing[name] or (folder / name).is_local_file):
            left_out[kind] += 1
        else:
            yield name


def _steps_after(name: str, steps: GlobSteps) -> list[GlobSteps]:
    """Return what is left of a glob after a name, for each way in which the name matches."""
    if not steps or steps == ["**"]:
        return [[]]
    first, *rest = steps
    if first == "**":
        # It stands either for no folder, or for this one and perhaps more.
        return [*_steps_after(name, rest), steps]
    if fnmatch.fnmatch(name, first):
        return [rest]
    return []


def _matches_a_file(steps: GlobSteps) -> bool:
    """Return whether a glob's remaining steps need no further folder."""
    return all(step == "**" for step in steps)


def _asks_for_hidden(name: str, steps: GlobSteps) -> bool:
    """Return whether a glob spells out the dot or underscore that hides a name, as "**/_*" does."""
    return any(step.startswith(name[0]) for step in steps[:2])


def _real_path(place: Location) -> str:
    return os.path.realpath(place.url) if place.is_local else place.url


def _exists(place: Location) -> bool:
    if place.is_local:
        return os.path.exists(place.url)
    try:
        return bool(place.call("info"))  # Unlike `exists`, this tells a refusal from an absence.
    except FileNotFoundError:
        return False


def _look_up(place: Location) -> FileOrFolder:
    """Return the file at a place, or the listing of the folder there."""
    return _look_up_local(place) if place.is_local else _look_up_remote(place)


def _look_up_local(place: Location) -> FileOrFolder:
    try:
        status = os.stat(place.url)
        if stat.S_ISDIR(status.st_mode):
            return dict.fromkeys(os.listdir(place.url))
    except OSError as error:
        if os.path.islink(place.url) and "annex/objects" in os.readlink(place.url):
            raise InputError(f"{place} is a git-annex placeholder. Run `git annex get`.") from None
        raise InputError(f"Cannot read {place}: {error.strerror}. Fix or remove it.") from None
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{place} is a pipe or a device. Save the text to a file first.")
    return SourceFile(place, status.st_size, str(status.st_mtime_ns))


def _look_up_remote(place: Location) -> FileOrFolder:
    details = place.call("info")
    if details["type"] == "file":
        return _remote_file(place, details)

    _, folder_path = place.filesystem()
    listing: FolderListing = {}
    for child in place.call("ls", detail=True):
        path = child["name"].rstrip("/")
        if path == folder_path:  # An object store may list the folder itself.
            continue
        name = path.rpartition("/")[2]
        listing[name] = _remote_file(place / name, child) if child["type"] == "file" else None
    return listing


def _remote_file(location: Location, details: Mapping[str, Any]) -> SourceFile:
    size = details.get("size") or 0
    for key in _VERSION_KEYS:
        if details.get(key):
            return SourceFile(location, size, str(details[key]))
    # Nothing would show a change, so the file counts as new every time.
    return SourceFile(location, size, uuid.uuid4().hex)
