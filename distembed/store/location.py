"""A place in a file system or an object store, with whole-object reads and writes."""

from __future__ import annotations

import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import IO, Any, cast
from urllib.parse import urlsplit

from distembed.errors import InputError

PathLike = str | os.PathLike[str]
Buffer = bytes | bytearray | memoryview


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
        return cls(os.path.abspath(os.path.expanduser(url)))

    def __truediv__(self, name: str | int) -> Location:
        return Location(f"{self.url}/{name}", self.storage_options)

    def __str__(self) -> str:
        """Return the URL without the user, password or query, which may hold credentials."""
        if self.is_local:
            return self.url
        parts = urlsplit(self.url)
        query_free = parts.path if parts.scheme in ("http", "https") else self.url.split("://")[-1]
        host = parts.netloc.rpartition("@")[2]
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
        return Location(self.url.rpartition("/")[0], self.storage_options)

    @property
    def is_local_file(self) -> bool:
        return self.is_local and os.path.isfile(self.url)

    def filesystem(self) -> tuple[Any, str]:
        """Return the fsspec file system and the path within it."""
        from fsspec.core import url_to_fs

        # Other processes write here too, so a remembered listing would be stale.
        fresh = {"use_listings_cache": False} if self.url.startswith("s3") else {}
        try:
            return cast(tuple[Any, str], url_to_fs(self.url, **fresh | dict(self.storage_options)))
        except (ImportError, ValueError) as error:
            raise InputError(
                f"Cannot open {self}: {error}. Check the URL; for S3, install the 's3' extra."
            ) from error

    def open(self) -> IO[bytes]:
        """Open for reading, with seeking."""
        if self.is_local:
            return open(self.url, "rb")
        filesystem, path = self.filesystem()
        return cast(IO[bytes], filesystem.open(path, "rb"))

    def read(self) -> bytes:
        """Return the whole object, or raise FileNotFoundError."""
        if self.is_local:
            with open(self.url, "rb", buffering=0) as file:
                return file.readall()
        filesystem, path = self.filesystem()
        return cast(bytes, filesystem.cat_file(path))

    def write(self, *parts: Buffer) -> None:
        """Replace the object at once: a reader sees the old bytes or the new, never a mix."""
        if self.is_local:
            with self.writer() as file:
                file.writelines(parts)
        else:
            filesystem, path = self.filesystem()
            filesystem.pipe_file(path, b"".join(parts))

    @contextmanager
    def writer(self) -> Iterator[IO[bytes]]:
        """Yield a file whose bytes replace the object once all of them are written."""
        if not self.is_local:
            filesystem, path = self.filesystem()
            with tempfile.NamedTemporaryFile() as spool:
                yield spool
                spool.flush()
                filesystem.put_file(spool.name, path)
            return
        partial = f"{self.url}.{uuid.uuid4().hex[:12]}.partial"
        os.makedirs(os.path.dirname(self.url), exist_ok=True)
        try:
            with open(partial, "wb") as file:
                yield file
            os.replace(partial, self.url)
        except BaseException:
            with suppress(OSError):
                os.remove(partial)
            raise

    def create(self, content: bytes) -> bool:
        """Write the object unless it exists, and say whether this call was the one that did."""
        try:
            if self.is_local:
                os.makedirs(os.path.dirname(self.url), exist_ok=True)
                with open(self.url, "xb") as file:
                    file.write(content)
            else:
                filesystem, path = self.filesystem()
                filesystem.pipe_file(path, content, mode="create")
        except OSError as error:
            # s3fs recognises only Amazon's wording of a failed condition.
            if isinstance(error, FileExistsError) or (not self.is_local and self.exists()):
                return False
            raise
        return True

    def exists(self) -> bool:
        if self.is_local:
            return os.path.exists(self.url)
        filesystem, path = self.filesystem()
        return bool(filesystem.exists(path))

    def files(self) -> list[str]:
        """Return the paths of all objects below, relative to this folder."""
        if self.is_local:
            base = self.url
            found = [os.path.join(at, name) for at, _, names in os.walk(base) for name in names]
        else:
            filesystem, base = self.filesystem()
            found = filesystem.find(base)
        return sorted(path[len(base) + 1 :].replace(os.sep, "/") for path in found)

    def read_json(self) -> Any:
        return json.loads(self.read())

    def write_json(self, value: Any) -> None:
        self.write(json.dumps(value).encode())

    def children(self) -> list[str]:
        """Return the names directly below, or none where there is no folder."""
        with suppress(FileNotFoundError, NotADirectoryError):
            if self.is_local:
                return sorted(os.listdir(self.url))
            filesystem, path = self.filesystem()
            below = (name.rstrip("/") for name in filesystem.ls(path, detail=False))
            return sorted(name.rpartition("/")[2] for name in below if name != path)
        return []

    def remove(self) -> None:
        """Delete the object, or everything below, if there is any."""
        with suppress(FileNotFoundError):
            if not self.is_local:
                filesystem, path = self.filesystem()
                filesystem.rm(path, recursive=True)
            elif os.path.isdir(self.url):
                shutil.rmtree(self.url)
            else:
                os.remove(self.url)

    def free_bytes(self) -> int | None:
        """Return the room left on the disk, or None for an object store."""
        if not self.is_local:
            return None
        folder = self.url
        while not os.path.exists(folder):
            folder = os.path.dirname(folder)
        return shutil.disk_usage(folder).free
