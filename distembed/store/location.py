"""A place in a file system or an object store, with whole-object reads and writes."""

from __future__ import annotations

import errno
import glob
import io
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, cast
from urllib.parse import urlsplit

import numpy as np

from distembed.errors import InputError
from distembed.kernels.panels import aligned_bytes
from distembed.store import local_files, remote, traffic
from distembed.store.remote import Download, RangeReader

PathLike = str | os.PathLike[str]
Buffer = bytes | np.ndarray
_READ_AHEAD_BYTES = 1 << 18
_UPLOAD_PART_BYTES, _MOST_PARTS = 8 << 20, 9000
_PUBLIC_OPTIONS = ("anon", "endpoint_url", "region_name", "profile", "requester_pays", "use_ssl")


@dataclass(frozen=True)
class Location:
    """An absolute path or a URL. It is small and picklable, so tasks carry it to workers."""

    url: str
    storage_options: Mapping[str, Any] = field(default_factory=dict, compare=False)

    @classmethod
    def of(cls, place: PathLike, storage_options: Mapping[str, Any] | None = None) -> Location:
        """Resolve a user's path or URL."""
        url = os.fspath(place).removeprefix("file://")
        if "://" in url:
            return cls(url.rstrip("/"), storage_options or {})
        if local_files.WINDOWS and re.match("/[A-Za-z]:", url):  # As in file:///C:/texts.
            url = url.removeprefix("/")
        return cls(os.path.abspath(os.path.expanduser(url)))

    def __truediv__(self, name: str | int) -> Location:
        separator = os.sep if self.is_local else "/"
        below = str(name).replace("/", separator)
        return Location(self.url.removesuffix(separator) + separator + below, self.storage_options)

    def __str__(self) -> str:
        """Return the URL without the user, password or query, which may hold credentials."""
        if self.is_local:
            return self.url
        parts = urlsplit(self.url)
        query_free = parts.path if parts.scheme in ("http", "https") else self.url.split("://")[-1]
        host = parts.netloc.rpartition("@")[2]
        if parts.scheme in remote.AZURE_PROTOCOLS and ":" not in parts.netloc:
            host = parts.netloc  # In Azure's container@account, the first part is no user.
        return f"{parts.scheme}://{host}{query_free.removeprefix(parts.netloc)}"

    def __repr__(self) -> str:
        return f"Location({str(self)!r})"

    @property
    def is_local(self) -> bool:
        return "://" not in self.url

    @property
    def name(self) -> str:
        return os.path.basename(str(self))

    @property
    def parent(self) -> Location:
        url = os.path.dirname(self.url) if self.is_local else self.url.rpartition("/")[0]
        return Location(url, self.storage_options)

    @property
    def protocol(self) -> str:
        return self.url.rpartition("://")[0].partition("://")[0].lower()

    def without_secrets(self) -> Location:
        """Return the same place, for a process that has its own credentials."""
        return Location(str(self), _public(self.storage_options))

    @property
    def is_local_file(self) -> bool:
        return self.is_local and os.path.isfile(self.url)

    def filesystem(self) -> tuple[Any, str]:
        """Return the fsspec file system and the path within it."""
        from fsspec.core import url_to_fs

        with remote.explained(str(self)):  # Some file systems log in as soon as they are made.
            try:
                options = remote.options_for(self.protocol, self.storage_options)
                return cast(tuple[Any, str], url_to_fs(self.url, **options))
            except (ImportError, ValueError) as error:
                raise InputError(
                    f"Cannot open {self}: {error}. Check the URL; for S3, install the 's3' extra."
                ) from error

    def call(self, method: str, *arguments: Any, moving: int = 0, **keywords: Any) -> Any:
        """Call a method of the fsspec file system on this path, which moves so many bytes."""
        filesystem, path = self.filesystem()
        if filesystem.async_impl and method != "open":
            keywords["timeout"] = remote.PATIENCE_SECONDS + moving / remote.SLOWEST_BYTES_PER_SECOND
        arguments = (*arguments, path) if method == "put_file" else (path, *arguments)
        with remote.explained(str(self)):
            return getattr(filesystem, method)(*arguments, **keywords)

    def open(self, size: int | None = None) -> IO[bytes]:
        """Open for reading, with seeking. A `size` that is known saves a request."""
        if self.is_local:
            return open(self.url, "rb")
        if self.url.startswith("http"):  # A web server need not know sizes or serve ranges.
            response = self.call("open", "rb", block_size=0, size=size)
            return io.BufferedReader(Download(response, str(self)))
        reader = RangeReader(
            lambda start, stop: self.call("cat_file", start=start, end=stop, moving=stop - start),
            size or self.call("info")["size"],  # adlfs's `size` takes no time limit.
        )
        return io.BufferedReader(reader, _READ_AHEAD_BYTES)

    def read(self) -> bytes:
        """Return the whole object, or raise FileNotFoundError."""
        if self.is_local:
            with local_files.when_free(io.FileIO, self.url) as file:
                content = file.readall()
        else:
            # s3fs would first ask for the size, to fetch a huge object in parts.
            at_once = {"max_concurrency": 1} if self.url.startswith("s3") else {}
            content = self.call("cat_file", **at_once)
        traffic.note("read", len(content))
        return content

    def read_aligned(self) -> np.ndarray:
        """Like `read`, into an array of bytes that starts on a cache line."""
        if not self.is_local:
            content = self.read()
            buffer = aligned_bytes(len(content))
            buffer[:] = np.frombuffer(content, np.uint8)
            return buffer
        with open(self.url, "rb") as file:
            buffer = aligned_bytes(os.fstat(file.fileno()).st_size)
            traffic.note("read", len(buffer))
            return buffer[: file.readinto(buffer.data)]

    def write(self, *parts: Buffer, durable: bool = False) -> None:
        """Replace the object at once: a reader sees the old bytes or the new, never a mix."""
        views, size = (
            [p.data if isinstance(p, np.ndarray) else p for p in parts],
            sum(map(len, parts)),
        )
        if self.is_local:
            with local_files.replacing(self.url, durable) as file:
                file.writelines(views)
        else:
            self.call("pipe_file", b"".join(views), moving=size)
        traffic.note("written", size)

    @contextmanager
    def writer(self) -> Iterator[IO[bytes]]:
        """Yield a file whose bytes replace a user's output once all of them are written."""
        if self.is_local:
            with local_files.users_output(self.url) as file:
                yield file
            return
        with tempfile.TemporaryDirectory(prefix="distembed-") as folder:
            # The file is closed before the upload opens it, as Windows demands.
            spooled = os.path.join(folder, "output")
            with open(spooled, "wb") as file:
                yield file
            self._upload(spooled)

    def _upload(self, path: str) -> None:
        size = os.path.getsize(path)
        settings = {}
        if self.protocol == "s3":  # s3fs would hold ten parts of 50 MB.
            settings["chunksize"] = max(_UPLOAD_PART_BYTES, size // _MOST_PARTS)
            settings["max_concurrency"] = 2
        self.call("put_file", path, moving=size, **settings)

    def sync(self, names: Iterable[str]) -> None:
        """Wait until these objects below, and the folders that lead to them, are on the disk."""
        if self.is_local:
            paths = {path for name in map(Path, names) for path in (name, *name.parents)}
            local_files.sync(os.path.join(self.url, path) for path in sorted(paths, reverse=True))

    def create(self, content: bytes) -> bool:
        """Write the object unless it exists, and say whether this call was the one that did."""
        try:
            if self.is_local:
                local_files.create(self.url, content)
            else:
                self._create_remotely(content)
        except FileExistsError:
            return False
        return True

    def _create_remotely(self, content: bytes) -> None:
        try:
            self.call("pipe_file", content, mode="create")
        except ConnectionError:
            raise
        except OSError as error:
            # s3fs recognises only Amazon's wording of a failed condition. And the object may be
            # this call's own, from a try whose answer was lost.
            if self.exists():
                if self.read() != content:
                    raise FileExistsError(str(self)) from None
            elif "(501" in str(error):
                raise InputError(
                    f"{error.strerror}. Use a store with conditional writes."
                ) from None
            else:
                raise

    def exists(self) -> bool:
        if self.is_local:
            return os.path.exists(self.url)
        return bool(self.call("exists"))

    def files(self) -> dict[str, int]:
        """Return the paths of all objects below, relative to this folder, with their sizes."""
        found: dict[str, int] = {}
        if self.is_local:
            base = self.url
            for at, _, names in os.walk(base):
                for path in (os.path.join(at, name) for name in names):
                    with suppress(FileNotFoundError):
                        found[path] = os.path.getsize(path)
        else:
            _, base = self.filesystem()
            listed = self.call("find", detail=True).items()
            found = {path: info["size"] for path, info in listed if not path.endswith("/")}
        separator = os.sep if self.is_local else "/"
        start = len(base.removesuffix(separator)) + 1
        sizes = {path[start:].replace(separator, "/"): size for path, size in found.items()}
        return dict(sorted(sizes.items()))

    def stored_bytes(self) -> int:
        return sum(self.files().values())

    def read_json(self) -> Any:
        return json.loads(self.read())

    def children(self) -> list[str]:
        """Return the names directly below, or none where there is no folder."""
        with suppress(FileNotFoundError, NotADirectoryError):
            if self.is_local:
                return sorted(os.listdir(self.url))
            _, path = self.filesystem()
            below = (name.rstrip("/") for name in self.call("ls", detail=False))
            return sorted(name.rpartition("/")[2] for name in below if name != path)
        return []

    def remove(self) -> None:
        """Delete the object, or everything below, if there is any."""
        with suppress(FileNotFoundError):
            if not self.is_local:
                self._remove_remotely()
            elif os.path.isdir(self.url):
                local_files.when_free(shutil.rmtree, self.url)
            else:
                local_files.when_free(os.remove, self.url)

    def _remove_remotely(self) -> None:
        if glob.has_magic(self.url):  # `rm` would take it for a pattern.
            for place in [*map(self.__truediv__, filter(None, self.files())), self]:
                place.call("rm_file")
        else:
            self.call("rm", recursive=True)
        if self.stored_bytes():  # s3fs passes over the objects that a store declines to delete.
            raise PermissionError(errno.EACCES, f"{self} was not deleted, as the store denies it")

    def free_bytes(self) -> int | None:
        """Return the room left on the disk, or None for an object store."""
        if not self.is_local:
            return None
        folder = self.url
        # On Windows even the top, a drive, may be missing.
        while not os.path.exists(folder) and folder != os.path.dirname(folder):
            folder = os.path.dirname(folder)
        return shutil.disk_usage(folder).free


def _public(options: Mapping[str, Any]) -> dict[str, Any]:
    nested = {key: _public(options[key]) for key in ("client_kwargs", "s3") if key in options}
    own = {key: options[key] for key in _PUBLIC_OPTIONS if key in options}
    return nested | {k: str(Location(v)) if isinstance(v, str) else v for k, v in own.items()}
