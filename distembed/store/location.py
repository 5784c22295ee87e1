"""A place in a file system or an object store, with whole-object reads and writes.

fsspec lists, finds and deletes everywhere, and moves the bytes of every URL. What we add to it is
atomic writes, syncing and a conditional create on disks (`local_files`), and time limits and errors
by cause elsewhere (`remote`).
"""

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
from typing import IO, Any
from urllib.parse import urlsplit

from distembed.errors import InputError
from distembed.store import local_copies, local_files, remote, traffic

PathLike = str | os.PathLike[str]

# The least that a file in an object store is read at a time. fsspec would read 50 MB ahead.
_READ_AHEAD_BYTES = 1 << 18
# A large upload to S3 goes in parts of at least this size, and S3 takes at most 10,000 of them.
_UPLOAD_PART_BYTES = 8 << 20
_MOST_UPLOAD_PARTS = 9000
# The storage options that are known to be no secret, and those that hold further options.
_PUBLIC_OPTIONS = ("anon", "endpoint_url", "region_name", "profile", "requester_pays", "use_ssl")
_NESTED_OPTIONS = ("client_kwargs", "s3")


@dataclass(frozen=True)
class Location:
    """An absolute path or a URL. It is small and picklable, so tasks carry it to workers.

    Users' pickles name this class and its fields, so those stay as they are.
    """

    url: str
    storage_options: Mapping[str, Any] = field(default_factory=dict, compare=False)

    # Names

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
        """Return a place below this one. `name` may have several steps, with "/" between them."""
        separator = os.sep if self.is_local else "/"
        below = str(name).replace("/", separator)
        return Location(self.url.removesuffix(separator) + separator + below, self.storage_options)

    def __str__(self) -> str:
        """Return the URL without the user, password or query, which may hold credentials."""
        if self.is_local:
            return self.url
        url = urlsplit(self.url)
        if url.scheme in remote.AZURE_PROTOCOLS and ":" not in url.netloc:
            host = url.netloc  # In Azure's container@account, the container is no user.
        else:
            host = url.netloc.rpartition("@")[2]
        if url.scheme in remote.HTTP_PROTOCOLS:
            path = url.path
        else:  # In an object's name, "?" and "#" are ordinary characters.
            path = self.url.rpartition("://")[2].removeprefix(url.netloc)
        return f"{url.scheme}://{host}{path}"

    def __repr__(self) -> str:
        return f"Location({str(self)!r})"

    @property
    def is_local(self) -> bool:
        return "://" not in self.url

    @property
    def name(self) -> str:
        """The last step of the path."""
        return os.path.basename(str(self))

    @property
    def parent(self) -> Location:
        url = os.path.dirname(self.url) if self.is_local else self.url.rpartition("/")[0]
        return Location(url, self.storage_options)

    @property
    def protocol(self) -> str:
        """The URL's scheme in lower case, or "" for a path."""
        if self.is_local:
            return ""
        return self.url.partition("://")[0].lower()

    def without_secrets(self) -> Location:
        """Return the same place, for a process that has its own credentials."""
        return Location(str(self), _public_options(self.storage_options))

    # fsspec

    def filesystem(self) -> tuple[Any, str]:
        """Return the fsspec file system and the path within it."""
        import fsspec  # Late, so that `--help` does not wait for it.

        if self.is_local:  # `url_to_fs` would take "::" in a file's name for a chain of URLs.
            return fsspec.filesystem("file"), Path(self.url).as_posix()
        with remote.explained(str(self)):  # Some file systems log in as soon as they are made.
            try:
                options = remote.options_for(self.protocol, self.storage_options)
                filesystem, path = fsspec.url_to_fs(self.url, **options)
            except (ImportError, ValueError) as error:
                raise InputError(
                    f"Cannot open {self}: {error}. Check the URL; for S3, install the 's3' extra."
                ) from error
        return filesystem, path

    def call(self, method: str, *arguments: Any, moving: int = 0, **keywords: Any) -> Any:
        """Call a method of the fsspec file system on this path, within a time limit.

        `moving` is the number of bytes that the call carries, for which it gets more time.
        """
        filesystem, path = self.filesystem()
        function = getattr(filesystem, method)
        if self.is_local:
            return local_files.when_free(function, path, *arguments, **keywords)
        if filesystem.async_impl and method != "open":
            keywords["timeout"] = remote.time_limit(moving)
        with remote.explained(str(self)):
            if method == "put_file":  # It alone takes this path last, after the local one.
                return function(*arguments, path, **keywords)
            return function(path, *arguments, **keywords)

    # Reading. Local files are opened by Python itself, because fsspec's cannot read from a pipe.

    def read(self) -> bytes:
        """Return the whole object, or raise FileNotFoundError."""
        if self.is_local:
            with local_files.when_free(io.FileIO, self.url) as file:
                content = file.readall()
        elif (copy := local_copies.find(self)) is not None:
            return copy
        elif self.protocol in remote.S3_PROTOCOLS:
            # Otherwise s3fs first asks for the size, to fetch a huge object in parts.
            content = self.call("cat_file", max_concurrency=1)
        else:
            content = self.call("cat_file")
        traffic.note("read", len(content))
        return content

    def read_json(self) -> Any:
        return json.loads(self.read())

    def open(self, size: int | None = None) -> IO[bytes]:
        """Open for reading, with seeking. A `size` that is known saves a request."""
        if self.is_local:
            return open(self.url, "rb")

        from distembed.store.remote_files import Download, TimeLimitedFile

        if self.protocol in remote.HTTP_PROTOCOLS:
            # A web server need not know sizes or serve ranges, so this file cannot seek.
            response = self.call("open", "rb", block_size=0, size=size)
            return io.BufferedReader(Download(response, str(self)))
        if not size:
            size = self.call("info")["size"]  # adlfs's `size` takes no time limit.
        return io.BufferedReader(TimeLimitedFile(self.call, str(self), size), _READ_AHEAD_BYTES)

    # Writing

    def write(self, content: bytes | memoryview, durable: bool = False) -> None:
        """Replace the object at once: a reader sees the old bytes or the new, never a mix.

        A `durable` write also waits until it would last through a power cut.
        """
        if self.is_local:
            with local_files.replacing(self.url, durable) as file:
                file.write(content)
        else:
            local_copies.forget(self)
            self.call("pipe_file", bytes(content), moving=len(content))
            local_copies.keep(self, content)
        traffic.note("written", len(content))

    @contextmanager
    def writer(self) -> Iterator[IO[bytes]]:
        """Yield a file whose bytes replace a user's output once all of them are written."""
        if self.is_local:
            with local_files.users_output(self.url) as file:
                yield file
            return
        # fsspec's own file would upload what it has when it is closed, even after an error.
        with tempfile.TemporaryDirectory(prefix="distembed-") as folder:
            # The file is closed before the upload opens it, as Windows demands.
            spooled = os.path.join(folder, "output")
            with open(spooled, "wb") as file:
                yield file
            self._upload(spooled)

    def _upload(self, path: str) -> None:
        local_copies.forget(self)
        size = os.path.getsize(path)
        settings = {}
        if self.protocol in remote.S3_PROTOCOLS:  # s3fs would hold ten parts of 50 MB.
            settings["chunksize"] = max(_UPLOAD_PART_BYTES, size // _MOST_UPLOAD_PARTS)
            settings["max_concurrency"] = 2
        self.call("put_file", path, moving=size, **settings)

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
            elif "(501" in str(error):  # Not Implemented.
                raise InputError(
                    f"{error.strerror}. Use a store with conditional writes."
                ) from None
            else:
                raise

    def sync(self, names: Iterable[str]) -> None:
        """Wait until these objects below, and the folders that lead to them, are on the disk."""
        if not self.is_local:
            return
        paths = set(names)
        folders = {os.path.dirname(name) for name in paths}
        while folders - paths:
            paths |= folders
            folders = {os.path.dirname(folder) for folder in folders}
        contents_first = sorted(paths, reverse=True)
        local_files.sync(os.path.join(self.url, path) for path in contents_first)

    # Listing

    def exists(self) -> bool:
        return bool(self.call("exists"))

    @property
    def is_local_file(self) -> bool:
        """Whether this is a regular file on a disk, and so no folder, pipe or device."""
        return self.is_local and os.path.isfile(self.url)

    def children(self) -> list[str]:
        """Return the names directly below, in order, or none where there is no folder."""
        _, folder = self.filesystem()
        try:
            listing = self.call("ls", detail=False)
        except (FileNotFoundError, NotADirectoryError):
            return []
        paths = [path.rstrip("/") for path in listing]
        return sorted(path.rpartition("/")[2] for path in paths if path != folder)

    def files(self) -> dict[str, int]:
        """Return the paths of all objects below, relative to this folder, with their sizes."""
        _, folder = self.filesystem()
        prefix_length = len(folder.removesuffix("/")) + 1
        sizes = {}
        for path, details in sorted(self.call("find", detail=True).items()):
            if not path.endswith("/"):  # Some tools mark a folder with such an object.
                sizes[path[prefix_length:]] = details["size"]
        return sizes

    def stored_bytes(self) -> int:
        """Return the size of all objects below."""
        return sum(self.files().values())

    def free_bytes(self) -> int | None:
        """Return the room left on the disk, or None for an object store."""
        if not self.is_local:
            return None
        folder = self.url
        # On Windows even the top, a drive, may be missing.
        while not os.path.exists(folder) and folder != os.path.dirname(folder):
            folder = os.path.dirname(folder)
        return shutil.disk_usage(folder).free

    # Deleting

    def remove(self) -> None:
        """Delete the object, or everything below, if there is any."""
        local_copies.forget_all(self)
        with suppress(FileNotFoundError):
            if not self.is_local and glob.has_magic(self.url):
                self._remove_one_by_one()  # A store's `rm` would take the name for a pattern.
            else:
                self.call("rm", recursive=True)
            # s3fs passes over the objects that a store declines to delete.
            if not self.is_local and self.stored_bytes():
                raise PermissionError(
                    errno.EACCES, f"{self} was not deleted, as the store denies it"
                )

    def _remove_one_by_one(self) -> None:
        for name in self.files():
            if name:  # An object lists itself, without a name.
                (self / name).call("rm_file")
        self.call("rm_file")


def _public_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the storage options that hold no credentials."""
    public: dict[str, Any] = {}
    for key, value in options.items():
        if key in _NESTED_OPTIONS:
            public[key] = _public_options(value)
        elif key in _PUBLIC_OPTIONS and isinstance(value, str):
            public[key] = str(Location(value))  # An endpoint's URL may have a password.
        elif key in _PUBLIC_OPTIONS:
            public[key] = value
    return public
